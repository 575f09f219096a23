"""A topic that says where each unreadable record is, and why. The record itself stays out."""

import logging
import threading
import time
from collections import deque
from datetime import UTC, datetime

from msgspec import json

from stallwatch.destinations.kafka import Entry, TopicWriter
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)

MOST_WAITING = 10_000  # past this the oldest are dropped: rejects must never hold up incidents
SEND_EVERY = 1.0


class RejectsTopic:
    def __init__(self, url: str, settings: Settings) -> None:
        if not url.startswith("kafka://"):
            raise UserError("rejects: write a topic as kafka://HOST:PORT/TOPIC")
        self._writer = TopicWriter(url, settings)
        self._waiting = deque[tuple[float, str, str, str]](maxlen=MOST_WAITING)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def add(self, source: str, place: str, reason: str) -> None:
        self._waiting.append((time.time(), source, place, reason))

    def _serve(self) -> None:
        entries: list[Entry] = []
        said, is_closing = None, False
        while not is_closing:
            is_closing = self._closing.wait(SEND_EVERY)
            entries = entries or [_entry(*self._waiting.popleft()) for _ in self._waiting.copy()]
            try:
                self._writer.write(entries)
                entries, said = [], None
            except (OSError, UserError) as error:
                if said != (said := str(error)):
                    log.warning("%s: %s; retrying", self._writer.name, said)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2 * SEND_EVERY)


def _entry(at: float, source: str, place: str, reason: str) -> Entry:
    fields = {"at": datetime.fromtimestamp(at, UTC), "source": source, "place": place}
    return Entry(source.encode(), json.encode(fields | {"reason": reason}))
