"""Which series a row of values is of. What follows from that alone is worked out only once."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from stallwatch.schemas.records import Form, Series

Plan = TypeVar("Plan")
Name = tuple[str, Form, str, tuple[tuple[str, str], ...]]  # a series, less its subject


class Column(NamedTuple):
    place: int  # in the row
    form: str
    instance: str
    labels: Mapping[str, str]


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

    def having(self, *forms: Form) -> list[int]:
        return [c.place for own in self.columns.values() for c in own if c.form in forms]


_shapes = WeakValueDictionary[tuple[Name, ...], Shape]()


def shape_of(series: Iterable[Series]) -> Shape:
    """Columns are sorted, whatever their places, so that sums always round the same way."""
    names: tuple[Name, ...] = tuple([(s.signal, s.form, s.instance, s.labels) for s in series])
    if (shape := _shapes.get(names)) is None:
        columns: dict[str, list[Column]] = {}
        for place in sorted(range(len(names)), key=names.__getitem__):
            signal, form, instance, labels = names[place]
            columns.setdefault(signal, []).append(Column(place, form, instance, dict(labels)))
        shape = _shapes[names] = Shape(columns, names)
    return shape


class Bundle:
    """Some series of one subject, in the order of their values."""

    __slots__ = ("restored", "series", "shape")

    def __init__(self, series: list[Series], restored: bool = False) -> None:
        self.series, self.shape = series, shape_of(series)
        self.restored = restored  # so its series are copies, which are slower to match
