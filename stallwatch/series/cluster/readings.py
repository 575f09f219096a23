"""How the series of a Kafka cluster add up."""

from collections import defaultdict
from collections.abc import Iterable

from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import disk
from stallwatch.series.shape import Column, Shape
from stallwatch.series.slices import Slice


def by_instance(piece: Slice) -> dict[str, Slice]:
    """What each process reported, in the order of their names."""
    return {name: piece.part(shape) for name, shape in piece.shape.plan(_instances)}


def _instances(shape: Shape) -> list[tuple[str, Shape]]:
    """A disk's numbers come from the host, and go on when its broker has stopped."""
    own = defaultdict[str, dict[str, list[Column]]](dict)
    for signal, columns in shape.columns.items():
        for column in columns if signal not in disk.SIGNALS else ():
            own[column.instance].setdefault(signal, []).append(column)
    return [(name, Shape(own[name])) for name in sorted(own)]


def totalled(shape: Shape, signal: str, request: str = "") -> list[int]:
    """The places of one broker's total. The series without a topic includes those with one."""
    columns = shape.columns.get(signal, ())
    columns = [each for each in columns if each.labels.get("request", "").startswith(request)]
    return [each.place for each in [c for c in columns if "topic" not in c.labels] or columns]


def total(own: Slice, signal: str) -> float | None:
    return own.sum_of(own.shape.plan(_totals).get(signal))


def _totals(shape: Shape) -> dict[str, list[int]]:
    return {signal: totalled(shape, signal) for signal in shape.columns}


def led(own: Slice, signal: str) -> float | None:
    """A broker's count of its own partitions, as opposed to an exporter's flags for everyone's."""
    for column in own.shape.columns.get(signal, ()):
        if not column.labels:
            return own.values[column.place]
    return None


def ticking(piece: Slice, signal: str) -> float:
    """A meter's events a second, or 0 for the trace that a one-minute rate never quite loses."""
    events = piece.events(signal)
    rate = events / piece.seconds if events and piece.seconds else 0
    return rate if rate * piece.interval > 0.5 else 0


def add(values: Iterable[float | None]) -> float | None:
    total = None
    for value in values:
        if value is not None:
            total = value if total is None else total + value
    return total


def of_controller(piece: Slice, signal: str) -> float | None:
    """A cluster-wide number. Standby controllers repeat it, perhaps late, so it is never summed."""
    if not (greatest := piece.greatest(signal)):
        return greatest
    columns, values = piece.shape.columns, piece.values
    active = {c.instance for c in columns.get(Broker.ACTIVE_CONTROLLERS, ()) if values[c.place]}
    return max([values[c.place] for c in columns[signal] if c.instance in active] or [greatest])
