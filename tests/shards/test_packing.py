"""A large fleet's states, frames and reports take less memory, and say the same."""

import tracemalloc
from collections import defaultdict
from math import ceil

import numpy as np
import pytest
from msgspec import msgpack

from stallwatch.schemas.findings import Report
from stallwatch.schemas.records import Freeze
from stallwatch.schemas.settings import Settings
from stallwatch.shards import registry
from stallwatch.shards.cohorts import membership
from stallwatch.shards.cohorts.past import Past
from stallwatch.shards.entry import Packer
from stallwatch.shards.shard import Shard
from stallwatch.testing import EPOCH, HOUR, MINUTE, incidents
from tests.shards.test_cohorts import fleet
from tests.web.pages import healthy


def judge(ticks):
    shard, ticks = Shard(Settings()), sorted(ticks.items())
    shard.advance(ticks, ticks[-1][0])
    return shard


@pytest.mark.parametrize("then", ["nothing", "an outage", "silence"])
def test_a_packed_fleet_takes_less_memory(then, monkeypatch):
    def held():
        tracemalloc.start()
        try:
            shard = judge(ticks)
            return tracemalloc.get_traced_memory()[0], shard
        finally:
            tracemalloc.stop()

    ticks = fleet(1, "counts", queues=100, seconds=MINUTE if then == "nothing" else 4 * MINUTE)
    end, subjects = max(ticks), {record.subject for record in ticks[min(ticks)]}
    if then == "an outage":
        ticks[end + 1] = [Freeze(end + 1, subject) for subject in subjects]
    elif then == "silence":
        ticks[end + HOUR] = []
    judge(ticks)  # fills the caches
    whole, _ = held()
    monkeypatch.setattr(registry, "MOST_UNPACKED", 0)
    assert held()[0] < whole / 2


def test_a_queue_that_is_judged_alone_is_packed_only_when_new(monkeypatch):
    packed, pack = [], Packer.pack
    monkeypatch.setattr(Packer, "pack", lambda *given: packed.append(1) or pack(*given))
    monkeypatch.setattr(registry, "MOST_UNPACKED", 0)
    ticks = defaultdict(list)
    for record in healthy():
        ticks[ceil(record.ts / 7) * 7].append(record)  # so that its timers fire between steps
    judge(ticks)
    assert len(packed) == 1


def test_the_saved_form_of_packed_vitals():
    vitals = [["waiting", "kind"], msgpack.encode([3.5, "Mail"])]
    saved = {"subject": {"system": "sqs", "cluster": "a", "name": "q"}, "at": 0, "vitals": vitals}
    report = msgpack.decode(msgpack.encode(saved), type=Report)
    assert report.vitals == {"waiting": 3.5, "kind": "Mail"}


@pytest.mark.parametrize("restart_every", [0, 11])
def test_packing_changes_no_message(restart_every, monkeypatch):
    records = [each for _, own in sorted(fleet(2, "counts").items()) for each in own]
    expected = incidents(records)
    monkeypatch.setattr(registry, "MOST_UNPACKED", 0)
    monkeypatch.setattr(membership, "FEWEST", 1)
    assert incidents(records, restart_every=restart_every) == expected != []


@pytest.mark.parametrize(
    "frame",
    [(EPOCH + 60, 7), (EPOCH + 60, 0.1), (EPOCH + 60, 2**24 + 1), (2 * EPOCH + 1, 1e300)],
)
def test_frames_are_never_rounded(frame):
    frames = np.array([[(EPOCH, np.nan), (np.inf, 3)], [(EPOCH, 1), frame]])
    past = Past(["end", "waiting"], 2, EPOCH)
    past.grow(2)
    past[0], past[1] = frames
    np.testing.assert_array_equal(past[np.arange(2)], frames)
