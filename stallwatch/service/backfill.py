"""How much of its sources' past a first run learns from, and how far it has got."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.io.urls import public_name
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Element, records_in
from stallwatch.schemas.settings import Settings
from stallwatch.shards.shard import NO_SHARD, Shard, shard_for
from stallwatch.sources.opening import estimator_for

log = logging.getLogger(__name__)

# Half of the five minutes in which a first run is to be watching. The rest is for what a trial
# leaves out: the dataflow, checkpoints, and a machine that gets busier.
BUDGET = 2.5 * MINUTE
PROGRESS_EVERY = 10.0


def backfill_start(source: str, settings: Settings, tally: Tally) -> float | None:
    """The earliest start that the source's share of the budget pays for, if it has a past.

    It is chosen beforehand, since to skip ahead later would leave a hole in what is learned.
    """
    if not (estimator := estimator_for(source)):
        return None
    name, chosen, everything = public_name(source), None, True
    share = BUDGET / sum(bool(estimator_for(each)) for each in set(settings.sources))
    # Its samples are not counted as read.
    decoder = Decoder(settings.input, Tally(on_note=tally.note), in_bulk=True)
    try:
        with closing(estimator(source, settings, decoder, partial(_trial, settings))) as estimates:
            for estimate in estimates:
                if chosen and estimate.seconds > share:
                    everything = False
                    break
                chosen = estimate
    except ConnectionError as error:
        log.warning("%s: its past cannot be measured: %s", name, error)
    if chosen is None:
        return None
    why = "" if everything else "; more would not let it be watching within five minutes"
    log.info("%s: learning from the last %s%s", name, duration(time.time() - chosen.start), why)
    return chosen.start


def _trial(settings: Settings, records: Sequence[Element]) -> float:
    """Judges the records in shards that are then thrown away."""
    tick, now = settings.time.tick, time.time()
    batches = defaultdict[tuple[float, int], list[Element]](list)
    for record in records:
        if (number := shard_for(record.subject)) != NO_SHARD:
            batches[math.ceil(min(record.ts, now) / tick) * tick, number].append(record)
    shards = defaultdict[int, Shard](lambda: Shard(settings))
    ordered, seconds = sorted(batches.items()), []
    for (end, number), batch in ordered:
        began = time.monotonic()
        shards[number].advance([(end, batch)], end)
        seconds.append(time.monotonic() - began)
    # The first half also pays for setting subjects up, which a week of them does only once.
    half = len(ordered) // 2
    timed = sum(records_in(batch) for _, batch in ordered[half:])
    return sum(seconds[half:]) * sum(map(records_in, batches.values())) / max(1, timed)


class CatchUpProgress:
    """Logs how far the clock has come, for as long as it is behind."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None  # a clock, and when it stood there
        self._due = 0.0

    def show(self, clock: float) -> None:
        now = time.time()
        if not math.isfinite(clock):
            return
        if self._first is None:
            self._first, self._due = (clock, now), now + PROGRESS_EVERY
        first, began = self._first
        if now >= self._due and first < clock < now:
            self._due, done = now + PROGRESS_EVERY, (clock - first) / (now - first)
            left = duration(math.ceil((now - began) * (1 - done) / done))
            log.info(
                "Catching up: %d%% of %s, about %s to go", 100 * done, duration(now - first), left
            )
