"""Decides when a round may start and when state is saved. It lives in the first process.

Bytewax ties both to its epoch, whose length is fixed: it would write every shard each second,
however large. So shards and desks give it nothing to save. They add their states to a round that
asks for them, and those go to a sink, the vault, which Bytewax saves only when it was written to.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from stallwatch.flows.partitioner import Partitioner
from stallwatch.flows.steps import STATE_NAMES
from stallwatch.intake.live import BatchSource
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch

INTAKE = "intake"
DRAWERS = sorted([INTAKE, *STATE_NAMES])
RECOVERY = "recovery"  # the name of our checkpoints; a recording asks for its own
# Enough to keep all processes busy. Bytewax's queues have no bound.
ROUNDS_AT_ONCE, RECORDS_AT_ONCE = 16, 200_000
SAVE_EVERY = 1.0  # seconds, while state is small
SAVING_SHARE = 0.005  # of the time, since detection stands still: 99 pages in 100 must not wait
LONGEST_UNSAVED = 300.0

Items = list[tuple[str, Any]]


class CheckpointCoordinator:
    def __init__(
        self,
        rounds: BatchSource,
        outlet: Callable[[MicroBatch[Incident]], None],
        start: Checkpoint,
        dealer: Partitioner,
        saving: bool,
    ) -> None:
        self.rounds, self.saving = rounds, saving
        self.begun = self.opened = self.resting = self.waiting = False
        self.found: dict[str, bytes | None] = {}  # the vault's answers
        self._outlet, self._start, self._dealer = outlet, start, dealer
        self._under_way = deque[int]()  # the records in each round
        self._states: dict[str, bytes] = {}

    def conduct(self, stopping: Callable[[], bool]) -> Iterator[Items]:
        """Items for the shards and the vault."""
        rounds, self.begun = self.rounds, True
        yield from self._resume()
        due, unsaved = time.monotonic() + SAVE_EVERY, False
        while not (stopping() or rounds.ended):
            batch = rounds.next()
            unsaved |= self.saving and bool(batch or not rounds.idle)
            self.resting = rounds.idle and not batch
            items, batch = self._send(batch) if batch else [], None
            yield items
            self.resting = False
            yield from self._wait(self._has_room)
            if unsaved and time.monotonic() >= due:
                yield from self._wait(self._is_drained)
                began = time.monotonic()
                yield from self._save()
                pause = min((time.monotonic() - began) / SAVING_SHARE, LONGEST_UNSAVED)
                due, unsaved = time.monotonic() + max(pause, SAVE_EVERY), False
        if self.saving:
            yield from self._save()

    def take(self, batch: MicroBatch[Incident]) -> None:
        """A round that has passed through every step."""
        self._under_way.popleft()
        if batch.save and batch.save.name == RECOVERY:
            self._states = batch.save.states
        elif batch.save or batch.clock > -math.inf:
            self._outlet(batch)

    def _resume(self) -> Iterator[Items]:
        if self.saving:
            yield [(name, None) for name in DRAWERS]
            yield from self._wait(lambda: len(self.found) == len(DRAWERS))
        states = {name: state for name, state in self.found.items() if state}
        self.found.clear()
        self.rounds.open(states.pop(INTAKE, None))
        self.opened = True
        yield self._send(MicroBatch([], -math.inf, restore=self._start.holding(states)))
        yield from self._wait(self._is_drained)

    def _save(self) -> Iterator[Items]:
        """One batch lies within one epoch, so the vault takes all of this or none."""
        yield self._send(MicroBatch([], -math.inf, save=self._start))
        yield from self._wait(self._is_drained)
        states, self._states = self._states, {}
        yield [*states.items(), (INTAKE, self.rounds.snapshot())]

    def _send(self, batch: MicroBatch[Any]) -> Items:
        self._under_way.append(sum(len(records) for _, records in batch.ticks))
        return list(self._dealer.deal(batch))

    def _has_room(self) -> bool:
        rounds = self._under_way
        return len(rounds) < 2 or (len(rounds) < ROUNDS_AT_ONCE and sum(rounds) < RECORDS_AT_ONCE)

    def _is_drained(self) -> bool:
        return not self._under_way

    def _wait(self, until: Callable[[], bool]) -> Iterator[Items]:
        while not until():
            self.waiting = True
            yield []
        self.waiting = False
