"""Tells a subject's frozen data from live data, and keeps it from the history."""

from collections.abc import Callable
from math import isclose
from operator import itemgetter
from typing import Any

from msgspec import Struct

from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Form
from stallwatch.series.history import History
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.shape import Shape
from stallwatch.series.slices import Slice, is_bridged
from stallwatch.series.track import MISSED_SAMPLES

SLOWEST_REFRESH = 10 * MINUTE  # an exporter may repeat a CloudWatch period for this long
BY_CHANCE = 3  # equal counts in a row, of a busy queue: about once in a thousand periods
NOISY = 10  # changes in a row, after which a repeat is no habit
SAME_RATE = 1e-3
LEVELS = (Form.LEVEL, Form.SUMMED)


class Places(Struct, gc=False):
    totals: list[int]
    rates: list[int]  # their events grow with the slice's length, which jitters
    in_period: list[int]  # those, and counts
    others: Callable[[list[float]], Any]  # levels and counts
    reporters: list[str]


def places_of(shape: Shape) -> Places:
    others, rates = shape.having(*LEVELS, Form.COUNT), shape.having(Form.RATE, Form.SCRAPED)
    return Places(
        shape.having(Form.TOTAL),
        rates,
        rates + shape.having(Form.COUNT),
        itemgetter(*others, others[0]) if others else lambda _: (),  # a tuple even of one
        sorted({column.reporter for own in shape.columns.values() for column in own}),
    )


def _levels(shape: Shape) -> Shape:
    return shape.only(lambda _, column: column.form in LEVELS)


class Liveness(Struct, array_like=True, gc=False):
    """Data is frozen when all of it repeats past its time, though some of it must move."""

    values: tuple[float, ...] = ()
    rates: tuple[float, ...] = ()
    changed_at: float = 0
    gaps: tuple[float, float] = (0, 0)  # between its last changes: some exporters refresh seldom
    changes: int = 0  # in a row, with none overdue
    withheld_since: float | None = None
    is_proven: bool = False  # frozen by its own evidence, and not only by its reporter's

    @property
    def refresh(self) -> float:
        """The longest that live data is expected to repeat."""
        return max(self.gaps) if self.changes > len(self.gaps) else SLOWEST_REFRESH / 2

    def screen(
        self, piece: Slice, history: History, shared: SharedSignals, now: float
    ) -> Slice | None:
        """The slice for the history to absorb, or None while the data is frozen."""
        places, values = piece.shape.plan(places_of), piece.values
        others, gap = places.others(values), piece.end - self.changed_at
        rates = _rates(piece, places.rates) if places.rates else ()
        if (
            others == self.values
            and piece.seconds
            and not piece.sum_of(places.totals)
            and _are_close(rates, self.rates)
        ):
            # Counters that stop look like a stall at once. A period's count can repeat by chance.
            refreshes = BY_CHANCE if piece.sum_of(places.in_period) else 1
            overdue = gap > refreshes * max(self.gaps) - piece.interval / 2
            if not (overdue and self._is_frozen(piece, places, history, shared, now)):
                return piece if self.withheld_since is None else None
            if self.withheld_since is None:
                self.withheld_since = piece.start
            return None
        self.values, self.rates, self.changed_at = others, rates, piece.end
        if gap <= SLOWEST_REFRESH:
            last = self.gaps[1]
            self.changes = self.changes + 1 if gap < MISSED_SAMPLES * last else 1
            self.gaps = last, gap
        else:
            self.changes = 0
        return piece if self.withheld_since is None else self._thawed(piece, places)

    def _is_frozen(
        self, piece: Slice, places: Places, history: History, shared: SharedSignals, now: float
    ) -> bool:
        since = self.changed_at
        self.is_proven = history.must_move(piece, since, self.changes >= NOISY, shared)
        if self.is_proven:
            shared.note_frozen(places.reporters, since, now, now + MISSED_SAMPLES * piece.interval)
            return True
        # A queue that froze while it was empty looks as if its producers had stopped.
        return bool(shared.frozen) and shared.froze_with(places.reporters, since, now)

    def _thawed(self, piece: Slice, places: Places) -> Slice:
        """What the counters gained belongs to the whole time that they stood still."""
        start, self.withheld_since, self.is_proven = self.withheld_since or 0, None, False
        seconds, values = piece.end - start, piece.values.copy()
        if not (piece.seconds and is_bridged(seconds, piece.interval)):
            return Slice(piece.end, piece.end, 0, piece.interval, piece.shape.plan(_levels), values)
        for place in places.in_period:
            values[place] *= seconds / piece.seconds
        return Slice(start, piece.end, seconds, piece.interval, piece.shape, values)


def _rates(piece: Slice, places: list[int]) -> tuple[float, ...]:
    return tuple([piece.values[place] / piece.seconds for place in places])


def _are_close(rates: tuple[float, ...], others: tuple[float, ...]) -> bool:
    """To within the jitter of scrapes, by which a period's count is turned into a rate."""
    return len(rates) == len(others) and all(
        isclose(rate, other, rel_tol=SAME_RATE) for rate, other in zip(rates, others, strict=True)
    )
