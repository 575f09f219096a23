"""What only looks like a cure: a page that is put off, or a rule that will never apply again."""

import re
from collections.abc import Callable, Mapping
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.detectors.queue.vitals import Vitals
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.records import Subject
from stallwatch.series.queue.past import TREND
from stallwatch.tuning.pages import Episode
from stallwatch.tuning.score import MARGIN, Score

# A wait or a share of failures can stand at a harmless level for good. Any other fault only lasts.
LEVELS = (Cause.UNDER_CAPACITY, Cause.SLOW_JOBS, Cause.PROCESSING_FAILURES)
_GENERATED = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-|[0-9a-f]{16}|amq\.gen-", re.IGNORECASE)


class Life(Struct):
    """When a subject's records came."""

    first: float
    last: float
    longest_gap: float = 0

    def extend(self, at: float) -> None:
        self.longest_gap, self.last = max(self.longest_gap, at - self.last), at


def one_offs(lives: Mapping[Subject, Life]) -> set[Subject]:
    """Those that fell silent for good while their cluster went on, or came with a made-up name."""
    clusters: dict[tuple[str, str], Life] = {}
    for subject, life in lives.items():
        whole = clusters.setdefault((subject.system, subject.cluster), replace(life))
        whole.first, whole.last = min(whole.first, life.first), max(whole.last, life.last)
    return {
        subject
        for subject, life in lives.items()
        for whole in [clusters[subject.system, subject.cluster]]
        if whole.last - life.last > max(MARGIN, 2 * life.longest_gap)
        or (life.first > whole.first + MARGIN and _GENERATED.search(subject.name))
    }


def with_pending(
    after: Score, before: Score, last_report: Callable[[Subject], Report | None]
) -> Score:
    """A false page whose trouble outlasts the data still counts, though it has yet to come."""
    paging = {page.subject for page in after.false_pages if _is_unfinished(page)}
    pending = [
        page
        for page in filter(_is_unfinished, before.false_pages)
        if page.subject not in paging and not _is_level(page, last_report(page.subject))
    ]
    return replace(after, false_pages=sorted(after.false_pages + pending, key=lambda p: p.at))


def _is_unfinished(page: Episode) -> bool:
    return page.resolved == inf or page.vanished


def _is_level(page: Episode, last: Report | None) -> bool:
    """Whether it ends within the new limits, and is not on its way past them."""
    if page.cause not in LEVELS or last is None or not last.well or last.findings:
        return False
    if page.cause == Cause.PROCESSING_FAILURES:
        return last.troubled_since is None
    growth = last.vitals.get("growth", 0)
    return isinstance(growth, int | float) and growth * TREND <= (Vitals.of(last).waiting or 0) / 2
