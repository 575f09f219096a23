"""Incident messages for your own programs: typed, in order, and each once.

from stallwatch.reader import read

for incident in read("kafka://broker:9092/alerts", follow=True):
    print(incident.status, incident.cause, incident.subject.name)
"""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from msgspec import DecodeError

from stallwatch.destinations.wire import from_json
from stallwatch.formats.framing.compression import (
    UTF8_MARK,
    WIDE_MARKS,
    as_text,
    chunks_of,
    read_whole,
)
from stallwatch.formats.limits import MAX_RECORD_BYTES, TOO_LARGE, BadRecordError
from stallwatch.io.urls import public_name, refuse_missing_scheme
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.settings import Settings

__all__ = ["Incident", "Sieve", "read"]

log = logging.getLogger(__name__)

REMEMBERED = 200_000  # incidents; a repeat follows its original far more closely

OnReject = Callable[[str, str], None]


def log_reject(place: str, reason: str) -> None:
    log.warning("rejected %s: %s", place, reason)


class Sieve:
    """Decodes messages, and holds back those that are repeated or out of date."""

    def __init__(self, on_reject: OnReject = log_reject) -> None:
        self._on_reject = on_reject
        self._last_seq: dict[str, int] = {}

    def take(self, data: bytes, place: str = "a message") -> Incident | None:
        try:
            message = from_json(data)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            self._on_reject(place, f"not an incident message of schema 1: {str(error)[:200]}")
            return None
        if message.seq <= self._last_seq.get(message.id, -1):
            return None
        self._last_seq.pop(message.id, None)
        self._last_seq[message.id] = message.seq
        if len(self._last_seq) > 2 * REMEMBERED:
            self._last_seq = dict(list(self._last_seq.items())[REMEMBERED:])
        return message


def read(
    source: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    follow: bool = False,
    on_reject: OnReject = log_reject,
) -> Iterator[Incident]:
    """All that a file, `-` or kafka://HOST:PORT/TOPIC holds; with `follow`, a topic's future too.

    `on_reject` is given the place of each bad message, and the reason. A source that cannot be
    read raises UserError.
    """
    source, sieve = os.fspath(source), Sieve(on_reject)
    refuse_missing_scheme(source)
    found = _topic(source, settings or Settings(), follow) if "://" in source else _file(source)
    return (message for data, place in found if (message := sieve.take(data, place)))


def _topic(url: str, settings: Settings, follow: bool) -> Iterator[tuple[bytes, str]]:
    if not url.startswith("kafka://"):
        raise UserError(f"{public_name(url)}: incidents come from kafka://, a file or -")
    from stallwatch.io.kafka.alerts_topic import AlertsReader

    with closing(AlertsReader(url, settings)) as topic:
        future = chain.from_iterable(iter(topic.news, None)) if follow else ()
        for record in chain(topic.backlog(), future):
            yield record.value, topic.place(record)


def _file(path: str) -> Iterator[tuple[bytes, str]]:
    name = "stdin" if path == "-" else path
    try:
        # Unbuffered, so that a line from a pipe is handed over as it comes.
        with (
            open(sys.stdin.fileno(), "rb", 0, closefd=False)
            if path == "-"
            else Path(path).open("rb", 0)
        ) as stream:
            for number, line in enumerate(_lines(chunks_of(stream)), 1):
                if line := line.removeprefix(UTF8_MARK).strip():
                    yield line, f"{name}:{number}"
    except OSError as error:
        raise UserError(f"{name}: {(error.strerror or '').lower()}") from None
    except BadRecordError as error:
        raise UserError(f"{name}: {error}") from None


def _lines(chunks: Iterator[bytes]) -> Iterable[bytes]:
    head = next(chunks, b"")
    if head.startswith(WIDE_MARKS):
        head = as_text(read_whole(chain([head], chunks))).encode()
    pending = bytearray()
    for chunk in chain([head], chunks, [b"\n"]):
        *endings, rest = chunk.split(b"\n")
        for ending in endings:
            yield bytes(pending) + ending
            pending.clear()
        pending += rest
        if len(pending) > MAX_RECORD_BYTES:
            raise BadRecordError(TOO_LARGE)
