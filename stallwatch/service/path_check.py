"""`stallwatch notify --test`."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from stallwatch.destinations.notifier import Route
from stallwatch.destinations.opening import open_destinations
from stallwatch.schemas.incident import Advice, Cause, Incident
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.receivers import Filter
from stallwatch.schemas.records import Subject, System
from stallwatch.schemas.settings import Settings
from stallwatch.service.notify import deliver_all

log = logging.getLogger(__name__)

PATIENCE = 10.0
# Alertmanager waits 30 s by default before it tells anyone, and a phone takes a while to ring.
HOLD = 45.0


def send_test(settings: Settings, length: float | None) -> None:
    destinations = [
        each._replace(filter=Filter()) if isinstance(each, Route) else each
        for each in open_destinations(settings.to, settings)
    ]
    if length is None:
        is_slow = any(isinstance(each, Route) and each.kind.shows_state for each in destinations)
        length = HOLD if is_slow or any(to.startswith("kafka://") for to in settings.to) else 0
    deliver_all(_messages(settings.filter, length), destinations, None, PATIENCE)


def _messages(chosen: Filter, length: float) -> Iterator[Incident]:
    """With the filter's severity, cause and labels, so that routes beyond us can be tried."""
    opened = Incident(
        schema=1,
        id=f"test-{secrets.token_hex(6)}",
        seq=0,
        status="opened",
        at=_now(),
        started_at=_now(),
        severity="warning" if chosen.severity == "warning" else "critical",
        cause=chosen.causes[0] if chosen.causes else Cause.WORKERS_STUCK,
        subject=Subject(System.MONITOR, "test", "test"),
        summary="TEST: someone ran `stallwatch notify --test`. Nothing is wrong.",
        findings=[],
        facts={},
        advice=Advice(["Nothing: this test resolves by itself."], []),
        labels=chosen.labels | {"test": "true"},
    )
    yield opened
    if length:
        log.info("The test incident stays open for %s; Ctrl-C resolves it now", duration(length))
        with suppress(KeyboardInterrupt):
            time.sleep(length)
    over = "TEST: the test is over."
    yield replace(opened, seq=1, status="resolved", at=_now(), summary=over, advice=Advice([], []))


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
