"""A job table in PostgreSQL, MySQL or SQLite, as job events."""

import heapq
import itertools
import math
import pickle
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, get_args

from msgspec.structs import replace

from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import JobField
from stallwatch.schemas.policy import HOUR, MINUTE
from stallwatch.schemas.records import Form, JobEvent, Record, Sample, Series, Subject, System
from stallwatch.schemas.vocabulary import Queue
from stallwatch.sources.backfill import LONGEST_BACKFILL, SAMPLE_RECORDS, Estimate, Trial, starts
from stallwatch.sources.polled_feed import PolledFeed
from stallwatch.sources.poller import Poller, ReadRequest, estimate_backfill, read_once
from stallwatch.sources.sql.changes import Changes, key_of
from stallwatch.sources.sql.discovery import find_table
from stallwatch.sources.sql.registry import KindTable
from stallwatch.sources.sql.servers import Row, server_at
from stallwatch.sources.sql.table import JobTable

PAGE_EVENTS = 20_000
SAMPLE_ROWS = SAMPLE_RECORDS // 3  # a job is queued, starts and ends
SWEEP_SHARE, RAREST_SWEEP = 0.005, 10 * MINUTE
"""With numbered rows, searching the whole table may take this share of the time."""
POLL_SHARE, RAREST_POLL = 0.1, MINUTE
MOST_LOOKED_UP = 5000  # open rows; for more, a sweep is the cheaper way


