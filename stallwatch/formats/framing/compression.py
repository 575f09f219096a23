"""Compressed and encoded bytes, within limits."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from backports import zstd
from charset_normalizer import from_bytes

from stallwatch.formats.limits import MAX_RECORD_BYTES, TOO_LARGE, BadRecordError

CHUNK = 1 << 18
GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")  # of UTF-16, which Excel and PowerShell write
UTF8_MARK = b"\xef\xbb\xbf"
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")


class CutOffError(BadRecordError):
    """Compressed data ends early."""


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    """The stream's content, decompressed if need be."""
    buffered = io.BufferedReader(stream, CHUNK)  # type: ignore[type-var]
    content: io.BufferedIOBase = buffered
    if (head := buffered.peek()).startswith(ZSTD):
        content = zstd.ZstdFile(buffered)
    elif head.startswith(GZIP):
        content = gzip.GzipFile(fileobj=buffered)
    try:
        # Unlike read, read1 hands over what a pipe has so far, and what precedes a cut.
        yield from iter(lambda: content.read1(CHUNK), b"")
    except EOFError:
        raise CutOffError("the compressed data is cut off") from None
    except (gzip.BadGzipFile, zlib.error, zstd.ZstdError):
        raise BadRecordError("the compressed data is damaged") from None


def read_whole(chunks: Iterable[bytes]) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > MAX_RECORD_BYTES:
            raise BadRecordError(TOO_LARGE)
    return bytes(data)


def is_binary(data: bytes) -> bool:
    """Protobuf has control characters from its first bytes on; a damaged line is still text."""
    return data[:1] not in b"{[" and bool(_CONTROL.search(data, 0, 64))


def as_text(data: bytes) -> str:
    best = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if best is None:
        raise BadRecordError("the text is not in UTF-8, UTF-16 or Windows-1252")
    return str(best)
