"""Reads what is held whole in memory: a message, a line, a run of JSON documents."""

import base64
import binascii
import io
import json
import re
from collections.abc import Iterable, Iterator

import orjson

from stallwatch.formats.collectors import otlp
from stallwatch.formats.context import Context
from stallwatch.formats.framing import fast_path, recognise
from stallwatch.formats.framing.compression import (
    GZIP,
    UTF8_MARK,
    ZSTD,
    chunks_of,
    is_binary,
    read_whole,
)
from stallwatch.formats.limits import (
    MALFORMED,
    MAX_MESSAGE_BYTES,
    MAX_NESTING,
    MAX_RECORD_BYTES,
    MAX_WRAPPING,
    MESSAGE_TOO_LARGE,
    TOO_LARGE,
    BadRecordError,
    check_elements,
    why,
)

FIREHOSE = "Firehose"
# Unlike orjson, it takes NaN, and says where one document ends and the next begins.
_LENIENT = json.JSONDecoder()
_BETWEEN = re.compile(r"(?:\s++|```\w*|//.*)*+")
_OPENING = re.compile(rb"(?:\s++|```\w*|//.*)*+([{\[][^\r\n]*+)")
_TOO_DEEP = f"JSON nested beyond the limit of about {MAX_NESTING:,} levels"


def read_message(data: bytes, context: Context, wrapped: int = 0) -> None:
    if len(data) > MAX_RECORD_BYTES:
        raise BadRecordError(TOO_LARGE)
    if wrapped > MAX_WRAPPING:
        raise BadRecordError(f"wrapped or compressed more than {MAX_WRAPPING} times")
    if data.startswith((GZIP, ZSTD)):
        return read_message(read_whole(_inflated(data, context)), context, wrapped + 1)
    if is_binary(data):
        return read_protobuf(data, context)
    data = data.removeprefix(UTF8_MARK)
    lines = check_elements(data).splitlines()
    if len(lines) > 1 and spans_lines(data):
        return read_documents(data.decode(errors="replace"), context, wrapped)
    return read_lines(enumerate(lines), int(len(lines) > 1 and not wrapped), context, wrapped)


def read_lines(
    lines: Iterable[fast_path.Line], first: int, context: Context, wrapped: int = 0
) -> None:
    """`first` is the number of the line of index 0, or 0 where they have none of their own."""
    for index, line in fast_path.read_lines(lines, context):
        if first:
            context.line = first + index
        _read_line(line, context, wrapped)


def _inflated(data: bytes, context: Context) -> Iterator[bytes]:
    """One allowance for a whole message, or an envelope could hold a thousand bombs."""
    for chunk in chunks_of(io.BytesIO(data)):
        context.inflated += len(chunk)
        if context.inflated > MAX_MESSAGE_BYTES and not context.stem:
            raise BadRecordError(MESSAGE_TOO_LARGE)
        yield chunk


def read_protobuf(data: bytes, context: Context) -> None:
    for request in otlp.requests_in(data):
        otlp.read_json(request, context)
        context.tally.formats[f"{otlp.FORMAT} protobuf"] += 1


def spans_lines(head: bytes) -> bool:
    """Whether this opens a JSON document that goes on past its first line."""
    if not (opening := _OPENING.match(head)):
        return False
    if opening[1].rstrip().endswith((b"{", b"[")) and len(opening[1].strip()) <= 2:
        return True
    text = head[opening.start(1) : opening.start(1) + 65536].decode(errors="replace")
    try:
        return "\n" in text[: _LENIENT.raw_decode(text)[1]]
    except json.JSONDecodeError as error:
        # A line that was merely cut short goes wrong at once, or on the line after next.
        return error.lineno > 3
    except (RecursionError, ValueError):
        return False


def read_documents(text: str, context: Context, wrapped: int = 0) -> None:
    """JSON documents, one after another. Nothing can be read after one that is broken."""
    at, line, counted = 0, max(context.line, 1), 0
    while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, at), at
        context.line = line if context.stem or line > 1 else 0
        try:
            value, at = _LENIENT.raw_decode(text, at)
        except json.JSONDecodeError as error:
            if error.lineno > 1:
                context.line = line + text.count("\n", counted, error.pos)
            cause = _cause(error)
            raise BadRecordError(f"broken JSON at column {error.colno}: {cause}") from None
        except RecursionError:
            raise BadRecordError(_TOO_DEEP) from None
        _read_value(value, context, wrapped)


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if not after or error.msg.startswith("Unterminated"):
        return "it ends early"
    if before.endswith(",") and after[0] in "}]":
        return "a comma before the closing bracket"
    return "JSON has no comments" if after[0] in "/#" else error.msg.removesuffix(" at").lower()


def _read_line(line: bytes, context: Context, wrapped: int = 0) -> None:
    """Never raises for bad data: that is rejected."""
    line = line.removeprefix(UTF8_MARK).strip()
    try:
        if is_json := line.startswith((b"{", b"[")) or line == b"null":
            try:
                return _read_value(orjson.loads(line), context, wrapped)
            except orjson.JSONDecodeError:
                pass
        text = line.decode(errors="replace")
        if "\ufffd" in text and not context.is_log and line != text.encode():
            raise BadRecordError("the line is not UTF-8")
        if recognise.read_text(text, context):
            return None
        if not is_json:
            raise BadRecordError("not JSON, Prometheus text, line protocol or a Sidekiq log")
        return read_documents(text, context, wrapped)
    except MALFORMED as error:
        return context.reject(why(error))


def _read_value(value: object, context: Context, wrapped: int) -> None:
    def read(item: object) -> None:
        if isinstance(item, dict) and isinstance(item.get("records"), list):
            context.tally.formats[FIREHOSE] += 1
            context.each(
                item["records"], lambda r: read_message(_base64(r["data"]), context, wrapped + 1)
            )
        elif isinstance(item, dict):
            recognise.read_object(item, context)
        elif item is not None:
            raise BadRecordError("a JSON record must be an object")

    context.each(value if isinstance(value, list) else [value], read)


def _base64(data: str) -> bytes:
    try:
        return base64.b64decode(data, validate=True)
    except binascii.Error:
        raise BadRecordError("a Firehose record's data is not base64") from None
