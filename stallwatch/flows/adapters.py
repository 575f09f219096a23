"""Our conductor and steps in the shapes that Bytewax expects."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.operators import StatefulBatchLogic
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from stallwatch.flows.control import Control
from stallwatch.flows.coordinator import DRAWERS, CheckpointCoordinator, Items
from stallwatch.flows.partitioner import Hand, Packed
from stallwatch.flows.steps import CorrelatorStep, Deputy, Observer, OrderStep, ShardStep
from stallwatch.incidents.correlator import DESKS
from stallwatch.intake.packing import Name
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.settings import Settings

IDLE_NAP, AT_ONCE = timedelta(milliseconds=50), datetime.fromtimestamp(0, UTC)
Reports = list[MicroBatch[Report]]


class _InFirstProcess:
    """Only that has a conductor, and a partition is built by a process that lists it."""

    parts: tuple[str, ...] = ("all",)

    def __init__(self, conductor: CheckpointCoordinator | None, control: Control) -> None:
        self._conductor, self._control = conductor, control

    def list_parts(self) -> list[str]:
        return list(self.parts) if self._conductor else []

    @property
    def conductor(self) -> CheckpointCoordinator:
        assert self._conductor
        return self._conductor


class Source(_InFirstProcess, FixedPartitionedSource[tuple[str, Any], None]):
    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Reader":
        return _Reader(self.conductor, self._control)


class _Reader(StatefulSourcePartition[tuple[str, Any], None]):
    def __init__(self, conductor: CheckpointCoordinator, control: Control) -> None:
        self._conductor, self._control = conductor, control
        self._batches = conductor.conduct(lambda: control.stopping)

    def next_batch(self) -> Items:
        with self._control.noting_failure(fatal=False):
            if (items := next(self._batches, None)) is not None:
                return items
        raise StopIteration  # after a failure, nothing more is saved

    def next_awake(self) -> datetime | None:
        """Bytewax counts from before the batch, so "now" would sleep as long as that took."""
        if self._conductor.waiting:
            return None  # a millisecond
        return datetime.now(UTC) + IDLE_NAP if self._conductor.resting else AT_ONCE

    def snapshot(self) -> None:
        return None

    def close(self) -> None:
        if self._conductor.opened:
            self._conductor.rounds.close()


class Shards(StatefulBatchLogic[Hand | Packed, Reports, None]):
    """One process's share. The first round brings its settings and states."""

    def __init__(self, observer: Observer | None, control: Control) -> None:
        self._tap, self._control = observer.tap if observer else None, control
        self._deputy: Deputy | None = None
        self._names: list[Name] = []
        self._steps = defaultdict[int, ShardStep](lambda: ShardStep(Settings(), self._tap))

    def on_batch(self, values: list[Hand | Packed]) -> tuple[list[Reports], bool]:
        with self._control.noting_failure(fatal=True):
            return [self._take(hand) for hand in values], self.RETAIN

    def _take(self, hand: Hand | Packed) -> Reports:
        if isinstance(hand, Packed) and hand.deputy and not self._deputy:
            self._deputy = hand.deputy()
            self._tap = self._deputy.tap
        batches = hand.unpacked(self._names) if isinstance(hand, Packed) else hand.batches
        reports = [out for batch in batches for out in self._steps[batch.receiver].take(batch)]
        if self._deputy:
            reports[0].notes = [self._deputy.notes(reports[0].clock)]
        batches.clear()  # the records need not wait for the rest of the batch
        return reports

    def snapshot(self) -> None:
        return None


class Desks(StatefulBatchLogic[Reports, MicroBatch[Incident], None]):
    def __init__(self, control: Control) -> None:
        self._control = control
        self._steps, self._order = [CorrelatorStep(Settings()) for _ in range(DESKS)], OrderStep()

    def on_batch(self, values: list[Reports]) -> tuple[list[MicroBatch[Incident]], bool]:
        with self._control.noting_failure(fatal=True):
            return [
                whole
                for batches in values
                for batch in batches
                for news in self._steps[batch.receiver].take(batch)
                for whole in self._order.take(news)
            ], self.RETAIN

    def snapshot(self) -> None:
        return None


class Outlet(_InFirstProcess, FixedPartitionedSink[MicroBatch[Incident], None]):
    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Writer":
        return _Writer(self.conductor, self._control)


class _Writer(StatefulSinkPartition[MicroBatch[Incident], None]):
    def __init__(self, conductor: CheckpointCoordinator, control: Control) -> None:
        self._conductor = conductor
        self._noting_failure = partial(control.noting_failure, fatal=conductor.saving)

    def write_batch(self, values: list[MicroBatch[Incident]]) -> None:
        for batch in values:
            with self._noting_failure():
                self._conductor.take(batch)

    def snapshot(self) -> None:
        return None


class Vault(_InFirstProcess, FixedPartitionedSink[bytes | None, bytes | None]):
    """A drawer for each state. Bytes go into it, and None asks what it holds."""

    parts = tuple(DRAWERS)

    def part_fn(self, item_key: str) -> int:
        return DRAWERS.index(item_key)

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_Drawer":
        return _Drawer(self.conductor, for_part, resume_state)


class _Drawer(StatefulSinkPartition[bytes | None, bytes | None]):
    def __init__(self, conductor: CheckpointCoordinator, name: str, state: bytes | None) -> None:
        self._conductor, self._name, self._state = conductor, name, state

    def write_batch(self, values: list[bytes | None]) -> None:
        for state in values:
            if state is None:
                self._conductor.found[self._name] = self._state
            else:
                self._state = state

    def snapshot(self) -> bytes | None:
        return self._state
