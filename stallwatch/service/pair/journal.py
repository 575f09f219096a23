"""A journal that a partner keeps a copy of. Per incident, the highest seq wins."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import json

from stallwatch.destinations.journal import Journal, Notified
from stallwatch.destinations.reconciler import Draft
from stallwatch.destinations.wire import from_json
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.records import Subject
from stallwatch.service.pair.gossip import Entry

# What a partner that has just started is sent, besides all that is open or pending. It asks for
# any older incident that it holds open, by sending it.
RECENT = 2_000

_ID = "json_extract(CAST(message AS TEXT), '$.id')"
_TABLES = f"""
CREATE INDEX IF NOT EXISTS owed_by_id ON owed ({_ID});
CREATE TABLE IF NOT EXISTS unacknowledged (id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS drafts (subject BLOB PRIMARY KEY, drafts BLOB);
CREATE TABLE IF NOT EXISTS lane (lane INTEGER);
INSERT INTO lane SELECT 0 WHERE NOT EXISTS (SELECT 1 FROM lane);
"""


class SharedJournal(Journal):
    def __init__(self, path: Path | None, destinations: Sequence[str]) -> None:
        super().__init__(path, destinations)
        self.on_change: Callable[[], None] = lambda: None
        self._serial = 0
        self._changed: dict[str, int] = {}  # by id, the serial of the first gossip that has it
        with self._transaction() as sql:
            sql.executescript(_TABLES)
            self.lane: int = sql.execute("SELECT lane FROM lane").fetchone()[0]
            # The incidents of which we published something that the partner may lack.
            self._unacknowledged = {key for (key,) in sql.execute("SELECT id FROM unacknowledged")}

    def append(self, messages: Iterable[Incident], is_pending: bool = True) -> list[Incident]:
        messages = list(messages)
        ids = [each.id for each in messages]
        with self._transaction() as sql:
            sql.executemany("REPLACE INTO unacknowledged VALUES (?)", zip(ids))
            self._unacknowledged.update(ids)
        entered = super().append(messages, is_pending)
        self._change(ids)
        return entered

    def delivered(self, destination: str, through: int) -> None:
        query = f"SELECT {_ID} FROM owed WHERE destination = ? AND n <= ?"
        with self._transaction() as sql:
            ids = [key for (key,) in sql.execute(query, [destination, through])]
        super().delivered(destination, through)
        self._change(ids)

    def note(self, destination: str, incident: str, notified: Notified | None) -> None:
        super().note(destination, incident, notified)
        self._change([incident])

    def _change(self, ids: Iterable[str]) -> None:
        with self._lock:
            self._changed |= dict.fromkeys(ids, self._serial + 1)
        self.on_change()

    def share_all(self) -> None:
        query = f"""SELECT id FROM latest WHERE NOT resolved OR n > ?
            UNION SELECT {_ID} FROM owed UNION SELECT id FROM told
            UNION SELECT id FROM unacknowledged"""
        since = self.position() - RECENT
        with self._transaction() as sql:
            ids = [key for (key,) in sql.execute(query, [since])]
        self._change(ids)

    def next_serial(self) -> int:
        with self._lock:
            self._serial += 1
            return self._serial

    def changes(self, keys: Mapping[str, str]) -> list[Entry]:
        """`keys` holds that of each destination, by its name."""
        with self._transaction() as sql:
            return [entry for each in self._changed if (entry := _entry(sql, each, keys))]

    def acknowledge(self, serial: int) -> None:
        with self._transaction() as sql:
            taken = {each for each, first in self._changed.items() if first <= serial}
            self._changed = {k: first for k, first in self._changed.items() if k not in taken}
            sql.executemany(
                "DELETE FROM unacknowledged WHERE id = ?", zip(taken & self._unacknowledged)
            )
            self._unacknowledged -= taken

    def merge(
        self, entries: list[Entry], shared: Mapping[str, str], local: Sequence[str]
    ) -> tuple[list[Incident], list[Incident]]:
        """Returns the messages that it lacked, and the resolves that may have been undone.

        `shared` holds the keys of the destinations that both have, by name. `local` names those
        of the rest that are to get the new messages.
        """
        entered, undone = [], []
        with self._transaction() as sql:
            for entry in entries:
                theirs = from_json(entry.latest)
                ours = self._last(sql, theirs.id)
                known = ours.seq if ours else -1
                # We said that it is open without knowing of this. Which of the two came last?
                is_undone = (
                    ours is not None
                    and (ours.status != "resolved" and theirs.status == "resolved")
                    and (known < theirs.seq and ours.id in self._unacknowledged)
                )
                undone += [theirs] * is_undone
                pending = {key: [*map(from_json, each)] for key, each in entry.pending.items()}
                seqs = {name: {m.seq for m in pending.get(key, ())} for name, key in shared.items()}
                messages = {m.seq: m for each in (*pending.values(), [theirs]) for m in each}
                is_history = ours is None and theirs.status == "resolved" and not pending
                for seq in sorted(seq for seq in messages if seq > known):
                    to = [] if is_history else [*local, *(d for d in seqs if seq in seqs[d])]
                    self._enter(sql, messages[seq], to)
                    entered.append(messages[seq])
                is_behind = theirs.seq < known
                for name, key in shared.items():
                    left = _drop_delivered(sql, name, theirs, seqs[name])
                    is_behind |= not seqs[name] <= left
                    latest = ours if ours and known > theirs.seq else theirs
                    is_over = latest.status == "resolved" and not left and not is_undone
                    _merge_notified(sql, name, theirs, entry.notified.get(key), is_over, known)
                if is_behind:
                    self._changed[theirs.id] = self._serial + 1
        return entered, undone

    def is_pending(self, incident: str, destinations: Collection[str]) -> bool:
        with self._transaction() as sql:
            rows = sql.execute(f"SELECT destination FROM owed WHERE {_ID} = ?", [incident])
            return any(name in destinations for (name,) in rows)

    def change_lane(self) -> None:
        with self._transaction() as sql:
            self.lane = 1 - self.lane
            sql.execute("UPDATE lane SET lane = ?", [self.lane])

    def drafts(self) -> dict[Subject, list[Draft]]:
        with self._transaction() as sql:
            rows = sql.execute("SELECT drafts FROM drafts").fetchall()
        queues = (json.decode(body, type=list[Draft]) for (body,) in rows)
        return {queue[0].message.subject: queue for queue in queues}

    def save_drafts(self, changed: Mapping[Subject, list[Draft]]) -> None:
        with self._transaction() as sql:
            for subject, queue in changed.items():
                key = json.encode(subject)
                if queue:
                    sql.execute("REPLACE INTO drafts VALUES (?, ?)", [key, json.encode(queue)])
                else:
                    sql.execute("DELETE FROM drafts WHERE subject = ?", [key])


def _entry(sql: sqlite3.Connection, incident: str, keys: Mapping[str, str]) -> Entry | None:
    if not (row := sql.execute("SELECT message FROM latest WHERE id = ?", [incident]).fetchone()):
        return None
    entry = Entry(row[0], {}, {})
    query = f"SELECT destination, message FROM owed WHERE {_ID} = ?"
    for name, body in sql.execute(query, [incident]):
        if name in keys:
            entry.pending.setdefault(keys[name], []).append(body)
    for name, key in keys.items():
        query = "SELECT seq, shown FROM told WHERE destination = ? AND id = ?"
        if notified := sql.execute(query, [name, incident]).fetchone():
            entry.notified[key] = notified
    return entry


def _drop_delivered(
    sql: sqlite3.Connection, destination: str, theirs: Incident, pending: set[int]
) -> set[int]:
    """What the partner has, and no longer holds pending, it has delivered. Returns what is left."""
    left = set()
    query = f"SELECT n, message FROM owed INDEXED BY owed_by_id WHERE {_ID} = ? AND destination = ?"
    for n, body in sql.execute(query, [theirs.id, destination]).fetchall():
        if (seq := from_json(body).seq) <= theirs.seq and seq not in pending:
            sql.execute("DELETE FROM owed WHERE destination = ? AND n = ?", [destination, n])
        else:
            left.add(seq)
    return left


def _merge_notified(
    sql: sqlite3.Connection,
    destination: str,
    theirs: Incident,
    notified: tuple[int, bytes] | None,
    is_over: bool,
    known: int,
) -> None:
    key = (destination, theirs.id)
    if is_over:
        if notified is None and theirs.seq >= known:  # it has delivered the resolve
            sql.execute("DELETE FROM told WHERE destination = ? AND id = ?", key)
    elif notified:
        query = """INSERT INTO told VALUES (?, ?, ?, ?) ON CONFLICT (destination, id) DO UPDATE
            SET seq = excluded.seq, shown = excluded.shown WHERE excluded.seq > seq"""
        sql.execute(query, [*key, *notified])
