"""Decides when a batch may start and when state is saved. It lives in the first process.

Bytewax ties both to its epoch, whose length is fixed: it would write every shard each second,
however large. So the steps give it nothing to save. They add their states to a batch that asks for
them, and those go to a sink, the checkpoint store, which Bytewax saves only when it was written to.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator

from stallwatch.flows.control import Control, States, unreadable_state
from stallwatch.flows.steps import STATE_NAMES
from stallwatch.intake.live import BatchSource
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch
from stallwatch.schemas.records import Element, records_in

INTAKE = "intake"
STORE_KEYS = sorted([INTAKE, *STATE_NAMES])
RECOVERY = "recovery"  # the name of our checkpoints; a recording asks for its own
# Enough to keep all processes busy. Bytewax's queues have no bound.
BATCHES_AT_ONCE, RECORDS_AT_ONCE = 16, 200_000
SAVE_EVERY = 1.0  # seconds, while state is small
SAVING_SHARE = 0.005  # of the time, since detection stands still: 99 pages in 100 must not wait
LONGEST_UNSAVED = 300.0

StoreItem = tuple[str, bytes | None]
"""Bytes go into the checkpoint store under the key, and None asks what it holds there."""
Items = list[MicroBatch[Element] | StoreItem]


class CheckpointCoordinator:
    def __init__(
        self,
        source: BatchSource,
        publish: Callable[[MicroBatch[Incident]], None],
        start: Checkpoint,
        control: Control,
        saving: bool,
    ) -> None:
        """The states in `start` are used if the checkpoint store holds none."""
        self.source, self.saving = source, saving
        self.begun = self.opened = self.idle = self.waiting = False
        self.stored: dict[str, object] = {}  # the checkpoint store's answers
        self._publish, self._control = publish, control
        self._barrier, self._initial = start.holding({}), start.states
        self._in_flight = deque[int]()  # the records in each batch
        self._states: States = {}

    def items(self) -> Iterator[Items]:
        """What the dataflow's input gives, call by call."""
        source, control, self.begun = self.source, self._control, True
        yield from self._resume()
        due, unsaved = time.monotonic() + SAVE_EVERY, False
        while not (control.stopping or source.ended):
            batch = source.next()
            unsaved |= self.saving and bool(batch or not source.idle)
            self.idle = source.idle and not batch
            items, batch = self._send(batch) if batch else [], None
            yield items
            self.idle = False
            yield from self._wait(self._has_room)
            if (unsaved and time.monotonic() >= due) or not control.checkpoint_requests.empty():
                yield from self._wait(self._is_drained)
                began = time.monotonic()
                yield from self._save()
                pause = min((time.monotonic() - began) / SAVING_SHARE, LONGEST_UNSAVED)
                due, unsaved = time.monotonic() + max(pause, SAVE_EVERY), False
        if self.saving:
            yield from self._save()

    def complete(self, batch: MicroBatch[Incident]) -> None:
        """Takes a batch that has passed through every step."""
        self._in_flight.popleft()
        if batch.save and batch.save.name == RECOVERY:
            self._states = batch.save.states
        elif batch.save or batch.clock > -math.inf:
            self._publish(batch)

    def _resume(self) -> Iterator[Items]:
        if self.saving:
            yield [(key, None) for key in STORE_KEYS]
            yield from self._wait(lambda: len(self.stored) == len(STORE_KEYS))
        if not all(isinstance(state, bytes | None) for state in self.stored.values()):
            raise unreadable_state("it holds something other than bytes")
        stored = {key: state for key, state in self.stored.items() if isinstance(state, bytes)}
        states, self.stored, self._initial = stored or dict(self._initial), {}, {}
        self.source.open(states.pop(INTAKE, None))
        self.opened = True
        yield self._send(MicroBatch([], -math.inf, restore=self._barrier.holding(states)))
        yield from self._wait(self._is_drained)

    def _save(self) -> Iterator[Items]:
        """One call's items lie within one epoch, so the store takes all of this or none."""
        yield self._send(MicroBatch([], -math.inf, save=self._barrier))
        yield from self._wait(self._is_drained)
        yield self._take_states()

    def _take_states(self) -> Items:
        """Apart from `_save`, whose variables would hold them while Bytewax makes its copies."""
        states, self._states = self._states | {INTAKE: self.source.snapshot()}, {}
        while not self._control.checkpoint_requests.empty():
            self._control.checkpoint_requests.get()(states)
        return [*states.items()]

    def _send(self, batch: MicroBatch[Element]) -> Items:
        self._in_flight.append(records_in(batch.items()))
        return [batch]

    def _has_room(self) -> bool:
        sizes = self._in_flight
        return len(sizes) < 2 or (len(sizes) < BATCHES_AT_ONCE and sum(sizes) < RECORDS_AT_ONCE)

    def _is_drained(self) -> bool:
        return not self._in_flight

    def _wait(self, until: Callable[[], bool]) -> Iterator[Items]:
        while not until():
            self.waiting = True
            yield []
        self.waiting = False
