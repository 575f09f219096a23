"""A write-ahead log of input that cannot be read again, such as scrapes.

Checkpoints can be minutes apart. After a crash, the log gives back what came since the last.
"""

import math
import sqlite3
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from backports import zstd
from msgspec import Struct, msgpack

from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Batch, Record, records_of
from stallwatch.sources.feed import Feed

COMMITTED_AFTER = 30.0  # seconds: several of Bytewax's epochs, at whose end it saves a checkpoint
CLOCK_EVERY = 1.0  # seconds. That nothing came is input too: it is how a stall shows.
_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (feed TEXT, arrived REAL, entry BLOB);
CREATE INDEX IF NOT EXISTS in_order ON entries (feed, arrived);
CREATE TABLE IF NOT EXISTS positions (feed TEXT PRIMARY KEY, arrived REAL, position BLOB);
"""


class Entry(Struct, array_like=True):
    arrived: float
    records: list[Record]
    after_gap: bool = False  # the feed failed or missed input just before


class InputLog:
    """Where a method takes `saved`, that is each feed's last arrival in a checkpoint."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._checkpoints = deque[tuple[float, Mapping[str, float]]]()
        with self._explaining_errors():
            self._sql = sqlite3.connect(path, check_same_thread=False)
            self._sql.executescript(_SCHEMA)

    def recover(self, saved: Mapping[str, float]) -> dict[str, Any]:
        """Keeps only what the checkpoint lacks, and returns where those feeds had got to."""
        self._discard(saved)
        with self._explaining_errors():
            rows = self._sql.execute("SELECT feed, position FROM positions")
            return {feed: msgpack.decode(position) for feed, position in rows}

    def append(self, feed: Feed, entries: list[Entry]) -> None:
        rows = [(feed.name, e.arrived, zstd.compress(msgpack.encode(e), level=1)) for e in entries]
        with self._explaining_errors(), self._sql as sql:
            sql.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
            if any(entry.records for entry in entries):
                row = [feed.name, entries[-1].arrived, msgpack.encode(feed.position())]
                sql.execute("REPLACE INTO positions VALUES (?, ?, ?)", row)

    def entry_after(self, feed: str, moment: float) -> Entry | None:
        query = "SELECT entry FROM entries WHERE feed = ? AND arrived > ? ORDER BY arrived LIMIT 1"
        with self._explaining_errors():
            row = self._sql.execute(query, [feed, moment]).fetchone()
        return msgpack.decode(zstd.decompress(row[0]), type=Entry) if row else None

    def note_checkpoint(self, saved: Mapping[str, float]) -> None:
        now = time.monotonic()
        while self._checkpoints and self._checkpoints[0][0] < now - COMMITTED_AFTER:
            self._discard(self._checkpoints.popleft()[1])
        self._checkpoints.append((now, saved))

    def close(self) -> None:
        self._sql.close()

    def _discard(self, saved: Mapping[str, float]) -> None:
        with self._explaining_errors(), self._sql as sql:
            sql.executemany("DELETE FROM entries WHERE feed = ? AND arrived <= ?", saved.items())
            sql.executemany("DELETE FROM positions WHERE feed = ? AND arrived <= ?", saved.items())

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot save the state in {self._path.parent}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{self._path} is damaged ({error}): delete it, which loses only the input "
                "since the last save"
            ) from None


class LoggedFeed:
    """Gives what the log holds for a feed, and then what the feed gives, logging that."""

    gapless = False

    def __init__(self, feed: Feed, log: InputLog) -> None:
        self.name, self.missed = feed.name, False
        self._feed, self._log = feed, log
        self._recovered = log.entry_after(feed.name, -math.inf)
        self._after_gap, self._logged_until = False, -math.inf
        first = self._recovered
        self.clock = math.nextafter(first.arrived, -math.inf) if first else feed.clock

    @property
    def problem(self) -> str | None:
        return None if self._recovered else self._feed.problem

    def read(self) -> list[Batch]:
        if entry := self._recovered:
            self._recovered = self._log.entry_after(self.name, entry.arrived)
            self.clock, self.missed = entry.arrived, entry.after_gap
            return [Batch(entry.records, entry.arrived)]
        feed = self._feed
        batches = feed.read()
        self.clock, self.missed, feed.missed = feed.clock, feed.missed, False
        self._after_gap |= self.missed or feed.problem is not None
        is_due = self._logged_until + CLOCK_EVERY <= feed.clock < math.inf
        if not batches and is_due and feed.problem is None:
            batches = [Batch([], feed.clock)]
        if batches:
            self._append(batches)
        return batches

    def _append(self, batches: list[Batch]) -> None:
        entries = [
            Entry(arrived, records_of(record for batch in same for record in batch.records))
            for arrived, same in groupby(batches, attrgetter("arrived"))
        ]
        entries[0].after_gap, self._after_gap = self._after_gap, False
        self._log.append(self._feed, entries)
        self._logged_until = entries[-1].arrived

    def position(self) -> Any:
        return self._feed.position()

    def close(self) -> None:
        self._feed.close()
