"""The formats whose lines can be cut into a series and a point without being parsed."""

import re
from collections.abc import Callable, Sequence
from itertools import repeat
from math import nan
from operator import attrgetter
from typing import Any, Protocol

import numpy as np
from msgspec import DecodeError, Struct, json

from stallwatch.formats.collectors import prometheus_text
from stallwatch.formats.context import Context
from stallwatch.formats.framing import fast_path
from stallwatch.formats.framing.recognise import PROMETHEUS_TEXT
from stallwatch.formats.limits import MAX_TEXT_LINE, BadRecordError
from stallwatch.formats.mapping.mapper import Named
from stallwatch.schemas.columns import Floats, Integers

Parts = Sequence[Sequence[bytes]]  # each has a piece of every line
STATISTICS = ("sum", "maximum", "minimum")
_FIELDS = np.array(["sum", "max", "min"], object)
_TIMESTAMP = b'"timestamp":'
_NOT_THREE = (b"", b"", b"")
_DIGITS = re.compile(rb"\d[\d.]*")


class Layout(Protocol):
    format: str

    def fits(self, line: bytes) -> bool: ...

    def split(self, lines: list[bytes]) -> Parts:
        """The series, and then the rest."""

    def name(self, line: bytes, context: Context) -> Named:
        """For a line that fits, as the general reader would. The caller caches it."""

    def points(self, rest: Parts, statistics: Integers, context: Context) -> tuple[Floats, Floats]:
        """Times and values. It raises one of MALFORMED if any line is."""


class _Value(Struct, gc=False, forbid_unknown_fields=True):
    timestamp: str | int
    value: float


class _Statistics(Struct, gc=False):
    max: float = nan
    min: float = nan
    sum: float = nan


class _Summary(Struct, gc=False, forbid_unknown_fields=True):
    timestamp: str | int
    value: _Statistics
    unit: str = ""


class _Json:
    """After a series that was valid JSON once, any rest that is an object alone is valid too."""

    def __init__(self, name: str, decoder: json.Decoder[Any]) -> None:
        self.format, self._decoder = name, decoder

    def fits(self, line: bytes) -> bool:
        series, _, rest = line.rpartition(_TIMESTAMP)
        try:
            self._decoder.decode(b"{" + _TIMESTAMP + rest)
        except (DecodeError, UnicodeDecodeError, RecursionError):
            return False
        return series.startswith(b"{") and b'"arrived"' not in series

    def split(self, lines: list[bytes]) -> Parts:
        series, _, rest = zip(*map(bytes.rpartition, lines, repeat(_TIMESTAMP)), strict=True)
        return series, rest

    def name(self, line: bytes, context: Context) -> Named:
        if fast_path.format_of(line) != self.format:
            raise BadRecordError
        return fast_path.lookup(self.format, line, context)

    def points(self, rest: Parts, statistics: Integers, context: Context) -> tuple[Floats, Floats]:
        points = self._decoder.decode_lines((b"\n{" + _TIMESTAMP).join([b"", *rest[0]]))
        if len(points) != len(statistics):
            raise BadRecordError
        values: Any = map(attrgetter("value"), points)
        if self.format == fast_path.STREAMS:
            values = map(getattr, values, _FIELDS[statistics].tolist())
        times = _times([point.timestamp for point in points], context.times.__getitem__)
        return times, np.fromiter(values, float, len(points))


class _PrometheusText:
    format = PROMETHEUS_TEXT

    def fits(self, line: bytes) -> bool:
        found = len(line) <= MAX_TEXT_LINE and _match(line)
        return bool(found and line.rsplit(None, 2) == [s and s.encode() for s in found.groups()])

    def split(self, lines: list[bytes]) -> Parts:
        words = map(bytes.rsplit, lines, repeat(None), repeat(2))
        return list(zip(*[each if len(each) == 3 else _NOT_THREE for each in words], strict=True))

    def name(self, line: bytes, context: Context) -> Named:
        named = prometheus_text.lookup(line.rsplit(None, 2)[0].decode(), context)
        context.forget(named)
        return named

    def points(self, rest: Parts, statistics: Integers, context: Context) -> tuple[Floats, Floats]:
        def parse(stamp: bytes) -> float:
            if not _DIGITS.fullmatch(stamp):  # a date is no time here
                raise BadRecordError
            return context.times[stamp.decode()]

        values, stamps = rest
        if b"_" in b"".join(values):  # Python would read 1_000 as a number
            raise BadRecordError
        return _times(stamps, parse), np.fromiter(map(float, values), float, len(values))


def _times(stamps: Sequence[Any], parse: Callable[[Any], float]) -> Floats:
    if stamps and stamps[0] == stamps[-1] and stamps.count(stamps[0]) == len(stamps):
        return np.full(len(stamps), parse(stamps[0]))  # a large scrape
    times = {stamp: parse(stamp) for stamp in set(stamps)}
    return np.fromiter(map(times.__getitem__, stamps), float, len(stamps))


def _match(line: bytes) -> re.Match[str] | None:
    return prometheus_text.LINE.fullmatch(line.decode(errors="replace").strip())


JSON: list[Layout] = [
    _Json(fast_path.ADAPTER, json.Decoder(_Value, strict=False)),  # its values are quoted
    _Json(fast_path.STREAMS, json.Decoder(_Summary)),
]
ALL: list[Layout] = [*JSON, _PrometheusText()]
