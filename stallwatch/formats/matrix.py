"""Series with many points each, as a query gives them, turned into rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from struct import Struct

from stallwatch.formats.limits import MAX_VALUE
from stallwatch.formats.mapping.mapper import Named
from stallwatch.schemas.records import Element, Name, Row, Subject, name_of
from stallwatch.schemas.vocabulary import STATEMENTS

Point = tuple[float, float]  # a time and a value
Floats = Sequence[float]


class Matrix:
    """A subject's series that have the same times become rows, with no object for each point."""

    def __init__(self) -> None:
        self._alike = defaultdict[tuple[Subject, Floats], dict[Name, Floats]](dict)

    def add(self, named: Named, points: Sequence[Point]) -> bool:
        """False if its points must be looked at one by one."""
        series = named.series
        if named.unknown or named.outranked or named.skip_zero or series.signal in STATEMENTS:
            return False
        times, values = zip(*points, strict=True)
        if not (min(values) >= 0 and sum(values) < MAX_VALUE):  # NaN fails too
            return False
        alike = self._alike[series.subject, times]
        if (name := name_of(series)) in alike:
            return False
        alike[name] = values if named.scale == 1 else [value * named.scale for value in values]
        return True

    def rows(self) -> Iterable[Element]:
        for (subject, times), alike in self._alike.items():
            names, columns = zip(*sorted(alike.items()), strict=True)
            values = map(Struct(f"{len(names)}d").pack, *columns)
            yield from map(Row, times, repeat(subject), repeat(names), values)
