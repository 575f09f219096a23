"""A whole file: lines as they come, and documents, tables and protobuf at once."""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from pathlib import PurePath
from typing import BinaryIO

from stallwatch.formats.collectors import sidekiq_log
from stallwatch.formats.context import Context
from stallwatch.formats.framing import messages, recognise
from stallwatch.formats.framing.bulk import BulkReader
from stallwatch.formats.framing.compression import (
    CHUNK,
    UTF8_MARK,
    WIDE_MARKS,
    CutOffError,
    as_text,
    chunks_of,
    is_binary,
    read_whole,
)
from stallwatch.formats.jobs.dumps import end_dump
from stallwatch.formats.limits import (
    MAX_ELEMENTS,
    MAX_RECORD_BYTES,
    TOO_LARGE,
    TOO_MANY_ELEMENTS,
    BadRecordError,
    check_elements,
    elements_in,
)
from stallwatch.formats.tables.reader import read_table
from stallwatch.schemas.records import Batch

_ENDINGS = re.compile(r"(\.[a-z][a-z0-9]{0,5})?(\.(gz|zst|zstd))?$", re.IGNORECASE)
_LOG_LINE = re.compile(rf"^[^,;\t\n]{{0,200}}?(?:{sidekiq_log.SIGN.pattern})", re.MULTILINE)
_OTHER_FILES = {
    b"PK\x03\x04": "a spreadsheet or zip archive: save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save it as CSV",
    b"PAR1": "a Parquet file: export it as CSV or JSON lines",
    b"SQLite format 3": "a SQLite database: read it as sqlite:///PATH",
    b"BZh9": "bzip2 data: unpack it, or use gzip or zstd",
    b"\xfd7zXZ": "xz data: unpack it, or use gzip or zstd",
}


def stem_of(name: str) -> str:
    stem = _ENDINGS.sub("", PurePath(name).name, count=1) or name or "-"
    return stem.encode(errors="replace").decode()  # a path need not be valid text


def read_file(stream: BinaryIO, context: Context, bulk: BulkReader | None) -> Iterator[Batch]:
    try:
        yield from _read(chunks_of(stream), context, bulk)
    except CutOffError as error:
        if context.is_recording:
            context.note(f"the recording is cut off, and was read up to line {context.line:,}")
        else:
            context.reject(f"{error}, and was read up to here")
    end_dump(context)


def _read(chunks: Iterator[bytes], context: Context, bulk: BulkReader | None) -> Iterator[Batch]:
    head, rest = _head(chunks)
    for magic, what in _OTHER_FILES.items():
        if head.startswith(magic):
            raise BadRecordError(f"this is {what}")
    if head.startswith(WIDE_MARKS):
        recoded = BytesIO(as_text(read_whole(chain([head], rest))).encode())
        head, rest = _head(chunks_of(recoded))
    head = head.removeprefix(UTF8_MARK)
    whole = _with_short_lines(chain([head], rest))
    if is_binary(head):
        messages.read_protobuf(read_whole(chain([head], rest)), context)
    elif messages.spans_lines(head):
        messages.read_documents(as_text(check_elements(read_whole(whole))), context)
    elif _is_line_by_line(head[:CHUNK].decode(errors="replace"), context):
        yield from read_lines(whole, context, None if context.is_log else bulk)
    else:
        data = read_whole(whole)
        if max(map(data.count, b"\r\n")) > MAX_ELEMENTS:
            raise BadRecordError(TOO_MANY_ELEMENTS)
        yield from read_table(as_text(data), context)


def _with_short_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Refuses a line of too many values before it is even in memory."""
    elements = 0
    for chunk in chunks:
        if b"\n" in chunk or b"\r" in chunk:
            elements = 0
        elif (
            elements := elements + elements_in(chunk) + sum(map(chunk.count, b";|\t"))
        ) > MAX_ELEMENTS:
            raise BadRecordError(TOO_MANY_ELEMENTS)
        yield chunk


def _head(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Enough to tell the format by. A fault within it is kept for when its place is reached."""
    head = bytearray()
    try:
        while len(head) < CHUNK and (chunk := next(chunks, b"")):
            head += chunk
    except BadRecordError as error:
        return bytes(head), _failing(error)
    return bytes(head), chunks


def _failing(error: Exception) -> Iterator[bytes]:
    yield b""
    raise error


def is_json_lines(head: bytes) -> bool:
    """Whether a file that begins so is surely read line by line, whatever its lines hold."""
    is_plain = head.startswith(b'{"') and not messages.spans_lines(head)
    return is_plain and not _is_log(head[:CHUNK].decode(errors="replace"))


def _is_log(head: str) -> bool:
    return bool(_LOG_LINE.search(sidekiq_log.COLOUR.sub("", head)))


def _is_line_by_line(head: str, context: Context) -> bool:
    lines = [
        line for line in map(str.strip, head.splitlines()[:500]) if not recognise.is_blank(line)
    ][:50]
    context.is_log = _is_log(head)
    if context.is_log or any(line.startswith(('{"', "[{", '{ "')) for line in lines[:5]):
        return True
    # A table's title can pass for a sample, but most of its rows cannot.
    return 2 * sum(line[0] == "{" or recognise.is_text_record(line) for line in lines) >= len(lines)


def _split(data: bytes) -> list[bytes]:
    return data.splitlines() if b"\r" in data else BytesIO(data).readlines()  # the quicker by far


def read_lines(
    chunks: Iterator[bytes], context: Context, bulk: BulkReader | None
) -> Iterator[Batch]:
    done, pending = 0, bytearray()
    for chunk in chunks:
        # A final carriage return may be half of a line break.
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
        if end:
            lines = _split(b"".join((pending, memoryview(chunk)[:end])))
            columns, left = bulk.read(lines, None) if bulk else ([], range(len(lines)))
            messages.read_lines(((n, lines[n]) for n in left), done + 1, context)
            context.line = done = done + len(lines)
            pending.clear()
            yield from context.take_batches()
            yield from [Batch([], None, columns)] if columns else ()
        pending += chunk[end:]
        if len(pending) > MAX_RECORD_BYTES:
            context.line = done + 1
            raise BadRecordError(TOO_LARGE)
    if context.is_recording and pending and not pending.rstrip().endswith(b"}"):
        raise CutOffError
    messages.read_lines(enumerate(bytes(pending).splitlines()), done + 1, context)
