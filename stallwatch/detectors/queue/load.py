"""The rates behind a backlog, which two symptoms carry."""

from typing import Any

from stallwatch.detectors.symptom import Symptom
from stallwatch.series.queue.frames import Span
from stallwatch.series.queue.past import QueuePast


class Load(Symptom, kw_only=True):
    """Rates are for each second, and what is unknown is None."""

    arrivals: float | None = None
    failures: float | None = None
    throughput: float | None = None
    service: float | None = None
    growth: float | None = None
    attempts: float | None = None
    usual_arrivals: float | None = None
    usual_throughput: float | None = None
    usual_service: float | None = None
    usual_running: float | None = None
    usual_workers: float | None = None
    wait: float | None = None
    breach_in_seconds: float | None = None
    drain_seconds: float | None = None
    growing: bool = False
    timed: bool = False  # service times are measured, not worked out from what is in flight
    full_speed: float | None = None  # in earlier backlogs
    full_workers: float | None = None
    degraded: bool = False  # the workers do surely less than they can
    unfinished_for: float | None = None  # of a job that has outlasted any usual one
    flooding_kind: str | None = None
    slow_kind: str | None = None
    slow_kind_service: float | None = None
    slow_kind_usual: float | None = None


def rates(queue: QueuePast, span: Span) -> dict[str, Any]:
    """As fields of a `Load`."""
    return queue.load(span)
