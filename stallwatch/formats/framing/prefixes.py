"""Collectors' lines that begin with their series and end with a time and a value.

The head of such a line is the same each time, so it is looked up as bytes and only the tail is
parsed. A known head and a tail that is a whole object by itself always make valid JSON.
"""

from msgspec import Struct, json

from stallwatch.formats.limits import MAX_SERIES_CACHED
from stallwatch.formats.mapping.mapper import Named

SEAM = b'"timestamp":'
OPENING = b"{" + SEAM
_FIELDS = {"maximum": "max", "minimum": "min", "sum": "sum"}


class Statistics(Struct, gc=False):
    max: float | None = None
    min: float | None = None
    sum: float | None = None


class Tail(Struct, gc=False, forbid_unknown_fields=True):
    timestamp: str | int
    value: str | float | Statistics
    unit: str = ""


read_tail = json.Decoder(Tail).decode


class Heads(dict[int, Named]):
    """By their hashes, which take a seventh of the memory. Those have 64 bits and a random key."""

    def learn(self, head: bytes, tail: Tail, named: Named, has_statistics: bool) -> bool:
        field = _FIELDS.get(named.statistics[0]) if has_statistics else ""
        if field is None or (field and getattr(tail.value, field, None) is None):
            return False
        if len(self) >= MAX_SERIES_CACHED:
            self.clear()
        self[hash(head)], named.field = named, field
        return True
