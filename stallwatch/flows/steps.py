"""The dataflow's steps: each takes a batch, and returns those for the next step."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol

from backports import zstd
from msgspec.structs import replace

from stallwatch.incidents.correlator import DESKS, Correlator, desk_for
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import Checkpoint, Gather, MicroBatch, Ticks
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Record, Sample, Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards.guard import Guard
from stallwatch.shards.shard import NO_SHARD, SHARDS, Shard, shard_for
from stallwatch.shards.subject_state import StepListener, SubjectState

_SHARD_NAMES = [f"shard {n}" for n in range(SHARDS)]
_DESK_NAMES = [f"desk {n}" for n in range(DESKS)]
STATE_NAMES = _SHARD_NAMES + _DESK_NAMES
_ROUTES_KEPT = 500_000  # a cache, emptied so that subjects which come and go cannot fill memory
_QUICK_AND_CHECKED: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: True,
}


class Deputy(Protocol):
    """Stands in for an observer in another process."""

    def tap(self, watch: SubjectState, policy: Policy) -> None: ...

    def notes(self, clock: float) -> object:
        """What it has seen since it was last asked."""


class Observer(Protocol):
    @property
    def deputy(self) -> Callable[[], Deputy]: ...

    def tap(self, watch: SubjectState, policy: Policy) -> None: ...

    def merge(self, notes: Any) -> None: ...


class Router:
    """Deals a round out to the shards."""

    def __init__(self) -> None:
        self._routes: dict[Subject, int] = {}

    def deal(self, batch: MicroBatch[Record]) -> list[MicroBatch[Record]]:
        routes = self._routes
        if len(routes) > _ROUTES_KEPT:
            routes.clear()
        dealt: list[Ticks[Record]] = [[] for _ in range(SHARDS + 1)]
        for tick, records in batch.ticks:
            hands: dict[int, list[Record]] = defaultdict(list)
            for record in records:
                subject = record.series.subject if type(record) is Sample else record.subject
                if (shard := routes.get(subject)) is None:
                    shard = routes[subject] = shard_for(subject)
                hands[shard].append(record)
            for shard, hand in hands.items():
                dealt[shard].append((tick, hand))
        return [
            replace(batch, ticks=ticks, receiver=n, restore=_only(batch.restore, _SHARD_NAMES[n]))
            for n, ticks in enumerate(dealt[:NO_SHARD])
        ]


class ShardStep:
    def __init__(self, settings: Settings, tap: StepListener | None = None) -> None:
        self._shard, self._tap = Shard(settings, None, tap), tap

    def take(self, batch: MicroBatch[Record]) -> list[MicroBatch[Report]]:
        name = _SHARD_NAMES[batch.receiver]
        if restore := batch.restore:
            self._shard = Shard(restore.settings, _state(restore, name), self._tap)
            self._shard.guard = Guard(restore.forgiving)
        if batch.policies:
            old, self._shard = (
                self._shard,
                Shard(batch.policies, self._shard.snapshot(), self._tap),
            )
            self._shard.guard = old.guard
        late_before, refused_before = self._shard.late, self._shard.refused
        dealt: list[dict[float, list[Report]]] = [{} for _ in range(DESKS)]
        if batch.clock > -math.inf:
            for tick, reports in self._shard.advance(batch.ticks, batch.clock):
                for report in reports:
                    dealt[desk_for(report.subject)].setdefault(tick, []).append(report)
        batches = [
            MicroBatch(list(ticks.items()), batch.clock, batch.receiver, n, save=batch.save)
            for n, ticks in enumerate(dealt)
        ]
        for each in batches if restore else ():
            each.restore = _only(restore)
        for each in batches if batch.policies else ():
            each.policies = batch.policies
        batches[0].late = self._shard.late - late_before
        batches[0].refused = self._shard.refused - refused_before
        batches[0].faults = self._shard.guard.take()
        batches[0].save = batch.save and _adding(batch.save, name, self._shard.snapshot())
        return batches


class CorrelatorStep:
    def __init__(self, settings: Settings) -> None:
        self._desk = Correlator(settings)
        self._gather = Gather[Report](SHARDS)

    def take(self, batch: MicroBatch[Report]) -> list[MicroBatch[Incident]]:
        whole = self._gather.add(batch)
        if whole is None:
            return []
        name = _DESK_NAMES[batch.receiver]
        if restore := whole.restore:
            self._desk = Correlator(restore.settings, _state(restore, name), restore.publish_from)
            self._desk.guard = Guard(restore.forgiving)
        if whole.policies:
            self._desk.judge_by(whole.policies)
        ticks = self._desk.advance(whole.ticks, whole.clock) if whole.clock > -math.inf else []
        save = whole.save and _adding(whole.save, name, self._desk.snapshot())
        news = MicroBatch(ticks, whole.clock, batch.receiver, save=save, notes=whole.notes)
        news.late, news.refused, news.held = whole.late, whole.refused, self._desk.held()
        news.faults = whole.faults + self._desk.guard.take()
        return [news]


class OrderStep:
    """Puts the messages in the one order that no worker count or batch size can change."""

    def __init__(self) -> None:
        self._gather = Gather[Incident](DESKS)

    def take(self, batch: MicroBatch[Incident]) -> list[MicroBatch[Incident]]:
        whole = self._gather.add(batch)
        if whole is None:
            return []
        for _, messages in whole.ticks:
            messages.sort(key=lambda message: (message.subject, message.id, message.seq))
        return [whole]


def _only(checkpoint: Checkpoint | None, shard: str = "") -> Checkpoint | None:
    """Without the states of other shards, which would be copied to every process."""
    if checkpoint is None:
        return None
    wanted = {shard, *_DESK_NAMES}
    return checkpoint.holding({k: v for k, v in checkpoint.states.items() if k in wanted})


def _state(checkpoint: Checkpoint, name: str) -> bytes | None:
    return zstd.decompress(checkpoint.states[name]) if name in checkpoint.states else None


def _adding(checkpoint: Checkpoint, name: str, state: bytes) -> Checkpoint:
    packed = zstd.compress(state, options=_QUICK_AND_CHECKED)
    return checkpoint.holding(checkpoint.states | {name: packed})
