"""The coordinator and the steps in the shapes that Bytewax expects."""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.operators import StatefulBatchLogic
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from stallwatch.flows.control import Control
from stallwatch.flows.coordinator import STORE_KEYS, CheckpointCoordinator, Items
from stallwatch.flows.exchange import Exchange, Item
from stallwatch.flows.observer import Observer, RemoteObserver
from stallwatch.flows.placement import CORRELATOR, PUBLISHER, shard_keys
from stallwatch.flows.steps import Correlate, Detect, KeyBySubject
from stallwatch.schemas import plugin_errors
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Element
from stallwatch.schemas.settings import Settings

IDLE_NAP, AT_ONCE = timedelta(milliseconds=50), datetime.fromtimestamp(0, UTC)
Keyed = tuple[str, Item]


class Process:
    """What the steps in one process share. Only the first has a coordinator and an observer."""

    def __init__(
        self,
        control: Control,
        secret: bytes | None,
        coordinator: CheckpointCoordinator | None = None,
        observer: Observer | None = None,
        remote_observer: RemoteObserver | None = None,
    ) -> None:
        self.control, self.exchange, self.coordinator = control, Exchange(secret), coordinator
        self.observer, self.remote_observer = observer, remote_observer
        self.on_connected: Callable[[], None] = lambda: None
        self.shard_keys = shard_keys(1, is_reading=False)
        self._key_by_subject = KeyBySubject()

    def key_by_subject(self, batch: MicroBatch[Element]) -> list[Keyed]:
        parts = self._key_by_subject.split(batch)
        return [self.exchange.send(self.shard_keys[part.shard], part) for part in parts]

    def pass_on(self, key: str, batch: MicroBatch[Any]) -> Keyed:
        if not self.coordinator:
            batch.plugin_errors += plugin_errors.take()
        return self.exchange.send(key, batch)

    def if_first(self, partitions: list[str]) -> list[str]:
        """Bytewax builds a partition in a process that lists it."""
        return partitions if self.coordinator else []


class Intake(FixedPartitionedSource[Any, None]):
    def __init__(self, process: Process) -> None:
        self._process = process

    def list_parts(self) -> list[str]:
        """Bytewax asks once it has connected, and before it loads, sends or saves any state."""
        with self._process.control.noting_failure(fatal=True):
            self._process.on_connected()
        return self._process.if_first(["all"])

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_IntakePartition":
        assert self._process.coordinator
        return _IntakePartition(self._process.coordinator, self._process.control)


class _IntakePartition(StatefulSourcePartition[Any, None]):
    def __init__(self, coordinator: CheckpointCoordinator, control: Control) -> None:
        self._coordinator, self._control = coordinator, control
        self._items = coordinator.items()

    def next_batch(self) -> Items:
        with self._control.noting_failure(fatal=False):
            if (items := next(self._items, None)) is not None:
                return items
        raise StopIteration  # after a failure, nothing more is saved

    def next_awake(self) -> datetime | None:
        """Bytewax counts from before the batch, so "now" would sleep as long as that took."""
        if self._coordinator.waiting:
            return None  # a millisecond
        return datetime.now(UTC) + IDLE_NAP if self._coordinator.idle else AT_ONCE

    def snapshot(self) -> None:
        return None

    def close(self) -> None:
        if self._coordinator.opened:
            self._coordinator.source.close()


class _StepLogic(StatefulBatchLogic[Item, Keyed, None]):
    """The first batch brings a step's settings and state."""

    def __init__(self, process: Process) -> None:
        self._process = process

    def on_batch(self, values: list[Item]) -> tuple[list[Keyed], bool]:
        with self._process.control.noting_failure(fatal=True):
            results = (self._take(self._process.exchange.receive(item)) for item in values)
            return list(filter(None, results)), self.RETAIN

    def _take(self, batch: MicroBatch[Any]) -> Keyed | None:
        raise NotImplementedError

    def snapshot(self) -> None:
        return None


class DetectLogic(_StepLogic):
    def __init__(self, process: Process) -> None:
        super().__init__(process)
        observer = process.observer or process.remote_observer
        listening = (observer.tap, observer.is_wanted) if observer else ()
        self._steps = defaultdict[int, Detect](lambda: Detect(Settings(), *listening))  # by shard

    def _take(self, batch: MicroBatch[Any]) -> Keyed:
        reports = self._steps[batch.shard].process(batch)
        batch.ticks.clear()  # the records need not wait for the other shards
        if observer := self._process.remote_observer:
            reports.notes = [observer.notes(reports.clock)]
        return self._process.pass_on(CORRELATOR, reports)


class CorrelateLogic(_StepLogic):
    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self._step = Correlate(Settings())

    def _take(self, batch: MicroBatch[Any]) -> Keyed | None:
        incidents = self._step.process(batch)
        return self._process.pass_on(PUBLISHER, incidents) if incidents else None


class Publisher(FixedPartitionedSink[Item, None]):
    def __init__(self, process: Process) -> None:
        self._process = process

    def list_parts(self) -> list[str]:
        return self._process.if_first(["all"])

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_PublisherPartition":
        return _PublisherPartition(self._process)


class _PublisherPartition(StatefulSinkPartition[Item, None]):
    def __init__(self, process: Process) -> None:
        assert process.coordinator
        self._process, self._coordinator = process, process.coordinator

    def write_batch(self, values: list[Item]) -> None:
        process = self._process
        for item in values:
            with process.control.noting_failure(fatal=True):
                batch = process.exchange.receive(item)
            plugin_errors.add(batch.plugin_errors)
            for notes in batch.notes:
                assert process.observer
                process.observer.merge(notes)
            with process.control.noting_failure(fatal=self._coordinator.saving):
                self._coordinator.complete(batch)

    def snapshot(self) -> None:
        return None


class CheckpointStore(FixedPartitionedSink[bytes | None, bytes | None]):
    """A partition for each state, which Bytewax saves and restores."""

    def __init__(self, process: Process) -> None:
        self._process = process

    def list_parts(self) -> list[str]:
        return self._process.if_first(STORE_KEYS)

    def part_fn(self, item_key: str) -> int:
        return STORE_KEYS.index(item_key)

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_StoredState":
        assert self._process.coordinator
        return _StoredState(self._process.coordinator, for_part, resume_state)


class _StoredState(StatefulSinkPartition[bytes | None, bytes | None]):
    def __init__(self, coordinator: CheckpointCoordinator, key: str, state: bytes | None) -> None:
        self._coordinator, self._key, self._state = coordinator, key, state

    def write_batch(self, values: list[bytes | None]) -> None:
        for state in values:
            if state is None:
                self._coordinator.stored[self._key] = self._state
            else:
                self._state = state

    def snapshot(self) -> bytes | None:
        """Bytewax asks only after a write, so a large state need not stay in memory."""
        state = self._state
        del self._state  # None would be saved over the checkpoint, if it did ask again
        return state
