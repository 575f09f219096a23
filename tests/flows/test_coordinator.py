"""When rounds start and state is saved, with a dataflow that is slow on purpose."""

from itertools import pairwise
from math import inf
from types import SimpleNamespace

from stallwatch.flows import coordinator as module
from stallwatch.flows.coordinator import INTAKE, RECOVERY, ROUNDS_AT_ONCE, CheckpointCoordinator
from stallwatch.flows.partitioner import Hand, Partitioner
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch
from stallwatch.schemas.settings import Settings


class Counting:
    ended = idle = False
    given = 0

    def open(self, saved):
        pass

    def next(self):
        self.given += 1
        return MicroBatch([], self.given)

    def snapshot(self):
        return self.given


def conducting(saving):
    start = Checkpoint(RECOVERY, Settings(), -inf)
    return CheckpointCoordinator(
        Counting(), lambda _: None, start, Partitioner([range(1)], None), saving
    )


def saves(monkeypatch, seconds_a_save, rounds):
    """The intake's place in each save. A round takes a second."""
    now, places, conductor = 0, [], conducting(saving=True)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now))
    for items in conductor.conduct(lambda: conductor.rounds.given >= rounds):
        for key, item in items:
            if isinstance(item, Hand):
                now += seconds_a_save if item.batches[0].save else 1
                conductor.take(item.batches[0])
            elif item is None:
                conductor.found[key] = None
            elif key == INTAKE:
                places.append(item)
    return places


def test_small_state_is_saved_after_each_round(monkeypatch):
    assert set(saves(monkeypatch, 0.001, 5)) == {1, 2, 3, 4, 5}


def test_large_state_is_saved_seldom_and_at_the_end(monkeypatch):
    *earlier, last = saves(monkeypatch, 0.5, 450)
    assert [after - before for before, after in pairwise(earlier)] == [100] * 4
    assert last == 450


def test_the_intake_waits_for_a_slow_worker():
    conductor = conducting(saving=False)
    batches = conductor.conduct(lambda: False)
    ((_, start),) = next(batches)
    conductor.take(start.batches[0])
    assert sum(bool(next(batches)) for _ in range(100)) == ROUNDS_AT_ONCE
