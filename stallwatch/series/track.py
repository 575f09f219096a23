"""Series that have always come together: their samples that are not yet sliced, and their rhythm.

A scrape brings many series at one time, and to follow that time once for all is far less work.
"""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from math import inf
from typing import NamedTuple

from msgspec import Struct

from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Form
from stallwatch.series.shape import Shape

MISSED_SAMPLES = 2.5  # one lost scrape is routine; two in a row mean that the series has ended
LONGEST_INTERVAL = 15 * MINUTE
GAPS_KEPT, CHANGES_KEPT = 8, 5
JITTER = 1e-4  # seconds, by which equal gaps between fractional times differ
CLOUDWATCH_PERIODS = (MINUTE, 5 * MINUTE)


class _Forms(NamedTuple):
    """The places of each."""

    totals: list[int]
    counts: list[int]
    rates: list[int]
    scraped: list[int]
    events: list[int]  # all of those
    summed: list[int]


def _forms(shape: Shape) -> _Forms:
    events = (Form.TOTAL, Form.COUNT, Form.RATE, Form.SCRAPED)
    totals, counts, rates, scraped = map(shape.having, events)
    return _Forms(totals, counts, rates, scraped, shape.having(*events), shape.having(Form.SUMMED))


class Track(Struct, array_like=True, eq=False, gc=False):
    shape: Shape
    is_setting: bool  # it may be reported rarely, so nothing waits for it
    times: list[float]  # ascending; only the first can lie at or before the last cut
    rows: list[list[float]]  # the values at those times. Slices share them, so none is changed.
    heard: float  # when a sample last arrived
    changes: list[list[float]] | None  # if any is a scraped count: when each series last changed
    delivery: float = 0  # the time between its last two arrivals: some collectors send in bulk
    interval: float = 0
    gaps: tuple[float, ...] = ()
    steady_gap: float = inf  # what all of those gaps are, if they are the same

    @classmethod
    def begin(
        cls, shape: Shape, is_setting: bool, ts: float, row: list[float], arrived: float
    ) -> "Track":
        is_scraped = shape.having(Form.SCRAPED, Form.SUMMED)
        return cls(
            shape, is_setting, [ts], [row], arrived, [[] for _ in row] if is_scraped else None
        )

    def add(self, ts: float, row: list[float], arrived: float) -> None:
        if arrived > self.heard:
            delivery, self.heard = arrived - self.heard, arrived
            self.delivery = delivery if delivery < LONGEST_INTERVAL else LONGEST_INTERVAL
        times, rows = self.times, self.rows
        gap = ts - times[-1]
        if gap > 0:
            if not -JITTER < gap - self.steady_gap < JITTER:
                self._note_gap(gap)
            if changes := self.changes:
                forms, last = self.shape.plan(_forms), rows[-1]
                for place in forms.scraped + forms.summed:
                    if row[place] != last[place]:
                        changes[place] = [*changes[place][1 - CHANGES_KEPT :], ts]
            times.append(ts)
            rows.append(row)
        elif ts >= times[0]:
            place = bisect_left(times, ts)
            if times[place] == ts:  # of two values for one time, either order gives the same
                rows[place] = list(map(max, rows[place], row))
            else:
                self._note_gap(min(times[place] - ts, ts - times[place - 1]))
                times.insert(place, ts)
                rows.insert(place, row)

    def _note_gap(self, gap: float) -> None:
        """Lost and late samples only ever widen a gap, so the interval is among the narrowest."""
        self.gaps = gaps = (*self.gaps[1 - GAPS_KEPT :], gap)
        self.interval = min(sorted(gaps)[len(gaps) // 4], LONGEST_INTERVAL)
        self.steady_gap = inf
        if len(gaps) == GAPS_KEPT and max(gaps) - min(gaps) < JITTER:
            self.steady_gap, self.gaps = gap, (gap,) * GAPS_KEPT  # one number takes less memory

    def rhythm(self) -> tuple[object, ...]:
        """Tracks that agree in this can be one."""
        return self.is_setting, self.heard, self.delivery, self.gaps, *self.times

    def first_from(self, ts: float) -> float:
        for at in self.times:
            if at >= ts:
                return at
        return inf

    def read_next(self) -> list[float]:
        """The usual case of `read`: from its first time to its second."""
        times, rows = self.times, self.rows
        since, before = times.pop(0), rows.pop(0)
        seconds = times[0] - since
        if self.shape.as_they_come and seconds < 1.5 * self.interval:
            return rows[0]
        return self._between(before, rows[0], seconds)

    def read(self, start: float, end: float) -> list[float | None]:
        """The levels at `end`, and the events since `start`. Forgets what lies before `end`."""
        times, rows = self.times, self.rows
        *_, places, summed = self.shape.plan(_forms)
        events: dict[int, float] = {}
        for n, (since, until) in enumerate(pairwise(times)):
            if since >= end:
                break
            if (overlap := min(until, end) - max(since, start)) > 0 and places:
                row = self._between(rows[n], rows[n + 1], until - since)
                for place in places:
                    events[place] = events.get(place, 0) + row[place] * overlap / (until - since)
        passed = max(0, bisect_right(times, end) - 1)
        del times[:passed], rows[:passed]
        values: list[float | None] = list(rows[0]) if times[0] <= end else [None] * len(rows[0])
        for place in places:
            values[place] = events.get(place)
        for place in summed:
            is_known = times[0] <= end and self.gaps
            values[place] = rows[0][place] / self._minutes_summed() if is_known else None
        return values

    def _between(self, before: list[float], row: list[float], seconds: float) -> list[float]:
        """The later row, with the events since the earlier one in place of what counts them."""
        totals, counts, rates, scraped, _, summed = self.shape.plan(_forms)
        # A period whose sample was lost is taken to be like the next one, not empty.
        periods = 1 if seconds < 1.5 * self.interval else seconds / self.interval
        values = row.copy()
        for place in totals:
            values[place] -= before[place]
            if values[place] < 0:
                # Processes that repeat a shared counter read it at different moments: no reset.
                is_shared = not self.shape.names[place][2]  # it has no instance
                values[place] = 0 if is_shared and row[place] > before[place] / 2 else row[place]
        for place in counts:
            values[place] *= periods
        for place in rates:
            values[place] *= seconds
        for place in scraped:
            period = self._scraped_period(place)
            values[place] *= seconds / (period if period >= self.interval else self.interval)
        for place in summed:
            values[place] /= self._minutes_summed()
        return values

    def _minutes_summed(self) -> float:
        """The long period until any series changes sooner, since to guess short could page."""
        short, long = CLOUDWATCH_PERIODS
        spacings = (b - a for times in self.changes or () for a, b in pairwise(times))
        period = short if min(spacings, default=inf) < long - self.interval else long
        return max(period, min(self.gaps, default=0)) / MINUTE

    def _scraped_period(self, place: int) -> float:
        """A scraped count can change only once a period, however often it is scraped."""
        assert self.changes
        short, long = CLOUDWATCH_PERIODS
        changes, least = self.changes[place], long - self.interval
        for earlier, later in pairwise(changes):
            if later - earlier < least:
                return short
        return long if len(changes) > 2 else short
