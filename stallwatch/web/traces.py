"""Every step of every subject, on disk until it is known which stretches deserve detail."""

import struct
import tempfile
import threading
import zlib
from array import array
from collections.abc import Collection, Hashable
from math import nan

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from stallwatch.web.readings import Readings

Numbers = NDArray[np.float64]
ROWS_HELD = 64  # of each subject, before they are written
_LINK = struct.Struct("qq")  # where a subject's previous chunk lies, so that no index grows


class Trace(Struct):
    """Missing values are NaN."""

    times: Numbers
    after_gap: NDArray[np.bool_]
    columns: dict[str, Numbers]

    def within(self, start: float, end: float) -> "Trace":
        part = slice(np.searchsorted(self.times, start), np.searchsorted(self.times, end, "right"))
        columns = {name: column[part] for name, column in self.columns.items()}
        return Trace(self.times[part], self.after_gap[part], columns)


class _Tail(Struct):
    names: tuple[str, ...]
    rows: "array[float]" = field(default_factory=lambda: array("d"))
    written: tuple[int, int] = (0, 0)  # the offset and length of the last chunk


class Traces:
    """Any thread may add, so long as each trace has only one."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self._tails: dict[Hashable, _Tail] = {}

    def add(self, key: Hashable, reach: float, at: float, readings: Readings) -> None:
        """`reach` is the earliest time of a step before this one that leaves no gap."""
        names = tail.names if (tail := self._tails.get(key)) else readings
        values = [nan if (value := readings.get(name)) is None else value for name in names]
        self.append(key, names, [at, reach, *values])

    def append(self, key: Hashable, names: Collection[str], row: list[float]) -> None:
        """A row is two numbers, and then one for each name."""
        tail = self._tails.get(key) or self._tails.setdefault(key, _Tail(tuple(names)))
        tail.rows.fromlist(row)
        if len(tail.rows) >= ROWS_HELD * len(row):
            chunk = _LINK.pack(*tail.written) + zlib.compress(tail.rows, 1)
            with self._lock:
                tail.written = (self._file.seek(0, 2), self._file.write(chunk))
            del tail.rows[:]

    def rows(self, key: Hashable) -> Numbers:
        tail = self._tails[key]
        chunks, (offset, length) = [tail.rows.tobytes()], tail.written
        while length:
            self._file.seek(offset)
            chunk = self._file.read(length)
            offset, length = _LINK.unpack_from(chunk)
            chunks.append(zlib.decompress(chunk[_LINK.size :]))
        return np.frombuffer(b"".join(reversed(chunks))).reshape(-1, len(tail.names) + 2)

    def read(self, key: Hashable) -> Trace:
        rows, tail = self.rows(key), self._tails[key]
        # The recording of a run that crashed goes over some steps twice.
        times, reach, *columns = rows[np.unique(rows[:, 0], return_index=True)[1]].T
        after_gap = reach > np.concatenate(([np.inf], times[:-1]))
        return Trace(times, after_gap, dict(zip(tail.names, columns, strict=True)))

    def close(self) -> None:
        self._file.close()
