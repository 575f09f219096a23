"""A large fleet's states, frames and reports take less memory, and say the same."""

import tracemalloc

import numpy as np
import pytest

from stallwatch.schemas.settings import Settings
from stallwatch.shards import registry
from stallwatch.shards.cohorts import membership
from stallwatch.shards.cohorts.past import Past
from stallwatch.shards.entry import Packer
from stallwatch.shards.shard import Shard
from stallwatch.testing import EPOCH, HOUR, MINUTE, incidents
from tests.shards.test_cohorts import fleet


def judge(ticks):
    shard, ticks = Shard(Settings()), sorted(ticks.items())
    shard.advance(ticks, ticks[-1][0])
    return shard


def test_a_packed_fleet_takes_less_memory(monkeypatch):
    def held():
        tracemalloc.start()
        try:
            shard = judge(ticks)
            return tracemalloc.get_traced_memory()[0], shard
        finally:
            tracemalloc.stop()

    ticks = fleet(1, "counts", queues=200, seconds=MINUTE)
    judge(ticks)  # fills the caches
    whole, _ = held()
    monkeypatch.setattr(registry, "MOST_UNPACKED", 0)
    assert held()[0] < whole / 2


def test_a_queue_that_is_judged_alone_is_packed_only_when_new(monkeypatch):
    packed, pack = [], Packer.pack
    monkeypatch.setattr(Packer, "pack", lambda *given: packed.append(1) or pack(*given))
    monkeypatch.setattr(registry, "MOST_UNPACKED", 0)
    judge(fleet(1, "counts", queues=8, seconds=HOUR))
    assert len(packed) == 8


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
