"""Whether memory or a disk is filling up, and how fast."""

from itertools import pairwise
from math import inf
from statistics import median
from typing import NamedTuple

from msgspec import Struct, field

from stallwatch.series.slices import Slice

WINDOWS = (240, 120, 60, 32, 16, 8)
"""In points, longest first: slow growth shows only in a long one, and new growth in a short."""
FORESIGHT = 8
"""A rise is trusted to go on for this many times as long as it has been seen."""


class Point(NamedTuple):
    at: float
    low: float
    high: float


class Climb(NamedTuple):
    since: float
    pace: float  # a second
    ahead: float  # how much more it will grow if it keeps slowing as it has
    easing: bool  # it has slowed all along, as a warm-up does

    def seconds_to_fill(self, room: float) -> float | None:
        return max(room, 0) / self.pace if self.ahead >= room else None


class Growth(Struct):
    """A level's recent past. Its troughs show what garbage collection or retention cannot free."""

    points: list[Point] = field(default_factory=list)

    def add(self, value: float, piece: Slice, step: float) -> None:
        """Points are a step or an interval apart, give or take a late scrape."""
        if self.points and piece.end - self.points[-1].at < 0.8 * max(step, piece.interval):
            at, low, high = self.points[-1]
            self.points[-1] = Point(at, min(low, value), max(high, value))
        else:
            self.points.append(Point(piece.end, value, value))
            del self.points[: -WINDOWS[0]]

    def climb(self) -> Climb | None:
        """The longest steady rise, unless a newer one is far steeper."""
        best, to_beat = None, 0.0
        for length in sorted({min(n, len(self.points)) for n in WINDOWS}, reverse=True):
            if length < WINDOWS[-1]:
                break
            window = self.points[-length:]
            quarters = [window[length * n // 4 : length * (n + 1) // 4] for n in range(4)]
            troughs = [min(point.low for point in quarter) for quarter in quarters]
            rises = first, second, third = [b - a for a, b in pairwise(troughs)]
            if min(first, second) <= 0 or first < max(rises) / 10:
                continue  # level, or one step
            seconds, rise = (quarters[-1][0].at - window[0].at) / 3, min(third, median(rises))
            if rise / seconds > to_beat and self._is_steady(window, troughs):
                slowing = third / second
                ahead = rise * min(3 * FORESIGHT, slowing / (1 - slowing) if slowing < 1 else inf)
                ahead -= window[-1].low - troughs[-1]
                easing = third < 0.75 * first and second < first
                best = Climb(window[0].at, rise / seconds, ahead, easing)
            # Even a rise that has ended explains what shorter windows see of its tail.
            to_beat = max(to_beat, (second + max(third, 0)) / seconds)
        return best

    def _is_steady(self, window: list[Point], troughs: list[float]) -> bool:
        if any(point.high >= troughs[2] for point in self.points[: -len(window)]):
            return False  # it has come back from this height before
        latest = min(point.low for point in window[-len(window) // 8 :])
        if latest - troughs[3] < (troughs[3] - troughs[2]) / 4:
            return False  # it has stopped
        step = (window[-1].low - window[0].low) / (len(window) - 1)
        noise = median(abs(b.low - a.low - step) for a, b in pairwise(window))
        return min(b - a for a, b in pairwise(troughs)) > 2.5 * noise
