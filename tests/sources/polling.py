"""Reads a source as the commands do."""

import time
from collections import Counter
from contextlib import contextmanager

import msgspec

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.schemas.records import JobEvent, Sample, records_of
from stallwatch.schemas.settings import Settings
from stallwatch.sources.opening import module_for

DEFAULTS = Settings()


def history(url, since=None, settings=DEFAULTS, tally=None):
    decoder = Decoder(settings.input, tally or Tally())
    batches = module_for(url).history(url, settings, decoder, since)
    return records_of(record for batch in batches for record in batch.records)


class Follower:
    """Holds a feed to its promise about the clock at every read."""

    def __init__(self, feed):
        self.feed, self.batches, self.records = feed, [], []

    def read(self):
        before = self.feed.clock
        for batch in self.feed.read():
            assert before < batch.arrived <= self.feed.clock
            self.batches.append(batch)
            self.records += records_of(batch.records)

    def until(self, reached, seconds=30):
        deadline = time.monotonic() + seconds
        while self.read() or not reached():
            assert time.monotonic() < deadline, (self.feed.problem, self.records[-20:])
            time.sleep(0.02)

    def polls(self, count=2):
        """Waits for this many more batches: the second began after this call."""
        self.read()
        wanted = len(self.batches) + count
        self.until(lambda: len(self.batches) >= wanted)

    def position(self):
        return msgspec.msgpack.decode(msgspec.msgpack.encode(self.feed.position()))


@contextmanager
def following(url, since=None, position=None, settings=DEFAULTS):
    decoder = Decoder(settings.input, Tally())
    feed = module_for(url).follow(url, settings, decoder, since, position)
    try:
        yield Follower(feed)
    finally:
        feed.close()


def samples(records, name, signal, **labels):
    return [
        record
        for record in records
        if isinstance(record, Sample)
        and (record.subject.name, record.series.signal) == (name, signal)
        and labels.items() <= dict(record.series.labels).items()
    ]


def latest(records, name, signal, **labels):
    found = samples(records, name, signal, **labels)
    return found[-1].value if found else None


def steps(records, job):
    return [r.event for r in records if isinstance(r, JobEvent) and r.job == str(job)]


def step_counts(records):
    return Counter(record.event for record in records if isinstance(record, JobEvent))
