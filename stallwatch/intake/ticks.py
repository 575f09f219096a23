"""Holds records until the clock has passed the tick in which they arrived."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from stallwatch.intake.rows import add_rows
from stallwatch.schemas.columns import Columns, Floats, Numbering
from stallwatch.schemas.micro_batch import Ticks
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Batch, Element, Record, records_in, records_of

# More than a drifting clock explains, and less than the smallest mistake of time zone.
MOST_AHEAD = 10 * MINUTE
# Records whose tick has closed all join the next. A backlog of them must not fill memory.
MOST_OVERDUE = 500_000


def tick_of(moment: float, tick: float) -> float:
    """The end of the tick that holds this moment."""
    return math.ceil(moment / tick) * tick


def ticks_of(moments: Floats, tick: float) -> Floats:
    return np.ceil(moments / tick) * tick


def not_from_the_future(records: Sequence[Element], arrived: float) -> list[Element]:
    latest = arrived + MOST_AHEAD
    return [record for record in records if record.ts <= latest]


class TickBuffer:
    def __init__(self, tick: float, clock: float = -math.inf, held: Ticks[Record] | None = None):
        self.clock = clock  # the end of the last closed tick
        self.from_the_future = 0
        self._tick = tick
        self._open = defaultdict[float, list[Element]](list, {t: [*own] for t, own in held or ()})
        self._columns: list[Columns] = []  # each in order of arrival, which is now its tick
        self._overdue = 0

    def add(self, batch: Batch) -> None:
        for columns in batch.columns:
            self._put_columns(columns)
        if batch.arrived is None:
            for record in batch.records:
                self._put([record], record.ts)
            return
        sound = not_from_the_future(batch.records, max(batch.arrived, self.clock))
        self.from_the_future += records_in(batch.records) - records_in(sound)
        if sound:
            self._put(sound, batch.arrived)

    def _put(self, records: list[Element], arrived: float) -> None:
        tick = tick_of(arrived, self._tick)
        if tick <= self.clock:
            tick = self._next_tick()
            self._overdue += records_in(records)
        self._open[tick] += records

    def _put_columns(self, columns: Columns) -> None:
        is_sound = columns.times <= np.maximum(columns.arrived, self.clock) + MOST_AHEAD
        sound = np.flatnonzero(is_sound)
        self.from_the_future += len(columns) - len(sound)
        columns = columns[sound[np.argsort(columns.arrived[sound], kind="stable")]]
        columns.arrived = ticks_of(columns.arrived, self._tick)
        if overdue := int(columns.arrived.searchsorted(self.clock, "right")):
            columns.arrived[:overdue] = self._next_tick()
            self._overdue += overdue
        self._columns += [columns] if len(columns) else []

    def _next_tick(self) -> float:
        return (round(self.clock / self._tick) + 1) * self._tick

    def close(self, clock: float) -> Ticks[Element] | None:
        """The ticks that this clock closes, or None if time has not moved.

        An infinite clock means that the input has ended: time stops at the last record's tick.
        """
        if clock == math.inf:
            lasts = (float(columns.arrived[-1]) for columns in self._columns)
            end = max([*self._open, *lasts], default=-math.inf)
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
        closed = {tick: self._open.pop(tick) for tick in [*self._open] if tick <= end}
        for parts in self._take_columns(end).values():
            add_rows(closed, Columns.joined(parts))
        return sorted(closed.items())

    def _take_columns(self, end: float) -> dict[Numbering, list[Columns]]:
        taken, waiting, self._columns = defaultdict(list), self._columns, []
        for columns in waiting:
            if columns.arrived[0] <= end:
                cut = int(columns.arrived.searchsorted(end, "right"))
                taken[columns.numbering].append(columns[:cut])
                columns = columns[cut:]
            self._columns += [columns] if len(columns) else []
        return taken

    def held(self) -> Ticks[Record]:
        ticks = {tick: records_of(records) for tick, records in self._open.items()}
        for columns in self._columns:
            for tick, sample in zip(columns.arrived.tolist(), columns.samples(), strict=True):
                ticks.setdefault(tick, []).append(sample)
        return sorted(ticks.items())
