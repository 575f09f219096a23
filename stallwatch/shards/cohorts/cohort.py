"""Calm queues that report alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import compress
from typing import TypeVar

import numpy as np

from stallwatch.schemas.columns import Floats, Integers
from stallwatch.schemas.policy import DAY
from stallwatch.schemas.records import Row
from stallwatch.series.queue.observed import CHECK_IN
from stallwatch.shards.cohorts import lesson, step, transfer
from stallwatch.shards.cohorts.arrivals import CohortArrivals
from stallwatch.shards.cohorts.numbers import Likeness, Numbers
from stallwatch.shards.cohorts.past import Past
from stallwatch.shards.entry import Entry

T = TypeVar("T")
AT_ONCE = 1000  # queues, whose states or working arrays then take tens of MB


def chunks(items: list[T]) -> Iterator[list[T]]:
    return (items[first : first + AT_ONCE] for first in range(0, len(items), AT_ONCE))


class Cohort:
    """A member's state is out of date until it is shown or removed."""

    def __init__(self, likeness: Likeness, now: float) -> None:
        self.likeness, self.places = likeness, dict[Entry, int]()
        self._numbers, self._free = Numbers(likeness, np.empty((likeness.height, 0))), list[int]()
        self._past = Past(likeness.columns, likeness.most_frames, now // DAY * DAY)
        self._last_step = 0.0, 0

    def make_room(self, queues: int) -> None:
        size = self._numbers.table.shape[1]
        if (lacking := queues - len(self._free)) > 0:
            more = max(lacking, size // 32)
            self._numbers = Numbers(self.likeness, np.pad(self._numbers.table, ((0, 0), (0, more))))
            self._past.grow(more)
            self._free += range(size + more - 1, size - 1, -1)

    def _places(self, entries: list[Entry]) -> Integers:
        return np.fromiter(map(self.places.__getitem__, entries), np.int64, len(entries))

    def stepped_at(self, now: float) -> int:
        """How many members have taken a step in this tick."""
        return self._last_step[1] if self._last_step[0] == now else 0

    def add(self, entries: list[Entry]) -> list[Entry]:
        """There must be room. Returns those whose frames fit the arrays."""
        numbers, frames, fit = transfer.taken_from(entries, self.likeness)
        entries = [*compress(entries, fit)]
        places = np.array([self._free.pop() for _ in entries], np.int64)
        self._numbers[places], self._past[places] = numbers[np.flatnonzero(fit)], frames[fit]
        self.places |= zip(entries, places.tolist(), strict=True)
        for entry in entries:
            transfer.drop_frames(entry)
        return entries

    def remove(self, entries: list[Entry]) -> None:
        self._restore(entries, whole=True)
        self._free += map(self.places.pop, entries)

    def _restore(self, entries: list[Entry], whole: bool) -> None:
        if entries:
            places = self._places(entries)
            transfer.restore(entries, numbers := self._numbers[places], self._past[places])
            if whole:
                transfer.restore_tracks(entries, numbers)

    @contextmanager
    def restored(self, entries: list[Entry], whole: bool = False) -> Iterator[None]:
        """Within it their histories, or their whole states, are up to date and may be read."""
        self._restore(entries, whole)
        yield
        for entry in filter(self.places.__contains__, entries):
            transfer.drop_frames(entry)

    def heard(self, entry: Entry) -> float:
        return float(self._numbers.heard[self.places[entry]])

    def step(
        self, entries: list[Entry], rows: list[Row], now: float
    ) -> tuple[list[bool], list[bool]]:
        """Takes the rows that make a calm step. Returns which did, and whose report is due."""
        places = self._places(entries)
        numbers, ends = self._numbers[places], np.array([row.ts for row in rows], float)
        raw = np.frombuffer(b"".join([row.packed for row in rows]))
        with np.errstate(all="ignore"):  # what is unknown, or not calm, becomes NaN
            waited = numbers.waiting.copy()
            raw = raw.reshape(len(rows), -1).T
            frame, is_calm = step.absorb(numbers, ends, raw, now, partial(self._since, places))
            arrivals = CohortArrivals(numbers, frame, entries)
            is_calm &= arrivals.are_as_due & step.follow_batches(numbers, frame, waited)
            # These lie beyond the frames that count, until the numbers are kept too.
            fields = np.array([getattr(frame, name) for name in self.likeness.columns]).T
            self._past[places[is_calm], numbers.frames[is_calm].astype(int) - 1] = fields[is_calm]
            if len(due := np.flatnonzero(lesson.is_due(numbers) & is_calm)):
                learning, frames = numbers[due], self._past[places[due]]
                is_calm[due] = is_usual = lesson.learn(learning, frames)
                numbers[due], self._past[places[due[is_usual]]] = learning, frames[is_usual]
        arrivals.commit(is_calm)
        calm = np.flatnonzero(is_calm)
        self._numbers[places[calm]] = numbers if len(calm) == len(places) else numbers[calm]
        self._last_step = now, self.stepped_at(now) + len(calm)
        return is_calm.tolist(), (now >= numbers.reported + CHECK_IN).tolist()

    def _since(self, places: Integers, edges: Floats) -> Floats:
        """The start of each queue's first frame that ends after its edge."""
        first = (self._past.field("end", places) > edges[:, None]).argmax(1)
        return self._past.field("start", places, first)

    def note_reported(self, entries: list[Entry], now: float) -> None:
        self._numbers.reported[self._places(entries)] = now
