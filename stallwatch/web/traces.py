"""Every step of every subject, on disk until it is known which stretches deserve detail."""

import struct
import tempfile
import threading
import zlib
from array import array
from math import nan

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from stallwatch.schemas.records import Subject
from stallwatch.web.readings import Readings

Numbers = NDArray[np.float64]
ROWS_HELD = 64  # of each subject, before they are written
_LINK = struct.Struct("qq")  # where a subject's previous chunk lies, so that no index grows


class Trace(Struct):
    """Missing values are NaN."""

    times: Numbers
    after_gap: NDArray[np.bool_]
    columns: dict[str, Numbers]


class _Tail(Struct):
    names: tuple[str, ...]
    rows: "array[float]" = field(default_factory=lambda: array("d"))
    written: tuple[int, int] = (0, 0)  # the offset and length of the last chunk


class Traces:
    """Any thread may add, so long as each subject has only one."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self._tails: dict[Subject, _Tail] = {}

    def add(self, subject: Subject, reach: float, at: float, readings: Readings) -> None:
        """`reach` is the earliest time of a step before this one that leaves no gap."""
        tail = self._tails.get(subject) or self._tails.setdefault(subject, _Tail(tuple(readings)))
        values = [nan if (value := readings.get(name)) is None else value for name in tail.names]
        tail.rows.fromlist([at, reach, *values])
        if len(tail.rows) >= ROWS_HELD * (len(values) + 2):
            chunk = _LINK.pack(*tail.written) + zlib.compress(tail.rows, 1)
            with self._lock:
                tail.written = (self._file.seek(0, 2), self._file.write(chunk))
            del tail.rows[:]

    def read(self, subject: Subject) -> Trace:
        tail = self._tails[subject]
        chunks, (offset, length) = [tail.rows.tobytes()], tail.written
        while length:
            self._file.seek(offset)
            chunk = self._file.read(length)
            offset, length = _LINK.unpack_from(chunk)
            chunks.append(zlib.decompress(chunk[_LINK.size :]))
        rows = np.frombuffer(b"".join(reversed(chunks))).reshape(-1, len(tail.names) + 2)
        # The recording of a run that crashed goes over some steps twice.
        times, reach, *columns = rows[np.unique(rows[:, 0], return_index=True)[1]].T
        after_gap = reach > np.concatenate(([np.inf], times[:-1]))
        return Trace(times, after_gap, dict(zip(tail.names, columns, strict=True)))

    def close(self) -> None:
        self._file.close()
