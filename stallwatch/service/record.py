"""`stallwatch record`."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing

from stallwatch.destinations.opening import refuse_loops
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.intake.feeds import Feeds
from stallwatch.io.signals import stop_on_signals
from stallwatch.io.urls import public_name
from stallwatch.replay.progress import Progress
from stallwatch.replay.totals import reading_words, report_problems
from stallwatch.schemas.phrases import count, listing
from stallwatch.schemas.records import Batch
from stallwatch.schemas.settings import Settings
from stallwatch.service.record_stores import Store, open_store
from stallwatch.service.sources import LiveSources, is_live
from stallwatch.sources.finite import read_all

log = logging.getLogger(__name__)

FLUSH_SECONDS = 1.0  # the most that a crash loses
IDLE_SECONDS = 0.05


def record(
    settings: Settings,
    target: str,
    since: float | None,
    length: float | None,
    once: bool,
    force: bool,
) -> None:
    refuse_loops(settings.sources, [target])
    with closing(open_store(target, settings, force)) as store:
        saving = Saving(store)
        if any(map(is_live, settings.sources)) and not once:
            with stop_on_signals(saving):
                tally = saving.follow(settings, since, length or math.inf)
        else:
            tally = saving.copy(settings, since)
        store.flush()
    saved = count(saving.records, "record")
    log.info("Read %s, and saved %s to %s.", reading_words(tally), saved, public_name(target))


class Saving:
    """Keeps names that are not understood too: a later release, or a setting, may know them."""

    def __init__(self, store: Store) -> None:
        self.records = 0
        self.stopping = False
        self._store, self._progress = store, Progress()
        self._flush_due = 0.0

    def copy(self, settings: Settings, since: float | None) -> Tally:
        def take(batches: Iterator[Batch], _: bool) -> int:
            before = self.records
            for batch in batches:
                self._add(batch)
                self._flush_if_due()
            return self.records - before

        tally = Tally()
        try:
            read_all(settings.sources, settings, Decoder(settings.input, tally), since, take)
        finally:
            self._progress.clear()
        report_problems(tally)
        return tally

    def follow(self, settings: Settings, since: float | None, length: float) -> Tally:
        sources = LiveSources(settings, since)
        names = listing([public_name(source) for source in settings.sources])
        with closing(Feeds(sources.open({}), settings.time, time.time)) as feeds:
            log.info("Recording %s", names)
            end, failing = time.monotonic() + length, False
            while not self.stopping and time.monotonic() < end and feeds.clock < math.inf:
                batches = [] if failing else feeds.read()  # or the unsent would fill memory
                for batch in batches:
                    self._add(batch)
                try:
                    self._flush_if_due()
                    failing = False
                except ConnectionError as error:
                    log.warning("%s; retrying", error)
                    failing = True
                sources.check()
                time.sleep(FLUSH_SECONDS if failing else 0 if batches else IDLE_SECONDS)
            for batch in feeds.read():  # what came during the last nap
                self._add(batch)
        self._progress.clear()
        if not self.records:
            sources.insist_on_input()
        return sources.total()

    def _add(self, batch: Batch) -> None:
        self._store.add(batch)
        self.records += batch.size
        self._progress.show(f"Saved {self.records:,} records")

    def _flush_if_due(self) -> None:
        if time.monotonic() >= self._flush_due:
            self._store.flush()
            self._flush_due = time.monotonic() + FLUSH_SECONDS
