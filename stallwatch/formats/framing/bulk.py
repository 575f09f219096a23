"""Reads many lines at once into arrays, where each begins with its series and ends with its point.

A series' bytes are the same each time, so they are parsed once. No Python runs for the lines of a
known series. Any line that is at all odd is left to the general reader, which must give the same.
"""

from array import array
from collections import Counter
from itertools import compress, repeat
from math import nan

import numpy as np
from numpy.typing import NDArray

from stallwatch.formats.collectors.cloudwatch import METRIC_STREAMS
from stallwatch.formats.context import Context
from stallwatch.formats.framing.layouts import ALL, JSON, STATISTICS, Layout, Parts
from stallwatch.formats.limits import MALFORMED, MAX_VALUE
from stallwatch.formats.mapping.mapper import Named
from stallwatch.formats.room import Room
from stallwatch.schemas.columns import Columns, Floats, Integers, Numbering
from stallwatch.schemas.records import Form, name_of

FEWEST_LINES = 32  # below which the calls to NumPy cost more than they save
# What is done with the lines of a series. The first two also stand in for its number.
NEW, LEAVE, KEEP, KEEP_UNLESS_ZERO, DROP, NOT_UNDERSTOOD = range(6)
FIELDS = 6  # that, and its layout, subject, name, scale and statistic
_PLACEHOLDERS = [field for use in (NEW, LEAVE) for field in (use, *[0] * (FIELDS - 1))]
_NO_SERIES = hash(b"")


class BulkReader:
    """Samples that nothing watches are only counted."""

    def __init__(self, context: Context) -> None:
        self._context, self._room = context, Room()
        self._forget()

    def _forget(self) -> None:
        self._numbering = Numbering()
        # A hash takes a seventh of the bytes' memory. It has 64 bits and a random key.
        self._numbers: dict[int, int] = {}
        self._keys, self._table = array("q", [-1, -1]), array("d", _PLACEHOLDERS)  # by number

    def read(self, lines: list[bytes], arrived: Floats | None) -> tuple[list[Columns], list[int]]:
        """Also returns the places of the lines that it has left."""
        found, left = list[Columns](), np.arange(len(lines))
        known, subjects = self._numbers, len(self._numbering.subjects)
        if len(known) >= self._room.size and not self._room.grows_for(known, subjects):
            self._forget()
        # In a message, Prometheus text also depends on who was scraped.
        for layout in ALL if self._context.stem else JSON:
            if len(lines) < FEWEST_LINES or not any(map(layout.fits, lines[:: len(lines) // 2])):
                continue
            columns, is_left = self._read(layout, lines, None if arrived is None else arrived[left])
            found += [columns] if len(columns) else []
            rest = np.flatnonzero(is_left)
            lines, left = [lines[n] for n in rest.tolist()], left[rest]
        return found, left.tolist()

    def _read(
        self, layout: Layout, lines: list[bytes], arrived: Floats | None
    ) -> tuple[Columns, NDArray[np.bool_]]:
        series, *rest = layout.split(lines)
        keys = np.fromiter(map(hash, series), np.int64, len(series))
        if not (numbers := self._look_up(keys)).all():
            self._name_new_series(layout, lines, keys.tolist(), numbers)
        use, layouts, subjects, names, scales, statistics = (
            np.frombuffer(self._table).reshape(-1, FIELDS)[numbers].T
        )
        if not (is_known := (use >= KEEP) & (layouts == ALL.index(layout))).all():
            rest = [list(compress(part, is_known.tolist())) for part in rest]
        times, values = points = np.full((2, len(lines)), nan)
        points[:, is_known] = _points(layout, rest, statistics[is_known].astype(int), self._context)
        is_read = (values >= 0) & (values < MAX_VALUE)
        is_kept = is_read & ((use == KEEP) | ((use == KEEP_UNLESS_ZERO) & (values > 0)))
        self._count(layout, int(is_read.sum()), names[is_read & (use == NOT_UNDERSTOOD)])
        numbered = subjects.astype(np.int64), names.astype(np.int64)
        arrived = times if arrived is None else arrived
        values = np.where(is_kept, values, 0) * scales
        return Columns(self._numbering, *numbered, times, values, arrived)[is_kept], ~is_read

    def _look_up(self, keys: Integers) -> Integers:
        """Collectors tend to repeat their series in one order, so the next is a good guess."""
        known = np.frombuffer(self._keys, np.int64)
        numbers = (self._numbers.get(int(keys[0]), NEW) + np.arange(len(keys))) % len(known)
        wrong = np.flatnonzero(known[numbers] != keys)
        numbers[wrong] = list(map(self._numbers.get, keys[wrong].tolist(), repeat(NEW)))
        return numbers

    def _name_new_series(
        self, layout: Layout, lines: list[bytes], keys: list[int], numbers: Integers
    ) -> None:
        known, context, postponed = self._numbers, self._context, dict[int, int]()
        for place in np.flatnonzero(numbers == NEW).tolist():
            key = keys[place]
            if known.get(key):
                numbers[place] = known[key]
            elif key == _NO_SERIES or not layout.fits(lines[place]):
                continue
            elif key not in known and context.mapper.has_second_bests:
                # A better spelling outranks another from its own line on, so order matters once.
                postponed[key] = NEW
            else:
                try:
                    named = layout.name(lines[place], context)
                except MALFORMED:
                    continue
                numbers[place] = known[key] = self._enter(key, named, layout)
        known |= postponed

    def _enter(self, key: int, named: Named, layout: Layout) -> int:
        series = named.series
        statistic = named.statistics[0] if layout.format == METRIC_STREAMS else STATISTICS[0]
        if statistic not in STATISTICS or (named.is_second_best and not named.outranked):
            return LEAVE
        subject, name = 0, name_of(series)
        if named.unknown:
            use, name = NOT_UNDERSTOOD, (series.signal, Form.LEVEL, "", (), ())
        else:
            use = DROP if named.outranked else KEEP_UNLESS_ZERO if named.skip_zero else KEEP
            subject = self._numbering.subjects[series.subject]
        scaled = (named.scale, STATISTICS.index(statistic))
        self._table.extend((use, ALL.index(layout), subject, self._numbering.names[name], *scaled))
        self._keys.append(key)
        return len(self._keys) - 1

    def _count(self, layout: Layout, read: int, not_understood: Floats) -> None:
        tally, names = self._context.tally, self._numbering.names.by_number
        if read:
            tally.samples += read
            tally.formats[layout.format] += read
        for number, points in Counter(not_understood.astype(int).tolist()).items():
            tally.not_understood(names[number][0], points)


def _points(layout: Layout, rest: Parts, statistics: Integers, context: Context) -> Floats:
    """Times and values. Those of a malformed line, and of a few around it, are NaN."""
    try:
        return np.array(layout.points(rest, statistics, context))
    except MALFORMED:
        if len(statistics) < FEWEST_LINES:
            return np.full((2, len(statistics)), nan)
    halves = (slice(len(statistics) // 2), slice(len(statistics) // 2, None))
    return np.hstack(
        [_points(layout, [part[h] for part in rest], statistics[h], context) for h in halves]
    )
