"""Incident messages to deliver, and a clock for which minutes cost nothing."""

import time
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from rigs.process import wait_until
from stallwatch.destinations.wire import as_json
from stallwatch.schemas.incident import Advice, Cause, Evidence, Incident
from stallwatch.schemas.records import Subject

LONG_AGO = datetime(2024, 3, 5, 10, tzinfo=UTC)


def message(incident, seq=0, status=None, **changes):
    """The incident's id is also the name of its queue."""
    usual = Incident(
        schema=1,
        id=incident,
        seq=seq,
        status=status or ("updated" if seq else "opened"),
        at=LONG_AGO + timedelta(minutes=seq + 3),
        started_at=LONG_AGO,
        severity="critical",
        cause=Cause.WORKERS_STUCK,
        subject=Subject("jobs", "prod", incident),
        summary="Nothing finishes.",
        findings=[Evidence("zero_throughput", "None in 3 min.", 0, 45)],
        facts={"waiting": 40},
        advice=Advice(["Look at the workers.", "Then restart them."], ["Requeueing."]),
        labels={},
    )
    return replace(usual, **changes)


def resolved(incident, seq=1, **changes):
    return message(incident, seq, "resolved", **changes)


def saved(path, messages):
    path.write_bytes(b"".join(as_json(each) + b"\n" for each in messages))
    return path


def eventually(condition):
    wait_until(condition, "the delivery", 90)


class Clock:
    def __init__(self):
        self.passed, self._start = 0.0, time.time()

    def time(self):
        return self._start + self.passed

    def monotonic(self):
        return self.passed

    def sleep(self, seconds):
        self.passed += seconds
        time.sleep(0.001)
