"""How much one record may hold, and the error for a record that cannot be read."""

import re

MIB = 1 << 20
MAX_RECORD_BYTES = 256 * MIB  # a line, message, JSON document or CSV file, once decompressed
# A Kafka message, and all that is compressed inside any message. Parsed JSON can be 30 times as
# large, and a service that ran out of memory would meet the same message at each restart.
MAX_MESSAGE_BYTES = 16 * MIB
# Bytes say little about memory: `[{},{}]` takes 25 times its size once it is parsed.
MAX_ELEMENTS = 10_000_000  # values of a JSON document, cells of a line, rows of a table
MAX_TEXT_LINE = 4 * MIB  # of Prometheus text or line protocol
MAX_COLUMNS = 100_000
MAX_BAD_AT_START = 100_000  # records; such input is not damaged, but of some other kind
MAX_LABELS = 256
MAX_TEXT = 4096  # characters in a name, label or id
MAX_NESTING = 1000  # of JSON, roughly: the parsers' own limits enforce it
MAX_WRAPPING = 3  # layers of compression and envelopes
MAX_KINDS = 100_000  # in one registry
MAX_ATTEMPT = 1_000_000_000
MAX_VALUE = 1e100  # leaves room for sums and squares
MAX_SERIES_CACHED = 1_000_000
MAX_CACHED = 250_000  # entries in a cache, which then starts afresh

TOO_LARGE = f"over the limit of {MAX_RECORD_BYTES // MIB} MiB for one record, document or CSV file"
MESSAGE_TOO_LARGE = f"over the limit of {MAX_MESSAGE_BYTES // MIB} MiB for a message, decompressed"
TOO_MANY_ELEMENTS = f"over the limit of {MAX_ELEMENTS:,} values or rows in one line or document"
_SURROGATE = re.compile("[\ud800-\udfff]")


class BadRecordError(ValueError):
    """One record is unusable. The text says why, and the reader adds where."""


# What walking a document of the wrong shape can raise. Readers turn each into a reject.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def why(error: Exception) -> str:
    """The reason for a reject. It never quotes Python's message, which may hold the record."""
    if isinstance(error, BadRecordError):
        return str(error)
    if isinstance(error, KeyError):
        return f"the field {shown(error.args[0])} is missing"
    return "a field has the wrong type or shape"


def elements_in(data: bytes) -> int:
    """About how many objects its parser would make. A Prometheus point, `[1,"2"],`, is one."""
    return sum(map(data.count, b"{[,")) - 2 * data.count(b'"],[')


def check_elements(data: bytes) -> bytes:
    if len(data) > MAX_ELEMENTS and elements_in(data) > MAX_ELEMENTS:
        raise BadRecordError(TOO_MANY_ELEMENTS)
    return data


def shown(value: object) -> str:
    """A short, escaped quotation. Whatever might hold more than one value is only described."""
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "an object"
    quoted = repr(value)
    return quoted if len(quoted) <= 42 else f"{quoted[:40]}..."


def text(value: object, what: str) -> str:
    """A name, label or id. Numbers will do, and null is empty."""
    if not isinstance(value, str):
        if isinstance(value, dict | list):
            raise BadRecordError(f"{what} must be text, not {shown(value)}")
        if isinstance(value, bytes):
            return value.hex()
        return "" if value is None else str(value).lower()
    if len(value) > MAX_TEXT:
        raise BadRecordError(f"{what} is over the limit of {MAX_TEXT:,} characters")
    if not value.isascii() and _SURROGATE.search(value):
        raise BadRecordError(f"{what} is not valid Unicode")
    return value


def number(value: object) -> float:
    """A value, which may be quoted. Null is NaN: no value."""
    try:
        return float("nan" if value is None else value)  # type: ignore[arg-type]
    except (ValueError, TypeError, OverflowError):
        raise BadRecordError(f"the value {shown(value)} is not a number") from None


def attempt_of(value: object) -> int:
    count = number(value or 0)
    if not (0 <= count < MAX_ATTEMPT and count.is_integer()):
        raise BadRecordError(f"the attempt {shown(value)} is not a count")
    return int(count)
