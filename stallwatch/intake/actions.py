"""The log of what people have done, from which each action enters the dataflow's input."""

import math
import sqlite3
import threading
from collections.abc import Iterable
from pathlib import Path

from msgspec import msgpack

from stallwatch.schemas.errors import UserError
from stallwatch.schemas.micro_batch import Ticks
from stallwatch.schemas.policy import DAY
from stallwatch.schemas.records import Action, ActionKind, Element, Peak

KEPT = 90 * DAY  # after its end. What is taught is kept until it is undone.
PEAKS_KEPT = 20_000  # incidents, as in the journal
_SCHEMA = """
CREATE TABLE IF NOT EXISTS actions (id TEXT PRIMARY KEY, action BLOB, arrived REAL);
CREATE TABLE IF NOT EXISTS peaks (incident TEXT PRIMARY KEY, peaks BLOB);
"""


class ActionLog:
    """An action is on disk before anyone is told that it was taken. Any thread may call."""

    def __init__(self, path: Path | None, now: float) -> None:
        self._path, self._lock = path, threading.Lock()
        self._actions: dict[str, Action] = {}
        self._arrived: dict[str, float] = {}  # the tick in which each entered the dataflow
        self._waiting: list[Action] = []
        try:
            self._sql = sqlite3.connect(path or ":memory:", check_same_thread=False)
            self._sql.executescript(_SCHEMA)
            rows = self._sql.execute("SELECT action, arrived FROM actions ORDER BY rowid")
            for body, arrived in rows:
                action = msgpack.decode(body, type=Action)
                self._actions[action.id] = action
                self._arrived |= {} if arrived is None else {action.id: arrived}
        except sqlite3.Error as error:
            raise UserError(f"{path} is damaged ({error}): restore it, or delete it") from None
        self._forget(now)

    def _forget(self, now: float) -> None:
        kept = {each.id for each in self.standing("normal")}
        kept |= {k for k, each in self._actions.items() if max(each.ts, each.end) > now - KEPT}
        kept |= {k for k, each in self._actions.items() if each.undoes in kept}
        self._write("DELETE FROM actions WHERE id = ?", [(k,) for k in self._actions.keys() - kept])
        self._actions = {k: each for k, each in self._actions.items() if k in kept}

    def _write(self, statement: str, rows: list[tuple[object, ...]]) -> None:
        try:
            with self._sql:
                self._sql.executemany(statement, rows)
        except sqlite3.Error as error:
            raise UserError(f"cannot save to {self._path}: {error}") from None

    def add(self, actions: Iterable[Action]) -> None:
        """Takes those that it lacks."""
        with self._lock:
            if new := [each for each in actions if each.id not in self._actions]:
                rows: list[tuple[object, ...]] = [(each.id, msgpack.encode(each)) for each in new]
                self._write("INSERT INTO actions VALUES (?, ?, NULL)", rows)
                self._actions |= {each.id: each for each in new}
                self._waiting += new

    def __len__(self) -> int:
        return len(self._actions)

    def after(self, count: int) -> list[Action]:
        """All but the first so many, in the order in which they came."""
        with self._lock:
            return list(self._actions.values())[count:] if count < len(self._actions) else []

    def standing(self, *kinds: ActionKind) -> list[Action]:
        """Those that were not undone."""
        actions = self.after(0)
        undone = {each.undoes for each in actions}
        return [each for each in actions if each.kind in kinds and each.id not in undone]

    def arrival(self, action: Action) -> float:
        return self._arrived.get(action.id, math.inf)

    def resume(self, clock: float) -> None:
        """A checkpoint at this clock lacks those that came later, and those of no tick yet."""
        with self._lock:
            self._waiting = [each for each in self._actions.values() if self.arrival(each) > clock]

    def join(self, ticks: Ticks[Element], clock: float) -> Ticks[Element]:
        """Adds what waits to the ticks that this clock has just closed."""
        if not self._waiting:
            return ticks
        with self._lock:
            by_tick, waiting = dict(ticks), list[Action]()
            for action in self._waiting:
                # After a restart, the dataflow must first come again to the incident that is meant.
                earliest = self._arrived.get(action.id, action.end if action.incident else clock)
                if earliest > clock or any(each.id == action.undoes for each in waiting):
                    waiting.append(action)
                    continue
                if action.id not in self._arrived:
                    self._write("UPDATE actions SET arrived = ? WHERE id = ?", [(clock, action.id)])
                tick = self._arrived.setdefault(action.id, clock)
                by_tick[tick] = [*by_tick.get(tick, ()), action]
            self._waiting = waiting
        return sorted(by_tick.items())

    def keep_peaks(self, incident: str, peaks: tuple[Peak, ...]) -> None:
        """So that an incident can be taught after it has resolved."""
        with self._lock:
            self._write("REPLACE INTO peaks VALUES (?, ?)", [(incident, msgpack.encode(peaks))])
            oldest = "DELETE FROM peaks WHERE rowid <= last_insert_rowid() - ?"
            self._write(oldest, [(PEAKS_KEPT,)])

    def peaks(self, incident: str) -> tuple[Peak, ...]:
        with self._lock:
            query = "SELECT peaks FROM peaks WHERE incident = ?"
            row = self._sql.execute(query, [incident]).fetchone()
        return msgpack.decode(row[0], type=tuple[Peak, ...]) if row else ()
