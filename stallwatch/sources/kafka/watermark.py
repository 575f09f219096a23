"""One Kafka partition's clock, and when each of its records counts as having arrived."""

import math
from collections import deque
from statistics import median_high
from typing import Generic, TypeVar

import numpy as np

from stallwatch.schemas.columns import Floats
from stallwatch.schemas.policy import DAY, MINUTE

T = TypeVar("T")

BIG_JUMP = MINUTE  # a smaller mistake passes before any symptom has lasted long enough to count
ANCIENT = 30 * DAY  # a first record this far behind the next ones has a wrong clock
WITNESSES = 4  # records after a big jump, most of which must agree with it


class PartitionClock(Generic[T]):
    def __init__(self, grace: float, clock: float = -math.inf) -> None:
        self.clock = clock
        self.held: deque[tuple[float, T]] = deque()  # a big jump, and the records after it
        self._grace = grace

    def take(self, stamps: Floats, items: list[T], now: float) -> tuple[Floats, list[T]]:
        """The items whose arrival is now settled, and those times, in the partition's order."""
        clocks = np.maximum.accumulate(np.append(self.clock, stamps - self._grace))
        before = clocks[:-1]
        is_plain = (before < stamps) & (stamps <= now) & (stamps <= before + self._grace + BIG_JUMP)
        if is_plain.all() and not self.held:  # nearly always
            self.clock = float(clocks[-1])
            return stamps, items
        settled: list[tuple[float, T]] = []
        for entry in zip(stamps.tolist(), items, strict=True):
            self.held.append(entry)
            settled += self._release(now, at_end=False)
        return _apart(settled)

    def at_end(self, when: float, now: float) -> tuple[Floats, list[T]]:
        """The broker says that we have taken all that it held at `when`."""
        released = self._release(now, at_end=True)
        self.clock = max(self.clock, when - self._grace)
        return _apart(released)

    def _release(self, now: float, at_end: bool) -> list[tuple[float, T]]:
        released, held, horizon = [], self.held, now + self._grace
        while held:
            stamp = held[0][0]
            if stamp > horizon:
                stamp = self.clock if self.clock > -math.inf else now
            elif stamp > self.clock + self._grace + BIG_JUMP:
                if len(held) <= WITNESSES and not at_end:
                    break
                stamp = self._believed(stamp, [each for each, _ in held if each <= horizon])
                self.clock = max(self.clock, min(stamp, now) - self._grace)
            else:
                self.clock = max(self.clock, min(stamp, now) - self._grace)
            arrived = stamp if stamp > self.clock else math.nextafter(self.clock, math.inf)
            released.append((arrived, held.popleft()[1]))
        return released

    def _believed(self, stamp: float, nearby: list[float]) -> float:
        typical = median_high(nearby)
        is_ancient_start = self.clock == -math.inf and typical - stamp > ANCIENT
        return typical if typical < stamp - BIG_JUMP or is_ancient_start else stamp


def _apart(arrivals: list[tuple[float, T]]) -> tuple[Floats, list[T]]:
    return np.array([at for at, _ in arrivals], float), [item for _, item in arrivals]
