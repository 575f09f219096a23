"""Runs a poller on a thread, as a live feed."""

import contextlib
import math
import queue
import random
import threading
import time
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from stallwatch.formats.decoder import Decoder
from stallwatch.io.urls import Address
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Batch, Element
from stallwatch.schemas.settings import Settings
from stallwatch.sources.poller import READ_TIMEOUT, Poller, ReadRequest

MOST_PAGES = 4
"""The poller waits while this many pages are unread."""
FIRST_RETRY, LONGEST_RETRY = 1.0, 30.0
PATIENCE = 45.0
"""How long a source that fails while reading its past may keep the other sources waiting."""


class _Page(NamedTuple):
    records: list[Element]
    cursor: Any


class PolledFeed:
    """The past arrives at its own time. From then on, the clock is the wall's."""

    def __init__(
        self,
        kind: Callable[[ReadRequest], Poller],
        url: str,
        settings: Settings,
        decoder: Decoder,
        since: float | None,
        position: Any | None,
    ) -> None:
        address = Address(url)
        self._cursor = position["cursor"] if position else None
        request = ReadRequest(address, settings, decoder.tally, since, True, self._cursor)
        self._poller: Poller = kind(request)
        self._tick = settings.time.tick
        pauses = (table.values.get("pause", math.inf) for table in settings.subjects)
        self._shortest_pause: float = min([settings.defaults.pause, *pauses])
        self._took = math.inf  # the last poll
        self._pages: queue.Queue[_Page | None] = queue.Queue(MOST_PAGES)  # None ends the past
        self._closed = threading.Event()
        self._failing_since = self._asking_since = math.inf
        self._live, self._read_at = self._poller.start is None, math.inf
        self.name = address.name
        self.problem: str | None = position.get("problem") if position else None  # until it answers
        self.gapless = self._poller.gapless
        self.missed = bool(position) and not self.gapless
        start = time.time() if self._poller.start is None else self._poller.start
        self.clock: float = position["clock"] if position else math.nextafter(start, -math.inf)
        try:
            self._poller.check()
        except Exception as error:
            self._fail(error)
            # A source that worked before must not keep the others from being watched.
            if isinstance(error, UserError) and position is None:
                raise address.mistake(address.explain(error)) from None
        self._thread = threading.Thread(target=self._run, name=self.name, daemon=True)
        self._thread.start()

    def read(self) -> list[Batch]:
        waited = time.monotonic() - max(self._asking_since, self._poller.busy_at)
        if self.problem is None and waited > self._longest_wait():
            # A server that hangs is out of reach too, whatever its driver makes of that.
            self.problem, self._failing_since = "it does not answer", time.monotonic()
        if self._live:
            # Left unread while other sources caught up, the poller had to wait.
            self.missed |= self._pages.full() and time.time() - self.clock > READ_TIMEOUT
            # The whole process was suspended. What has come since arrives only now, after a gap.
            unread, self._read_at = time.time() - self._read_at, time.time()
            longest = max(self._shortest_pause, 2 * self._poller.interval)
            self.missed |= unread > longest
            return self._read_live()
        if self._pages.empty():
            self._live = time.monotonic() - self._failing_since > PATIENCE
            return []
        page = self._pages.get()
        if page is None:
            self._live = True
            return self._read_live()
        self._cursor = page.cursor
        return self._at_own_times(page.records)

    def position(self) -> Any:
        return {"clock": self.clock, "cursor": self._cursor, "problem": self.problem}

    def close(self) -> None:
        self._closed.set()
        self._thread.join(timeout=1)  # a server that hangs must not hold up a shutdown

    def _longest_wait(self) -> float:
        """Short enough that a hang is known before the subjects would be taken for silent."""
        return min(
            READ_TIMEOUT, max(self._shortest_pause, 2 * self._poller.interval, 2 * self._took)
        )

    def _read_live(self) -> list[Batch]:
        arrived, batches = self._advance(time.time()), []
        for _ in range(self._pages.qsize()):
            if (page := self._pages.get()) is not None:
                self._cursor = page.cursor
                batches += [Batch(page.records, arrived)] if page.records else []
        return batches

    def _at_own_times(self, records: list[Element]) -> list[Batch]:
        now, delay, batches = time.time(), self._poller.delay, []
        for _, tick in groupby(records, lambda record: math.ceil(record.ts / self._tick)):
            together = list(tick)
            batches.append(Batch(together, self._advance(min(together[-1].ts + delay, now))))
        return batches

    def _advance(self, to: float) -> float:
        self.clock = max(to, math.nextafter(self.clock, math.inf))
        return self.clock

    def _run(self) -> None:
        retry, caught_up = FIRST_RETRY, False
        while not self._closed.is_set():
            began = time.monotonic()
            try:
                self._poll()
            except Exception as error:
                self._fail(error)
                self._closed.wait(retry * random.uniform(0.75, 1))
                retry = min(retry * 2, LONGEST_RETRY)
                continue
            before, self._took = self._took, time.monotonic() - began
            if not caught_up and self._poller.interval < self._took < before / 2:
                continue  # what came in the meantime is past too, or it would look like silence
            if not caught_up:
                self._enqueue(None)
            retry, caught_up = FIRST_RETRY, True
            # Never back to back: a server that answers slowly is the one to go easy on.
            interval = self._poller.interval
            self._closed.wait(max(began + interval - time.monotonic(), interval / 2))
        self._poller.close()

    def _poll(self) -> None:
        self._asking_since = time.monotonic()
        for records in self._poller.poll():
            self._failing_since = self._asking_since = math.inf
            self.problem = self._poller.incomplete
            self._enqueue(_Page(sorted(records, key=attrgetter("ts")), self._poller.cursor))
            if self._closed.is_set():
                return
            self._asking_since = time.monotonic()
        self._asking_since = math.inf

    def _enqueue(self, page: _Page | None) -> None:
        while not self._closed.is_set():
            with contextlib.suppress(queue.Full):
                return self._pages.put(page, timeout=0.2)
        return None

    def _fail(self, error: Exception) -> None:
        self.problem = self._poller.address.explain(error)
        self._failing_since = min(self._failing_since, time.monotonic())
        with contextlib.suppress(Exception):
            self._poller.close()
