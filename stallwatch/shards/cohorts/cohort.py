"""Calm queues that report alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress

import numpy as np

from stallwatch.schemas.columns import Integers
from stallwatch.schemas.records import Row
from stallwatch.series.queue.observed import CHECK_IN
from stallwatch.shards.cohorts import lesson, step, transfer
from stallwatch.shards.cohorts.arrivals import CohortArrivals
from stallwatch.shards.cohorts.numbers import Likeness, Numbers
from stallwatch.shards.timers import Entry


class Cohort:
    """A member's state is out of date until it is shown or removed."""

    def __init__(self, likeness: Likeness) -> None:
        self.likeness, self.places = likeness, dict[Entry, int]()
        self._numbers, self._free = self._room_for(0), list[int]()
        self._last_step = 0.0, 0

    def _room_for(self, queues: int) -> Numbers:
        likeness = self.likeness
        past = np.empty((queues, likeness.most_frames, len(likeness.columns)))
        return Numbers(likeness, np.empty((likeness.height, queues)), past)

    def _places(self, entries: list[Entry]) -> Integers:
        return np.fromiter(map(self.places.__getitem__, entries), np.int64, len(entries))

    def stepped_at(self, now: float) -> int:
        """How many members have taken a step in this tick."""
        return self._last_step[1] if self._last_step[0] == now else 0

    def add(self, entries: list[Entry]) -> list[Entry]:
        """Returns those whose frames fit the arrays."""
        numbers, fit = transfer.taken_from(entries, self.likeness)
        entries, old, size = [*compress(entries, fit)], self._numbers, len(self._numbers.past)
        if (lacking := len(entries) - len(self._free)) > 0:
            self._numbers = self._room_for(size + max(lacking, size // 8))
            self._numbers[np.arange(size)] = old
            self._free += range(size, len(self._numbers.past))
        self.places |= {entry: self._free.pop() for entry in entries}
        self._numbers[self._places(entries)] = numbers[fit]
        for entry in entries:
            transfer.drop_frames(entry)
        return entries

    def remove(self, entries: list[Entry]) -> None:
        self._restore(entries, whole=True)
        self._free += map(self.places.pop, entries)

    def _restore(self, entries: list[Entry], whole: bool) -> None:
        if entries:
            transfer.restore(entries, numbers := self._numbers[self._places(entries)])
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
            frame, is_calm = step.absorb(numbers, ends, raw.reshape(len(rows), -1).T, now)
            arrivals = CohortArrivals(numbers, frame, entries)
            is_calm &= arrivals.are_as_due & step.follow_batches(numbers, frame, waited)
            is_calm &= lesson.learn(numbers)
        arrivals.commit(is_calm)
        self._numbers[places[is_calm]] = numbers if is_calm.all() else numbers[is_calm]
        self._last_step = now, int(is_calm.sum())
        return is_calm.tolist(), (now >= numbers.reported + CHECK_IN).tolist()

    def note_reported(self, entries: list[Entry], now: float) -> None:
        self._numbers.reported[self._places(entries)] = now
