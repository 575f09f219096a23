"""From one look at a job table's rows to the next: the events that have happened in between."""

import math
from collections import Counter
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from stallwatch.formats.jobs.rows import ENDINGS, JobRows, held_in
from stallwatch.formats.limits import MALFORMED, why
from stallwatch.formats.tally import Tally
from stallwatch.schemas.input import JobField
from stallwatch.schemas.records import JobEvent, JobStep, Subject
from stallwatch.sources.sql.servers import Row

MOST_OPEN = 200_000
"""Past this many unfinished rows, a waiting one is only counted until it starts or room is made."""

_STATE_FIELDS: tuple[JobField, ...] = (
    "status",
    "started_at",
    "finished_at",
    "failed_at",
    "cancelled_at",
    "attempt",
    "error",
)
Mark = tuple[str, int, float | None]


class _Seen(NamedTuple):
    row: Row
    marks: tuple[Mark, ...]
    queued: float
    last: JobEvent


def key_of(row: Row) -> Any:
    """The id as plain data that the database will take back."""
    return row[0] if isinstance(row[0], int | str | bytes) else str(row[0])


class Changes:
    def __init__(self, reader: JobRows, names: list[str], tally: Tally, place: str) -> None:
        self._reader, self._names, self._tally, self._place = reader, names, tally, place
        self.open: dict[Any, _Seen] = {}
        self._ended: dict[Any, _Seen] = {}
        self._rejected: dict[Any, Row] = {}
        self._keeps_ended_rows = False
        stated = (reader.columns[field] for field in _STATE_FIELDS if field in reader.columns)
        self._state_of = itemgetter(*map(names.index, stated))
        self._waiting_state: object = ()  # that of the last row for which there was no room
        self._unfollowed = Counter[object]()  # by the queue's cell
        places = {field: names.index(name) for field, name in reader.columns.items()}
        self._queue_at, self._run_at = places.get("queue"), places.get("run_at")

    def resume(self, key: Any, queue: str, step: JobStep) -> None:
        """A job that was open at the last stop: it may have been deleted since."""
        cells = {self._names[0]: key, self._reader.columns.get("queue", ""): queue}
        self.open[key] = _Seen(
            (), (), math.inf, replace(self._reader.deleted(cells, 0), event=step)
        )

    def of(self, row: Row, now: float, since: float, remember_from: float) -> list[JobEvent]:
        """What is new in the row. One that ended before `since` is news only if we held it open."""
        key = key_of(row)
        before = self.open.get(key) or self._ended.get(key)
        if row == (before.row if before else self._rejected.get(key)):
            return []
        if (
            not before
            and len(self.open) >= MOST_OPEN
            and self._state_of(row) == self._waiting_state
        ):
            self._count_unfollowed(row, now)  # to read each of millions would take minutes
            return []
        if not (events := self._events(key, row, now if before else None)):
            return []
        seen = _Seen(row, tuple(map(_mark, events)), events[0].ts, events[-1])
        if before and self._is_another_job(before, seen):
            just_before = math.nextafter(seen.queued, -math.inf)
            events = [self.deleted(key, just_before), *events] if key in self.open else events
        elif before:
            events, seen = _news(before, seen, events, now)
        if seen.last.event in ENDINGS:
            self._keeps_ended_rows = True
            self.open.pop(key, None)
            if seen.last.ts >= remember_from:
                self._ended[key] = seen
            return events if before or seen.last.ts >= since else []
        if not before and seen.last.event == "queued" and len(self.open) >= MOST_OPEN:
            self._waiting_state = self._state_of(row)
            self._count_unfollowed(row, now)
            return []
        if remember_from < math.inf:
            self._ended.pop(key, None)
            self.open[key] = seen
        return events

    def _count_unfollowed(self, row: Row, now: float) -> None:
        queue = None if self._queue_at is None else row[self._queue_at]
        try:
            if self._run_at is None or self._reader.is_due(row[self._run_at], now):
                self._unfollowed[queue] += 1
        except MALFORMED:
            return  # it is rejected when there is room to read it

    def take_unfollowed(self) -> Counter[Subject]:
        """The rows that were due and found no room, since this was last asked."""
        counts = Counter[Subject]()
        for queue, rows in self._unfollowed.items():
            with suppress(*MALFORMED):
                counts[self._reader.subject(held_in(queue))] += rows
        self._unfollowed.clear()
        return +counts

    def _events(self, key: Any, row: Row, seen: float | None) -> list[JobEvent]:
        try:
            return self._reader.events(dict(zip(self._names, row, strict=True)), seen)
        except MALFORMED as error:
            if len(self._rejected) < MOST_OPEN and self._rejected.get(key) != row:
                self._rejected[key] = row
                self._tally.reject(f"{self._place}, id {key!r}", why(error))
            return []

    def _is_another_job(self, before: _Seen, seen: _Seen) -> bool:
        """SQLite gives the id of a deleted row to the next. A retry may renew `queued_at` too."""
        if seen.queued <= before.queued:
            return False
        retried = seen.last.event == "failed" or seen.last.attempt > max(1, before.last.attempt)
        return before.last.event in ENDINGS or not (retried or self._keeps_ended_rows)

    def deleted(self, key: Any, now: float) -> JobEvent:
        """Done, unless it never started and this table keeps the rows of jobs that are done."""
        last = self.open.pop(key).last
        purged = self._keeps_ended_rows and last.event in ("queued", "failed")
        event = replace(last, ts=max(now, last.ts), error="", run_at=None)
        event.event = "cancelled" if purged else "succeeded"
        return event

    def held(self) -> list[list[Any]]:
        """The arguments of `resume` for each open job."""
        return [[key, s.last.subject.name, s.last.event] for key, s in self.open.items()]

    def forget(self, before: float) -> None:
        self._ended = {key: seen for key, seen in self._ended.items() if seen.last.ts >= before}


def _mark(event: JobEvent) -> Mark:
    """What makes an event a new one. An ending's time may be that of any later edit to the row."""
    return event.event, event.attempt, event.ts if event.event == "started" else event.run_at


def _news(
    before: _Seen, seen: _Seen, events: list[JobEvent], now: float
) -> tuple[list[JobEvent], _Seen]:
    was, last = before.last, seen.last
    events = [event for event in events if _mark(event) not in before.marks]
    if seen.marks[-1:] == before.marks[-1:]:
        return events, seen._replace(last=was)
    still_waits = not before.row and was.event == "queued"
    if last.ts < was.ts or (last.event == "queued" and not still_waits):
        # A row that was unlocked, requeued or put off shows only its first times.
        handed_back = last.event == "queued" and was.event in ("started", "failed")
        last = replace(last, ts=now, attempt=max(1, was.attempt) if handed_back else last.attempt)
        events = [*(event for event in events if event.event != last.event), last]
    return events, seen._replace(last=last)
