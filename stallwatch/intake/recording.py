"""Writes a recording: a line that states the version, then our own records with their arrival."""

import gzip
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import orjson
from backports import zstd

from stallwatch.formats.native import RECORDING_KEY, RECORDING_VERSION, encode
from stallwatch.schemas.records import Record

MARK = b'{"%b"' % RECORDING_KEY.encode()


class Recording:
    def __init__(self, path: Path, replace: bool = False) -> None:
        self._file = path.open("wb" if replace else "xb")
        self._stream: IO[bytes] | gzip.GzipFile | zstd.ZstdFile = self._file
        if path.suffix == ".gz":
            self._stream = gzip.GzipFile(fileobj=self._file, mode="wb", compresslevel=6)
        elif path.suffix not in (".jsonl", ".ndjson", ".json"):
            self._stream = zstd.ZstdFile(self._file, "wb")
        self.mark()

    def write(self, records: Iterable[Record], arrived: float | None) -> None:
        self._stream.write(b"".join([encode(record, arrived) + b"\n" for record in records]))

    def mark(self, **facts: float) -> None:
        """A line that holds no record, which readers that do not know these facts pass over."""
        self._stream.write(orjson.dumps({RECORDING_KEY: RECORDING_VERSION, **facts}) + b"\n")

    def flush(self) -> None:
        """All that was written so far survives a crash of this process."""
        self._stream.flush()
        self._file.flush()

    def size(self) -> int:
        return self._file.tell()

    def close(self) -> None:
        with self._file:
            self._stream.close()
