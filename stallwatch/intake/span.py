"""Tells a recording's real span from strays: records stamped by a clock that was wrong."""

import math
from itertools import accumulate, pairwise

from msgspec import Struct

from stallwatch.schemas.policy import DAY, HOUR

# Old records are often real (a job that has waited for weeks). A jump ahead is more suspect, and
# costlier: it would read as total silence.
LONGEST_GAP_BEHIND = 30 * DAY
LONGEST_GAP_AHEAD = 6 * HOUR
SMALL_SHARE = 0.1


class Span(Struct):
    """Some records that arrived close together."""

    first: float
    last: float
    records: int = 0
    stated: bool = False  # the source says when they arrived
    confirmed: bool = False  # the source says that it was still reading then

    def join(self, other: "Span") -> None:
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.records += other.records
        self.stated |= other.stated
        self.confirmed |= other.confirmed


def real_span(spans: list[Span]) -> tuple[float, float]:
    """Grows outward from the median record, until only small groups lie beyond long gaps."""
    if not spans:
        return math.inf, -math.inf
    groups = _groups(spans)
    total = sum(group.records for group in groups)
    so_far = accumulate(group.records for group in groups)
    median = next(n for n, records in enumerate(so_far) if records >= total / 2)
    sure = [n for n, g in enumerate(groups) if g.confirmed or g.records > SMALL_SHARE * total]
    low, high = min([median, *sure]), max([median, *sure])
    gaps = [after.first - before.last for before, after in pairwise(groups)]
    while True:
        span = groups[high].last - groups[low].first
        if low > 0 and gaps[low - 1] <= max(span, LONGEST_GAP_BEHIND):
            low -= 1
        elif high < len(gaps) and gaps[high] <= max(span, _longest_gap_to(groups[high + 1])):
            high += 1
        else:
            return groups[low].first, groups[high].last


def _longest_gap_to(group: Span) -> float:
    return LONGEST_GAP_BEHIND if group.stated else LONGEST_GAP_AHEAD


def _groups(spans: list[Span]) -> list[Span]:
    groups: list[Span] = []
    for span in sorted(spans, key=lambda each: each.first):
        if not groups or span.first - groups[-1].last > LONGEST_GAP_AHEAD:
            groups.append(Span(span.first, span.last))
        groups[-1].join(span)
    return groups
