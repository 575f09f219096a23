"""Files, folders and standard input."""

import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.limits import MAX_RECORD_BYTES, TOO_LARGE
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Batch
from stallwatch.schemas.settings import Settings
from stallwatch.sources.feed import Feed
from stallwatch.sources.files.pipe import Pipe

STDIN = "-"
CHECKPOINT_SUFFIX = ".checkpoint"  # what `run --record` keeps beside each recording


def files_in(source: str) -> list[str]:
    """A folder's files at any depth, hidden ones left out, or else the source itself."""
    folder = Path(source)
    if source == STDIN or not folder.is_dir():
        return [source]
    found = [
        str(path)
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and path.suffix != CHECKPOINT_SUFFIX
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise UserError(f"{source}: this folder holds no files")
    return found


def history(url: str, settings: Settings, decoder: Decoder, since: float | None) -> Iterator[Batch]:
    return newer(_decoded(url, decoder), since)


def newer(batches: Iterator[Batch], since: float | None) -> Iterator[Batch]:
    for batch in batches:
        if since is not None:
            batch.records = [record for record in batch.records if record.ts >= since]
            batch.columns = [kept for each in batch.columns if (kept := each[each.times >= since])]
        yield batch


def lines_in(file: BinaryIO, starts: range) -> bytes:
    """The lines that begin within these bytes."""
    file.seek(max(starts.start - 1, 0))
    if starts.start:
        _rest_of_line(file)
    left = starts.stop - file.tell()
    return file.read(left - 1) + _rest_of_line(file) if left > 0 else b""


def _rest_of_line(file: BinaryIO) -> bytes:
    if len(rest := file.readline(MAX_RECORD_BYTES)) == MAX_RECORD_BYTES:
        raise UserError(TOO_LARGE)
    return rest


def follow(
    url: str, settings: Settings, decoder: Decoder, since: float | None, position: Any
) -> Feed:
    """Standard input is the only path that is followed. Files are read once, by `history`."""
    return Pipe(sys.stdin.fileno(), decoder, resumed=position is not None)


def _decoded(path: str, decoder: Decoder) -> Iterator[Batch]:
    if path == STDIN:
        yield from decoder.file(sys.stdin.buffer, "stdin", time.time())
        return
    try:
        with Path(path).open("rb") as stream:
            yield from decoder.file(stream, path, os.fstat(stream.fileno()).st_mtime)
    except OSError as error:
        raise UserError(f"{path}: {(error.strerror or str(error)).lower()}") from None
