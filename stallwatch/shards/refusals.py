"""Tells of subjects past the limit, which nothing watches."""

from math import inf

from msgspec import Struct

from stallwatch.detectors.monitor_blind import PastTheLimit
from stallwatch.schemas.findings import Report
from stallwatch.schemas.policy import HOUR, MINUTE
from stallwatch.schemas.records import DEFAULT_CLUSTER, Subject, System

UNWATCHED = Subject(System.MONITOR.value, DEFAULT_CLUSTER, "subjects past the limit")
QUIET = HOUR  # without a refusal, after which those subjects are taken to be gone


class Refusals(Struct):
    since: float
    last: float = -inf
    example: Subject | None = None
    reported: float = -inf

    def note(self, subject: Subject, now: float) -> None:
        self.example, self.last = self.example or subject, now

    def report(self, now: float) -> Report | None:
        if now - self.last >= QUIET:
            return Report(UNWATCHED, now, well=True)
        if now > self.last or now - self.reported < MINUTE or self.example is None:
            return None
        self.reported, example = now, self.example
        text = (
            f"There is no room for more, so new ones are not watched, such as {example.name}"
            f" ({example.system}, {example.cluster})."
        )
        return Report(UNWATCHED, now, [PastTheLimit(text=text, since=self.since).finding()])
