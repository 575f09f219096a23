"""Holds records until the clock has passed the tick in which they arrived."""

import math
from collections import defaultdict

from stallwatch.schemas.micro_batch import Ticks
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Batch, Record

# More than a drifting clock explains, and less than the smallest mistake of time zone.
MOST_AHEAD = 10 * MINUTE
# Records whose tick has closed all join the next. A backlog of them must not fill memory.
MOST_OVERDUE = 500_000


def tick_of(moment: float, tick: float) -> float:
    """The end of the tick that holds this moment."""
    return math.ceil(moment / tick) * tick


def not_from_the_future(records: list[Record], arrived: float) -> list[Record]:
    latest = arrived + MOST_AHEAD
    return [record for record in records if record.ts <= latest]


class TickBuffer:
    def __init__(self, tick: float, clock: float = -math.inf, held: Ticks[Record] | None = None):
        self.clock = clock  # the end of the last closed tick
        self.from_the_future = 0
        self._tick = tick
        self._open = defaultdict[float, list[Record]](list, held or [])
        self._overdue = 0

    def add(self, batch: Batch) -> None:
        if batch.arrived is None:
            for record in batch.records:
                self._put([record], record.ts)
            return
        sound = not_from_the_future(batch.records, max(batch.arrived, self.clock))
        self.from_the_future += len(batch.records) - len(sound)
        if sound:
            self._put(sound, batch.arrived)

    def _put(self, records: list[Record], arrived: float) -> None:
        tick = tick_of(arrived, self._tick)
        if tick <= self.clock:
            tick = self._next_tick()
            self._overdue += len(records)
        self._open[tick] += records

    def _next_tick(self) -> float:
        return (round(self.clock / self._tick) + 1) * self._tick

    def close(self, clock: float) -> Ticks[Record] | None:
        """The ticks that this clock closes, or None if time has not moved.

        An infinite clock means that the input has ended: time stops at the last record's tick.
        """
        if clock == math.inf:
            end = max(self._open, default=-math.inf)
        elif clock == -math.inf:
            end = clock
        else:
            end = tick_of(clock, self._tick)
            end = end if end <= clock else (round(end / self._tick) - 1) * self._tick
        if self._overdue >= MOST_OVERDUE:
            end = max(end, self._next_tick())
        if end <= self.clock:
            return None
        self.clock, self._overdue = end, 0
        return [(tick, self._open.pop(tick)) for tick in sorted(self._open) if tick <= end]

    def held(self) -> Ticks[Record]:
        return sorted(self._open.items())
