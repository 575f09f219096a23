"""Sorts arrays of samples into rows: all that one subject said at one time."""

from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from stallwatch.schemas.columns import Columns, Floats, Integers, Numbering
from stallwatch.schemas.records import Element, Name, Row
from stallwatch.schemas.vocabulary import STATEMENTS

MOST_CACHED = 1_000_000  # names in headers, of which lost samples make endless variants
Header = tuple[Name, ...]


class _Names(dict[bytes, Header]):
    """What follows from a numbering's names. A row's header is looked up by their numbers."""

    def __init__(self, names: list[Name]) -> None:
        self._names, self._order, self._cached = names, list[int](), 0
        self.ranks: Integers = np.empty(0, np.int64)
        self.is_statement = np.empty(0, bool)

    def __missing__(self, numbers: bytes) -> Header:
        if self._cached > MOST_CACHED:
            self.clear()
            self._cached = 0
        header = self[numbers] = tuple([self._names[n] for n in memoryview(numbers).cast("q")])
        self._cached += len(header)
        return header

    def refresh(self) -> None:
        if new := self._names[len(self._order) :]:
            self._order += range(len(self._order), len(self._names))
            self._order.sort(key=self._names.__getitem__)
            self.ranks = np.argsort(self._order)
            are_statements = [name[0] in STATEMENTS for name in new]
            self.is_statement = np.append(self.is_statement, are_statements)


_known = WeakKeyDictionary[Numbering, _Names]()


def add_rows(ticks: dict[float, list[Element]], columns: Columns) -> None:
    """Each goes to the tick that its `arrived` must already be the end of."""
    numbering = columns.numbering
    names = _known.setdefault(numbering, _Names(numbering.names.by_number))
    names.refresh()
    if (is_statement := names.is_statement[columns.names]).any():
        stated, columns = columns[is_statement], columns[~is_statement]
        for tick, sample in zip(stated.arrived.tolist(), stated.samples(), strict=True):
            ticks.setdefault(tick, []).append(sample)
    if not len(columns):
        return
    columns = _sorted(columns, names.ranks)
    starts = _starts(columns.arrived, columns.times, columns.subjects)
    edges = (8 * np.append(starts, len(columns))).tolist()  # in bytes, of numbers and of values
    spans = list(map(slice, edges, edges[1:]))
    rows = list[Element](
        map(
            Row,
            columns.times[starts].tolist(),
            map(numbering.subjects.by_number.__getitem__, columns.subjects[starts].tolist()),
            map(names.__getitem__, map(columns.names.tobytes().__getitem__, spans)),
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
