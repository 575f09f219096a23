"""Sorts arrays of samples into rows: all that one subject said at one time."""

from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from stallwatch.schemas.columns import Columns, Floats, Integers, Numbering
from stallwatch.schemas.records import Element, Name, Row
from stallwatch.schemas.vocabulary import STATEMENTS

MOST_CACHED = 1_000_000  # names in headers, of which lost samples make endless variants
Header = tuple[Name, ...]


class _Headers(dict[bytes, Header]):
    """A row's names, looked up by their numbers."""

    def __init__(self, names: list[Name]) -> None:
        self._names, self._cached = names, 0

    def __missing__(self, numbers: bytes) -> Header:
        if self._cached > MOST_CACHED:
            self.clear()
            self._cached = 0
        header = self[numbers] = tuple([self._names[n] for n in memoryview(numbers).cast("q")])
        self._cached += len(header)
        return header


_known = WeakKeyDictionary[Numbering, _Headers]()


def add_rows(ticks: dict[float, list[Element]], columns: Columns) -> None:
    """Each goes to the tick that its `arrived` must already be the end of."""
    numbering, names = columns.numbering, columns.numbering.names.by_number
    # Only those in use, since pods that come and go leave many others behind.
    used = sorted(np.flatnonzero(np.bincount(columns.names)).tolist(), key=names.__getitem__)
    if statements := [number for number in used if names[number][0] in STATEMENTS]:
        is_statement = np.isin(columns.names, statements)
        stated, columns = columns[is_statement], columns[~is_statement]
        for tick, sample in zip(stated.arrived.tolist(), stated.samples(), strict=True):
            ticks.setdefault(tick, []).append(sample)
    if not len(columns):
        return
    ranks = np.zeros(len(names), np.int64)
    ranks[used] = range(len(used))
    columns, headers = _sorted(columns, ranks), _known.setdefault(numbering, _Headers(names))
    starts = _starts(columns.arrived, columns.times, columns.subjects)
    edges = (8 * np.append(starts, len(columns))).tolist()  # in bytes, of numbers and of values
    spans = list(map(slice, edges, edges[1:]))
    rows = list[Element](
        map(
            Row,
            columns.times[starts].tolist(),
            map(numbering.subjects.by_number.__getitem__, columns.subjects[starts].tolist()),
            map(headers.__getitem__, map(columns.names.tobytes().__getitem__, spans)),
            map(columns.values.tobytes().__getitem__, spans),
        )
    )
    arrived = columns.arrived[starts]
    for first, last in pairwise([*_starts(arrived).tolist(), len(rows)]):
        ticks.setdefault(float(arrived[first]), []).extend(rows[first:last])


def _sorted(columns: Columns, ranks: Integers) -> Columns:
    series = columns.subjects * len(ranks) + ranks[columns.names]
    keys = (series, columns.times, columns.arrived)  # the last counts most
    order = np.lexsort(keys)
    if len(_starts(*(key[order] for key in keys))) < len(order):  # seldom, and slow
        order = np.lexsort((columns.values, *keys))
    return columns[order]


def _starts(*keys: Integers | Floats) -> Integers:
    """Where any of them differs from the one before."""
    is_new = np.zeros(len(keys[0]), bool)
    is_new[0] = True
    for key in keys:
        is_new[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(is_new)
