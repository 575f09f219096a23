"""One step of a subject's event time, with all of its series lined up."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from stallwatch.schemas.policy import MINUTE
from stallwatch.series.shape import Shape


def is_bridged(gap: float, interval: float) -> bool:
    """A few lost samples can be bridged; what happened during a longer gap is unknown."""
    return gap <= max(5 * interval, 5 * MINUTE)


class Reading(NamedTuple):
    instance: str
    labels: Mapping[str, str]
    value: float


class Slice(Struct, gc=False):
    """A series that has gone quiet is absent: missing is not zero.

    Counters, rates and per-period counts have all become events, and resets are dealt with. The
    first slice, and the first after a gap in the data, has levels alone and no length.
    """

    start: float
    end: float
    seconds: float
    interval: float  # the usual time between samples of the subject's slowest series
    shape: Shape
    values: list[float]  # levels at the slice's end, and numbers of events within it

    def part(self, shape: Shape) -> "Slice":
        """The same slice, seen through a shape that has only some of its columns."""
        return Slice(self.start, self.end, self.seconds, self.interval, shape, self.values)

    def has(self, signal: str) -> bool:
        return signal in self.shape.places

    def readings(self, signal: str) -> list[Reading]:
        columns = self.shape.columns.get(signal, ())
        return [Reading(each.instance, each.labels, self.values[each.place]) for each in columns]

    def sum_of(self, places: Iterable[int] | None) -> float | None:
        if not places:
            return None
        total, values = 0.0, self.values
        for place in places:
            total += values[place]
        return total

    def events(self, signal: str) -> float | None:
        return self.sum_of(self.shape.places.get(signal))

    def greatest(self, signal: str) -> float | None:
        places = self.shape.places.get(signal)
        return None if places is None else self.most_of(places)

    def most_of(self, places: Iterable[int]) -> float:
        most, values = 0.0, self.values
        for place in places:
            if values[place] > most:
                most = values[place]
        return most
