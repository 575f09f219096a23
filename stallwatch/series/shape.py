"""Which series a row of values is of. What follows from that alone is worked out only once."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from stallwatch.schemas.records import Form, Name, Pairs

Plan = TypeVar("Plan")


class Column(NamedTuple):
    place: int  # in the row
    form: str
    instance: str
    labels: Mapping[str, str]
    origin: Pairs

    @property
    def reporter(self) -> str:
        return reporter_of(self.instance, self.origin)


def reporter_of(instance: str, origin: Pairs) -> str:
    """Two scrape jobs may each have an instance of one name."""
    for label, value in origin:
        if label == "job":
            return f"{instance} {value}"
    return instance


class Shape:
    """Subjects that report the same things share one."""

    __slots__ = ("__weakref__", "_plans", "as_they_come", "columns", "names", "places")

    def __init__(self, columns: dict[str, list[Column]], names: tuple[Name, ...] = ()) -> None:
        self.names = names  # by place, if it has all the places of a row
        self.columns = columns  # by signal
        self.places = {signal: [c.place for c in own] for signal, own in columns.items()}
        # Whether its samples already are levels, or events in a period.
        self.as_they_come = not self.having(Form.TOTAL, Form.RATE, Form.SCRAPED, Form.SUMMED)
        self._plans: dict[object, Any] = {}

    def plan(self, make: Callable[["Shape"], Plan]) -> Plan:
        """What `make` makes of it. Nobody may change that."""
        try:
            plan: Plan = self._plans[make]
        except KeyError:
            plan = self._plans[make] = make(self)
        return plan

    def only(self, is_kept: Callable[[str, Column], bool]) -> "Shape":
        """For the same rows, with some of the columns. `is_kept` is given each with its signal."""
        kept = {s: [c for c in own if is_kept(s, c)] for s, own in self.columns.items()}
        return Shape({signal: own for signal, own in kept.items() if own})

    def having(self, *forms: Form) -> list[int]:
        return [c.place for own in self.columns.values() for c in own if c.form in forms]


_shapes = WeakValueDictionary[tuple[Name, ...], Shape]()


def shape_named(names: tuple[Name, ...]) -> Shape:
    """Columns are sorted, whatever their places, so that sums always round the same way."""
    if (shape := _shapes.get(names)) is None:
        columns: dict[str, list[Column]] = {}
        last = None
        for place in sorted(range(len(names)), key=names.__getitem__):
            signal, form, instance, labels, origin = names[place]
            if last != (last := names[place][:-1]):  # or else two scrape jobs read one series
                column = Column(place, form, instance, dict(labels), origin)
                columns.setdefault(signal, []).append(column)
        shape = _shapes[names] = Shape(columns, names)
    return shape
