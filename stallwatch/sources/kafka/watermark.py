"""One Kafka partition's clock, and when each of its records counts as having arrived."""

import math
from collections import deque
from collections.abc import Iterable
from statistics import median_high
from typing import Generic, TypeVar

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

    def take(self, stamped: Iterable[tuple[float, T]], now: float) -> list[tuple[float, T]]:
        """The items whose arrival is now settled, each with that time, in the partition's order."""
        settled, grace, held = [], self._grace, self.held
        for entry in stamped:
            stamp, clock = entry[0], self.clock
            if clock < stamp <= now and stamp - grace < clock + BIG_JUMP and not held:
                settled.append(entry)  # nearly always, so it is kept quick
                if stamp - grace > clock:
                    self.clock = stamp - grace
            else:
                held.append(entry)
                settled += self._release(now, at_end=False)
        return settled

    def at_end(self, when: float, now: float) -> list[tuple[float, T]]:
        """The broker says that we have taken all that it held at `when`."""
        released = self._release(now, at_end=True)
        self.clock = max(self.clock, when - self._grace)
        return released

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
