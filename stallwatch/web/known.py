"""Readings as they are kept for every subject, in a quarter of the memory of a dict."""

from array import array
from functools import lru_cache

from msgspec import Struct

from stallwatch.web.readings import Readings


@lru_cache(maxsize=1024)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    return names


class Known(Struct, array_like=True, gc=False):
    names: tuple[str, ...] = ()
    values: bytes = b""

    def __post_init__(self) -> None:
        self.names = _shared(self.names)

    @classmethod
    def of(cls, readings: Readings) -> "Known":
        known = {name: value for name, value in readings.items() if value is not None}
        return cls(tuple(known), array("d", [*known.values()]).tobytes()) if known else NOTHING

    def __add__(self, other: "Known") -> "Known":
        return Known(self.names + other.names, self.values + other.values) if other.names else self

    @property
    def readings(self) -> dict[str, float]:
        return dict(zip(self.names, array("d", self.values), strict=True))


NOTHING = Known()
