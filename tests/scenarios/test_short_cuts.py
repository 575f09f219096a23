"""What is there only for speed or memory must not change what is told."""

import random
from collections import defaultdict

import pytest

from stallwatch.schemas.records import Form, Sample, Series, Subject
from stallwatch.series import tracks
from stallwatch.series.aligner import Aligner
from stallwatch.series.queue.history import QueueHistory
from stallwatch.series.rows import rows_of
from stallwatch.shards import snapshot
from tests.scenarios.harness import incidents
from tests.scenarios.world import EPOCH, HOUR, MINUTE, Load, simulate, sqs

USUAL = Load(rate=1, workers=8, service=4, failing=0.01)
QUEUE = Subject("sqs", "acct/eu", "mail")
SERIES = [
    Series(QUEUE, signal, form, instance)
    for signal, form in [
        *(("waiting", Form.LEVEL), ("retention", Form.LEVEL), ("arrived", Form.COUNT)),
        *(("started", Form.TOTAL), ("failed", Form.RATE), ("succeeded", Form.SCRAPED)),
    ]
    for instance in ("", "a")
]


def untidy_deliveries(seed):
    """Mostly whole scrapes, with samples lost, late and repeated, and series that pause."""
    dice, deliveries = random.Random(seed), defaultdict(list)
    for step in range(200):
        is_tidy = step // 25 % 2
        for number, series in enumerate(SERIES):
            ts, luck = EPOCH + 30 * step, 1 if is_tidy else dice.random()
            if luck < 0.05 or (number == seed % len(SERIES) and 60 < step < 130):
                continue
            for _ in range(1 + (luck < 0.1)):
                late = dice.choice([5, 40, 200, 2000]) if luck < 0.2 else 0
                value = step % 70 * 10 + dice.randrange(3)
                deliveries[ts + late].append(Sample(ts, series, float(value)))
    return sorted(deliveries.items())


def sliced(deliveries, restart):
    aligner, found, fewest = Aligner(), [], []
    for arrived, samples in deliveries:
        refused, behind = aligner.add(rows_of(QUEUE, samples), arrived)
        found += [refused, sorted((each.ts, each.series, each.value) for each in behind)]
        for piece in aligner.slices(15):
            readings = {signal: piece.readings(signal) for signal in piece.shape.columns}
            found.append((piece.start, piece.end, piece.interval, readings))
        fewest.append(len(aligner.tracks))
        if restart:
            aligner = snapshot.load(snapshot.save(aligner), Aligner, migrate=None)
    return found, fewest


@pytest.mark.parametrize("seed", range(12))
def test_series_are_sliced_the_same_together_as_each_alone(seed, monkeypatch):
    deliveries = untidy_deliveries(seed)
    together, counts = sliced(deliveries, restart=seed % 2)
    assert min(counts[len(counts) // 2 :]) < max(counts)  # they were parted, and joined again
    monkeypatch.setattr(tracks, "MOST_TOGETHER", 1)
    assert together == sliced([(at, samples[::-1]) for at, samples in deliveries], False)[0]


@pytest.mark.parametrize("interval", [15, 60, 300])
@pytest.mark.parametrize(
    "fault",
    [{"workers": 0}, {"failing": 0.6}, {"rate": 4}],
    ids=["stop", "failures", "flood"],
)
def test_a_queue_that_compresses_its_calm_past_is_judged_the_same(interval, fault, monkeypatch):
    run = simulate((2 * HOUR, USUAL), (30 * MINUTE, USUAL.but(**fault)), (2 * HOUR, USUAL))
    records = sqs(run, interval=interval)
    told = incidents(records)
    monkeypatch.setattr(QueueHistory, "compress_the_past", lambda self: None)
    assert told == incidents(records) != []


def test_looking_at_a_queue_leaves_it_as_it_was():
    def look(watch, policy):
        before = snapshot.save(watch)
        compressed.append(len(watch.history.frames) - len(watch.history.recent))
        assert watch.history.last(HOUR)[-1] is watch.history.now
        assert snapshot.save(watch) == before

    compressed = []
    incidents(sqs(simulate((HOUR, USUAL))), tap=look)
    assert max(compressed) > 10
