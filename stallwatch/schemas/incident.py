"""The message on the alerts topic."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, Struct

from stallwatch.schemas.findings import Facts
from stallwatch.schemas.records import Peak, Subject

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
Status = Literal["opened", "updated", "resolved"]


class Cause(StrEnum):
    """Names for code that singles a cause out. The whole list is `detectors.registry`."""

    CONSUMERS_STOPPED = "consumers_stopped"
    WORKERS_STUCK = "workers_stuck"
    POISON_JOB = "poison_job"
    UNREGISTERED_KIND = "unregistered_kind"
    UNDER_CAPACITY = "under_capacity"
    SLOW_JOBS = "slow_jobs"
    PROCESSING_FAILURES = "processing_failures"
    DEAD_LETTERS = "dead_letters"
    QUEUE_STARVED = "queue_starved"
    DUPLICATE_RUNS = "duplicate_runs"
    PRODUCERS_STOPPED = "producers_stopped"
    PARTITION_STUCK = "partition_stuck"
    MEMORY_CLIFF = "memory_cliff"
    POOL_EXHAUSTED = "pool_exhausted"
    REDIS_SATURATED = "redis_saturated"
    PUBLISHERS_BLOCKED = "publishers_blocked"
    BROKER_DOWN = "broker_down"
    REPLICA_LAGGING = "replica_lagging"
    ISR_FLAPPING = "isr_flapping"
    LOG_DIR_OFFLINE = "log_dir_offline"
    DISK_FILLING = "disk_filling"
    NO_CONTROLLER = "no_controller"
    SPLIT_CONTROLLER = "split_controller"
    PARTITIONS_OFFLINE = "partitions_offline"
    UNCLEAN_ELECTION = "unclean_election"
    ELECTION_STORM = "election_storm"
    SLOW_REQUESTS = "slow_requests"
    REQUEST_FAILURES = "request_failures"
    TRAFFIC_SHIFT = "traffic_shift"
    SOURCE_SILENT = "source_silent"
    MONITOR_BLIND = "monitor_blind"
    UNUSUAL_METRIC = "unusual_metric"


STOPS: tuple[str, ...] = (Cause.CONSUMERS_STOPPED, Cause.WORKERS_STUCK)


class Evidence(Struct, omit_defaults=True):
    """One symptom, with what was measured and what would have been normal."""

    detector: str
    text: str
    value: float | None = None
    expected: float | None = None


class Advice(Struct):
    """What to do, in order, and what would be useless or harmful."""

    do: list[str]
    avoid: list[str]


class Incident(Struct, kw_only=True, omit_defaults=True):
    """The whole state of one incident. Delivery is at least once; (id, seq) names a message."""

    schema: Literal[1]
    id: str
    seq: Annotated[int, Meta(ge=0)]
    status: Status
    at: Annotated[datetime, Meta(tz=True, description="When the decision could first be made.")]
    started_at: Annotated[datetime, Meta(tz=True, description="The onset.")]
    severity: Severity
    cause: Annotated[str, Meta(description="The list grows, with releases and with plugins.")]
    subject: Subject
    summary: str
    findings: list[Evidence]
    facts: Annotated[Facts, Meta(description="What is unknown is left out.")]
    advice: Advice
    labels: dict[str, str]
    runbook: str | None = None
    url: Annotated[str | None, Meta(description="Its page, given `public_url`.")] = None


ACKNOWLEDGED_BY, MUTED_BY = "acknowledged_by", "muted_by"
"""Facts with which a message notifies nobody."""


def page_url(public_url: str, incident: str) -> str:
    return f"{public_url.rstrip('/')}/#incident/{incident}"


class Current(Struct):
    """An incident as it stands, whether or not that is news."""

    message: Incident
    peaks: tuple[Peak, ...]