class Sql(Poller):
    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request, interval=5)
        take = self.address.take
        self._name, self._overlap = take("table"), self.address.seconds("overlap", MINUTE)
        chosen = {field: take(field) for field in get_args(JobField) if self.address.given(field)}
        self._input = replace(
            self.input,
            job_columns=self.input.job_columns | chosen,
            timezone=take("timezone") or self.input.timezone,
        )
        registry = take("registry"), take("registry_column")
        self._server = server_at(self.address)
        self._kinds = KindTable(self._server, *registry, self.cluster) if registry[0] else None
        if self.cursor:
            self.start = self.cursor["swept"] - self._overlap
        elif request.live or request.since is not None:
            self.start = request.start()
        self._since = self.start
        self._queues: set[str] = set(self.cursor["queues"] if self.cursor else ())
        self._opened: tuple[JobTable, Changes] | None = None
        self._usual_interval, self._next_sweep = self.interval, -math.inf
        self._newest_swept: int | None = None
        self._overflows = False  # then only a sweep counts all that wait

    def check(self) -> None:
        with self._mistakes():
            self._open()[0].newest_id()
            if self._kinds:
                self._kinds.read(0)

    def poll(self) -> Iterator[list[Record]]:
        # Rows go to a file first, so that a slow reader keeps no transaction or lock waiting.
        with tempfile.SpooledTemporaryFile(16 * 2**20) as spool:
            with self._mistakes():
                table, changes = self._open()
                now, first = self._server.now(), self._next_sweep == -math.inf
                registries = self._kinds.read_if_due(now) if self._kinds else []
                since = -math.inf if self._since is None else self._since
                deleted = self._fetch(table, changes, spool, now, first)
            assert self._since is not None
            keep_from = self._since if self.request.live else math.inf
            rows = (changes.of(row, now, since, keep_from) for row in self._unspool(spool))
            page: list[Record] = []
            latest = -math.inf
            for event in _in_time_order(rows) if first else itertools.chain.from_iterable(rows):
                if event.subject.name not in self._queues:
                    self._queues.add(event.subject.name)
                    page += table.reader.describe(event.subject, event.ts)
                page.append(event)
                latest = event.ts
                if len(page) >= PAGE_EVENTS:
                    if first:
                        self._reached(min(event.ts, now))
                    yield self.counted(page, "job table")
                    page = []
        page += [changes.deleted(key, now) for key in deleted]
        changes.forget(self._since)
        unfollowed = changes.take_unfollowed()
        self._overflows = bool(unfollowed)
        self._queues.update(subject.name for subject in unfollowed)
        if first and -math.inf < latest < now:  # or the first page would tell only of the rest
            page += _counts(latest, unfollowed)
        swept = self._since + self._overlap
        self.cursor = {"swept": swept, "queues": sorted(self._queues), "open": changes.held()}
        yield (
            self.counted([*page, *registries], "job table")
            + self._statements(table, now)
            + _counts(now, unfollowed)
        )

    def estimates(self, trial: Trial) -> Iterator[Estimate]:
        with self._mistakes():
            table, changes = self._open()
            now = self._server.now()
            # Failed rows outlive the others, and by themselves would pass for days of failure.
            kept_for = now - (table.oldest_success() or now)
            times = starts(now, min(max(kept_for, HOUR), LONGEST_BACKFILL))
            counts = list(zip(times, table.queued_since(times), strict=True))
            since = next((start for start, jobs in counts if jobs >= SAMPLE_ROWS), times[-1])
            chunks = table.active(now, since, None, ordered=False)
            rows = list(itertools.islice(itertools.chain.from_iterable(chunks), SAMPLE_ROWS))
        began = time.monotonic()
        events: list[Record] = [e for row in rows for e in changes.of(row, now, since, math.inf)]
        # Fetching, spooling and sorting a row cost about as much as reading it.
        seconds = 2 * (time.monotonic() - began) + trial(events)
        return (Estimate(start, seconds * jobs / max(1, len(rows))) for start, jobs in counts)

    def close(self) -> None:
        self._server.close()

    def _open(self) -> tuple[JobTable, Changes]:
        if self._opened is None:
            name = self._name or find_table(self._server, self._input, self._note)
            table = JobTable(self._server, name, self._input, self._note)
            changes = Changes(table.reader, table.fields, self.decoder.tally, self.address.name)
            for job in self.cursor["open"] if self.cursor else ():
                changes.resume(*job)
            self._opened = table, changes
        return self._opened

    def _note(self, remark: str) -> None:
        self.decoder.tally.note(f"{self.address.name}: {remark}")

    def _fetch(
        self, table: JobTable, changes: Changes, spool: IO[bytes], now: float, first: bool
    ) -> list[Any]:
        """Spools the rows that may have changed, and returns the ids of those that are gone.

        A sweep searches the whole table. In between, the primary key finds new and open rows.
        """
        missing, began = dict.fromkeys(changes.open), time.monotonic()

        def save(chunks: Iterable[list[Row]]) -> None:
            for rows in chunks:
                self.busy_at = time.monotonic()
                pickle.dump(rows, spool)
                for row in rows if missing else ():
                    missing.pop(key_of(row), None)

        above = self._newest_swept
        if began >= self._next_sweep or len(missing) > MOST_LOOKED_UP or self._overflows:
            above = None
        newest = table.newest_id() if above is None else above
        save(table.active(now, self._since, above, ordered=first))
        cost = 0 if first else time.monotonic() - began
        save(table.with_ids(now, list(missing)))
        if above is None:
            self._since, self._newest_swept = now - self._overlap, newest
            self._next_sweep = began + min(cost / SWEEP_SHARE, RAREST_SWEEP)
        every_time = newest is None or len(changes.open) > MOST_LOOKED_UP
        self.interval = max(self._usual_interval, min(every_time * cost / POLL_SHARE, RAREST_POLL))
        return list(missing)

    def _reached(self, ts: float) -> None:
        """A long first read that is stopped goes on from here."""
        before = self.cursor or {"swept": ts, "open": []}
        self.cursor = before | {"swept": max(ts, before["swept"]), "queues": sorted(self._queues)}

    def _statements(self, table: JobTable, now: float) -> list[Record]:
        signal = Queue.HEARTBEAT if self.request.live else Queue.SNAPSHOT
        statements: list[Record] = []
        for name in sorted(self._queues):
            subject = Subject(System.JOBS, self.cluster, name)
            statements += table.reader.describe(subject, now)
            statements.append(Sample(now, Series(subject, signal, Form.LEVEL), 1.0))
        return statements

    @contextmanager
    def _mistakes(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, UserError) or not self._server.is_mistake(error):
                raise
            raise self.address.mistake(str(error).partition("\nLINE ")[0]) from None

    def _unspool(self, spool: IO[bytes]) -> Iterator[Row]:
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            self.busy_at = time.monotonic()
            yield from pickle.load(spool)


def _counts(ts: float, unfollowed: dict[Subject, int]) -> list[Record]:
    return [
        Sample(ts, Series(subject, Queue.UNFOLLOWED, Form.LEVEL), float(rows))
        for subject, rows in unfollowed.items()
    ]


def _in_time_order(rows: Iterable[list[JobEvent]]) -> Iterator[JobEvent]:
    """Rows come in the order of their first events, so only jobs under way are held back."""
    held: list[tuple[float, int, JobEvent]] = []
    serial = itertools.count()
    for events in rows:
        for event in events:
            heapq.heappush(held, (event.ts, next(serial), event))
        while events and held and held[0][0] <= events[0].ts:
            yield heapq.heappop(held)[2]
    yield from (event for _, _, event in sorted(held))


history, follow = partial(read_once, Sql), partial(PolledFeed, Sql)
estimates = partial(estimate_backfill, Sql)
