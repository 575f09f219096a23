"""Each incident's latest message, and what each destination has yet to receive.

A message is written here before it is sent, so that what was published outlasts a crash.
"""

import math
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct, json

from stallwatch.destinations.wire import from_json
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident

RESOLVED_KEPT = 20_000  # counted in later messages: far more than a crash can repeat

# `owed` holds the pending messages, and `told` each receiver's `Notified`.
_TABLES = """
CREATE TABLE IF NOT EXISTS latest (
    n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, resolved INTEGER, message BLOB);
CREATE TABLE IF NOT EXISTS owed (
    destination TEXT, n INTEGER, message BLOB, PRIMARY KEY (destination, n));
CREATE TABLE IF NOT EXISTS told (
    destination TEXT, id TEXT, seq INTEGER, shown BLOB, PRIMARY KEY (destination, id));
CREATE INDEX IF NOT EXISTS unresolved ON latest (n, id) WHERE NOT resolved;
"""


class Notified(Struct):
    """What one receiver knows of an incident that it has not yet seen resolved."""

    seq: int  # of the last message that was dealt with, or -1
    shown: list[Incident]  # the last that it took, and any later ones that may have reached it


def check_journal(path: Path) -> None:
    """SQLite would take a missing or empty file for a new one, and pending pages would be lost."""
    remedy = "restore it, or give --state another directory to start afresh"
    if not path.exists() or not path.stat().st_size:
        raise UserError(f"{path} is {'empty' if path.exists() else 'missing'}: {remedy}")
    try:
        with closing(sqlite3.connect(path)) as database:
            database.execute("SELECT 1 FROM latest, owed, told LIMIT 1")
            if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
    except sqlite3.Error as error:
        raise UserError(f"{path} is damaged ({error}): {remedy}") from None


class Journal:
    def __init__(self, path: Path | None, destinations: Sequence[str] = ()) -> None:
        self._path, self.destinations = path, destinations
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(path or ":memory:", check_same_thread=False)
            self._database.executescript(_TABLES)
        except sqlite3.Error as error:
            raise UserError(f"{path}: {error}") from None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise UserError(f"{self._path}: {error}") from None

    def append(self, messages: Iterable[Incident], is_pending: bool = True) -> list[Incident]:
        """Enters those that it lacks, as pending for all destinations or none, and returns them."""
        entered = []
        with self._transaction() as sql:
            for message in messages:
                last = self._last(sql, message.id)
                if last is None or last.seq < message.seq:
                    self._enter(sql, message, self.destinations if is_pending else ())
                    entered.append(message)
        return entered

    def _last(self, sql: sqlite3.Connection, incident: str) -> Incident | None:
        row = sql.execute("SELECT message FROM latest WHERE id = ?", [incident]).fetchone()
        return from_json(row[0]) if row else None

    def _enter(self, sql: sqlite3.Connection, message: Incident, to: Sequence[str]) -> None:
        body = json.encode(message)
        row = (message.id, message.status == "resolved", body)
        n = sql.execute("REPLACE INTO latest VALUES (NULL, ?, ?, ?)", row).lastrowid or 0
        sql.executemany("INSERT INTO owed VALUES (?, ?, ?)", [(d, n, body) for d in to])
        sql.execute("DELETE FROM latest WHERE n = ? AND resolved", [n - RESOLVED_KEPT])

    def pending(
        self, destination: str, most: int, through: float = math.inf
    ) -> tuple[list[Incident], int]:
        """The oldest messages that it lacks, and the position of the last, for `delivered`."""
        query = "SELECT n, message FROM owed WHERE destination = ? AND n <= ? ORDER BY n LIMIT ?"
        with self._transaction() as sql:
            rows = sql.execute(query, [destination, through, most]).fetchall()
        return [from_json(body) for _, body in rows], rows[-1][0] if rows else 0

    def delivered(self, destination: str, through: int) -> None:
        with self._transaction() as sql:
            sql.execute("DELETE FROM owed WHERE destination = ? AND n <= ?", [destination, through])

    def backlog(self) -> dict[str, int]:
        """The number of pending messages, for each destination that has any."""
        with self._transaction() as sql:
            return dict(sql.execute("SELECT destination, count(*) FROM owed GROUP BY destination"))

    def incidents(self) -> list[Incident]:
        with self._transaction() as sql:
            rows = sql.execute("SELECT message FROM latest ORDER BY n")
            return [from_json(body) for (body,) in rows]

    def still_open(self) -> list[Incident]:
        with self._transaction() as sql:
            rows = sql.execute("SELECT message FROM latest WHERE NOT resolved ORDER BY n")
            return [from_json(body) for (body,) in rows]

    def resolved(self, most: int) -> list[Incident]:
        """The newest first."""
        query = "SELECT message FROM latest WHERE resolved ORDER BY n DESC LIMIT ?"
        with self._transaction() as sql:
            return [from_json(body) for (body,) in sql.execute(query, [most])]

    def position(self) -> int:
        """That of the newest message."""
        with self._transaction() as sql:
            return int(sql.execute("SELECT ifnull(max(n), 0) FROM latest").fetchone()[0])

    def latest(self, incident: str) -> tuple[int, Incident] | None:
        with self._transaction() as sql:
            row = sql.execute("SELECT n, message FROM latest WHERE id = ?", [incident]).fetchone()
        return (row[0], from_json(row[1])) if row else None

    def current(self, destination: str) -> list[Incident] | None:
        """The latest of each incident that is open, here or there. None while any is pending."""
        query = """SELECT message FROM latest
            WHERE NOT resolved OR id IN (SELECT id FROM told WHERE destination = ?) ORDER BY n"""
        with self._transaction() as sql:
            if sql.execute("SELECT 1 FROM owed WHERE destination = ?", [destination]).fetchone():
                return None
            return [from_json(body) for (body,) in sql.execute(query, [destination])]

    def notified(self, destination: str, incident: str | None = None) -> dict[str, Notified]:
        query = "SELECT id, seq, shown FROM told WHERE destination = ?"
        with self._transaction() as sql:
            if incident is None:
                rows = sql.execute(query, [destination]).fetchall()
            else:
                rows = sql.execute(f"{query} AND id = ?", [destination, incident]).fetchall()
        return {
            key: Notified(seq, [*map(from_json, shown.splitlines())]) for key, seq, shown in rows
        }

    def note(self, destination: str, incident: str, notified: Notified | None) -> None:
        key = (destination, incident)
        with self._transaction() as sql:
            if notified is None:
                sql.execute("DELETE FROM told WHERE destination = ? AND id = ?", key)
            else:
                shown = b"\n".join(map(json.encode, notified.shown))
                sql.execute("REPLACE INTO told VALUES (?, ?, ?, ?)", [*key, notified.seq, shown])
