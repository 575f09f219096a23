"""A change that is too slow for any one day to show, and that a habit would follow."""

from array import array
from itertools import combinations
from math import sqrt
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from stallwatch.baselines.surprise import threshold
from stallwatch.schemas.policy import DAY

DAYS_KEPT = 60
ENDS = 7  # days: each end that is compared holds every day of the week
WORSE = 1.5


class Trend(NamedTuple):
    since: float
    before: float
    after: float


class Drift(Struct, array_like=True, gc=False):
    peaks: bytes = b""  # of each whole day, as float32
    day: int = 0
    peak: float = 0  # of that day so far
    told: float = 0  # the level at which a trend was last given

    def add(self, at: float, value: float) -> bool:
        """True if a day has ended."""
        day = int(at // DAY)
        if has_ended := day > self.day > 0:
            self.peaks = (self.peaks + array("f", [self.peak]).tobytes())[-4 * DAYS_KEPT :]
            self.peak = 0
        self.day, self.peak = day, value if value > self.peak else self.peak
        return has_ended

    def trend(self, least: float, false_pages: float) -> Trend | None:
        """By Mann and Kendall's test, which a few bad days do not sway."""
        values = array("f", self.peaks)
        if (days := len(values)) < 2 * ENDS:
            return None
        before, after = median(values[:ENDS]), median(values[-ENDS:])
        if after < WORSE * max(before, self.told) or after < least:
            return None
        rises = sum((b > a) - (b < a) for a, b in combinations(values, 2))
        score = max(0, rises) / sqrt(days * (days - 1) * (2 * days + 5) / 18)
        is_sure = score**2 / 2 >= threshold(false_pages, DAY)
        return Trend((self.day - days) * DAY, before, after) if is_sure else None
