"""What a cause's file declares, and what its `diagnose` is given."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, Literal, TypeVar

from msgspec import Struct

from stallwatch.detectors.near_miss import NearMiss
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.findings import Report
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import RESOURCES, System

S = TypeVar("S", bound=Symptom)
Detector = Callable[[Any, Policy], Symptom | NearMiss | None]
"""Is given its family's history, after each step of each subject."""
JOB_EVENTS = "job_events"
"""Stands among signals for a queue's job events."""


class Family(StrEnum):
    """The subjects that keep the same kind of history."""

    QUEUE = "queue"
    KAFKA = "kafka"
    RESOURCE = "resource"
    METRIC = "metric"
    ANY = "any"  # of a cause: every family. Of a subject: it keeps no history.


FAMILIES: dict[str, Family] = {
    System.KAFKA: Family.KAFKA,
    **dict.fromkeys(RESOURCES, Family.RESOURCE),
    System.METRIC: Family.METRIC,
    System.MONITOR: Family.ANY,
    System.OTHER: Family.ANY,
}


def family_of(system: str) -> Family:
    return FAMILIES.get(system, Family.QUEUE)


class Case:
    """One subject's latest report, with those of the subjects around it."""

    def __init__(
        self,
        report: Report,
        policy: Policy,
        dead_letters: Report | None,
        cluster: Mapping[str, Mapping[str, Report]],
    ) -> None:
        """`cluster` holds the latest report of every subject there, by system and name."""
        self.report, self.policy = report, policy
        self.dead_letters, self.cluster = dead_letters, cluster
        self.system, self.name = report.subject.system, report.subject.name

    def symptom(self, kind: type[S]) -> S | None:
        return kind.of(self.report)

    def admits(self, cause: "CauseSpec") -> bool:
        return True


class Need(Struct, frozen=True):
    """Data without which a cause cannot be found. `inspect` lists what is lacking."""

    any_of: tuple[str, ...]  # signals, of which one will do
    remedy: str  # what to collect, in the user's words
    only: tuple[str, ...] = ()  # the systems that it holds for; unset, all
    unless: tuple[str, ...] = ()

    def holds_for(self, system: str) -> bool:
        return system not in self.unless and (not self.only or system in self.only)


class Drawing(Struct, frozen=True):
    """Readings that are drawn together. Each dictionary gives the label of a reading."""

    title: str
    unit: Literal["count", "seconds", "share", "bytes", "unknown"]
    lines: dict[str, str]
    usual: dict[str, str] = {}  # baselines
    limit: dict[str, str] = {}  # what the lines are held against

    @property
    def guides(self) -> dict[str, str]:
        return self.usual | self.limit


class Chart(Drawing, frozen=True):
    read: Callable[[Any, Policy], Mapping[str, float | None]] | None = None
    """Its readings, from the history. Unset, they are those of `web.readings`."""

    @property
    def drawing(self) -> Drawing:
        return Drawing(self.title, self.unit, self.lines, self.usual, self.limit)


class CauseSpec(Struct, frozen=True, kw_only=True):
    """All that there is to say of one cause."""

    name: str
    family: Family
    detectors: tuple[Detector, ...] = ()
    """One that several causes list runs once."""
    context: tuple[Detector, ...] = ()
    """These describe what is normal too, so they run only once a detector has found something."""
    diagnose: Callable[[Any], Verdict | None]
    """Is given its family's `Case`, whenever the subject has a symptom."""
    all_queues: bool = False
    """Whether it is sought in a system's total even where each queue reports for itself."""
    before: str | None = None
    """For a plugin: the cause that it outranks. Unset, it follows all but `threshold`."""
    needs: tuple[Need, ...] = ()
    charts: tuple[str | Chart, ...] = ()
    """Those that prove it: names from `web.charts`, or charts of its own."""
    runbook: str = ""
    """Markdown: what it means, what to do in which order, and what not to do."""
