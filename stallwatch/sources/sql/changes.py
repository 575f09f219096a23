"""The rows of a live job table that are followed from one poll to the next."""

import math
from collections import Counter
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

from stallwatch.formats.jobs.library import Field
from stallwatch.formats.jobs.progress import Progress, deletion, news, progress_of
from stallwatch.formats.jobs.rows import JobRows, held_in
from stallwatch.formats.jobs.states import ENDINGS
from stallwatch.formats.limits import MALFORMED, why
from stallwatch.formats.tally import Tally
from stallwatch.schemas.records import JobEvent, JobStep, Subject
from stallwatch.sources.sql.servers import Row

MOST_OPEN = 200_000
"""Past this many unfinished rows, a waiting one is only counted until it starts or room is made."""

_STATE_FIELDS: tuple[Field, ...] = (
    "status",
    "started_at",
    "finished_at",
    "failed_at",
    "cancelled_at",
    "attempt",
    "error",
    "held",
    "locked",
)


class _Seen(NamedTuple):
    row: Row
    queued: float
    progress: Progress

    @property
    def last(self) -> JobEvent:
        return self.progress.last


def key_of(row: Row) -> Any:
    """The id as plain data that the database will take back."""
    return row[0] if isinstance(row[0], int | str | bytes) else str(row[0])


class Changes:
    def __init__(self, reader: JobRows, fields: list[Field], tally: Tally, place: str) -> None:
        self._reader, self._fields, self._tally, self._place = reader, fields, tally, place
        self.open: dict[Any, _Seen] = {}
        self._ended: dict[Any, _Seen] = {}
        self._rejected: dict[Any, Row] = {}
        self._keeps_finished = bool(reader.library and reader.library.keeps_finished)
        places = {field: place for place, field in enumerate(fields)}
        self._state_of = itemgetter(*(places[field] for field in _STATE_FIELDS if field in places))
        self._waiting_state: object = ()  # that of the last row for which there was no room
        self._unfollowed = Counter[object]()  # by the queue's cell
        self._queue_at, self._run_at = places.get("queue"), places.get("run_at")

    def resume(self, key: Any, queue: str, step: JobStep) -> None:
        """A job that was open at the last stop: it may have been deleted since."""
        last = self._reader.bare({"id": key, "queue": queue}, step, 0)
        self.open[key] = _Seen((), math.inf, Progress((), last))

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
        if not (events := self._events(key, row, now, is_news=before is not None)):
            return []
        seen = _Seen(row, events[0].ts, progress_of(events))
        if before and self._is_another_job(before, seen):
            just_before = math.nextafter(seen.queued, -math.inf)
            events = [self.deleted(key, just_before), *events] if key in self.open else events
        elif before:
            events, progress = news(before.progress, events, now)
            seen = seen._replace(progress=progress)
        if seen.last.event in ENDINGS:
            self._keeps_finished |= seen.last.event == "succeeded"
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

    def _events(self, key: Any, row: Row, now: float, is_news: bool) -> list[JobEvent]:
        held = zip(self._fields, map(held_in, row), strict=True)
        cells = {field: cell for field, cell in held if cell is not None}
        try:
            return self._reader.events(cells, now, is_news)
        except MALFORMED as error:
            if len(self._rejected) < MOST_OPEN and self._rejected.get(key) != row:
                self._rejected[key] = row
                self._tally.reject(f"{self._place}, id {key!r}", why(error))
            return []

    def _is_another_job(self, before: _Seen, seen: _Seen) -> bool:
        """SQLite gives the id of a deleted row to the next. A retry may renew `queued_at` too."""
        if seen.queued <= before.queued or self._reader.library:
            return False
        retried = seen.last.event == "failed" or seen.last.attempt > max(1, before.last.attempt)
        return before.last.event in ENDINGS or not (retried or self._keeps_finished)

    def deleted(self, key: Any, now: float) -> JobEvent:
        return deletion(self.open.pop(key).last, now, self._keeps_finished)

    def held(self) -> list[list[Any]]:
        """The arguments of `resume` for each open job."""
        return [[key, s.last.subject.name, s.last.event] for key, s in self.open.items()]

    def forget(self, before: float) -> None:
        self._ended = {key: seen for key, seen in self._ended.items() if seen.last.ts >= before}
