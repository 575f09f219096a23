"""When batches start and state is saved, with a dataflow that is slow on purpose."""

from itertools import pairwise
from math import inf
from types import SimpleNamespace

from stallwatch.flows import coordinator as module
from stallwatch.flows.control import Control
from stallwatch.flows.coordinator import BATCHES_AT_ONCE, INTAKE, RECOVERY, CheckpointCoordinator
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch
from stallwatch.schemas.settings import Settings


class Counting:
    ended = idle = False
    given = 0

    def __init__(self, batches):
        self._batches = batches

    def open(self, saved):
        pass

    def next(self):
        self.given += 1
        self.ended = self.given >= self._batches
        return MicroBatch([], self.given)

    def snapshot(self):
        return self.given


def coordinating(batches, saving):
    start = Checkpoint(RECOVERY, Settings(), -inf)
    return CheckpointCoordinator(Counting(batches), lambda _: None, start, Control(), saving)


def saves(monkeypatch, seconds_a_save, batches):
    """The intake's place in each save. A batch takes a second."""
    now, places, coordinator = 0, [], coordinating(batches, saving=True)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now))
    for items in coordinator.items():
        for item in items:
            if isinstance(item, MicroBatch):
                now += seconds_a_save if item.save else 1
                coordinator.complete(item)
            elif item[1] is None:
                coordinator.stored[item[0]] = None
            elif item[0] == INTAKE:
                places.append(item[1])
    return places


def test_small_state_is_saved_after_each_batch(monkeypatch):
    assert set(saves(monkeypatch, 0.001, 5)) == {1, 2, 3, 4, 5}


def test_large_state_is_saved_seldom_and_at_the_end(monkeypatch):
    *earlier, last = saves(monkeypatch, 0.5, 450)
    assert [after - before for before, after in pairwise(earlier)] == [100] * 4
    assert last == 450


def test_the_intake_waits_for_a_slow_worker():
    coordinator = coordinating(inf, saving=False)
    items = coordinator.items()
    coordinator.complete(*next(items))
    assert sum(bool(next(items)) for _ in range(100)) == BATCHES_AT_ONCE
