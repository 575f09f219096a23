"""What the dataflow's steps do to a micro-batch, free of Bytewax, I/O and the clock."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterable

from backports import zstd
from msgspec.structs import replace

from stallwatch.incidents.correlator import Correlator, merge_snapshots
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch, Ticks
from stallwatch.schemas.records import ACTIONS, Element, Sample, Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards import migration
from stallwatch.shards.guard import Guard
from stallwatch.shards.shard import NO_SHARD, SHARDS, Shard, shard_for
from stallwatch.shards.subject_state import CalmFilter, StepListener

# The names of the states in a checkpoint. They are stored, so they must never change.
_SHARD_STATES = [f"shard {n}" for n in range(SHARDS)]
_CORRELATOR_STATE = "correlator"
_VERSION_1_CORRELATORS = [f"desk {n}" for n in range(4)]
STATE_NAMES = [*_SHARD_STATES, _CORRELATOR_STATE, *_VERSION_1_CORRELATORS]

_ROUTES_KEPT = 500_000  # a cache, emptied so that subjects which come and go cannot fill memory
_QUICK_AND_CHECKED: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: True,
}


class KeyBySubject:
    """Splits a batch into one part for each shard."""

    def __init__(self) -> None:
        self._routes: dict[Subject, int] = {}

    def split(self, batch: MicroBatch[Element]) -> list[MicroBatch[Element]]:
        routes = self._routes
        if len(routes) > _ROUTES_KEPT:
            routes.clear()
        ticks: list[Ticks[Element]] = [[] for _ in range(NO_SHARD + 1)]
        for tick, records in batch.ticks:
            by_shard: dict[int, list[Element]] = defaultdict(list)
            for record in records:
                subject = record.series.subject if type(record) is Sample else record.subject
                if (shard := routes.get(subject)) is None:
                    if subject == ACTIONS:
                        for each in range(SHARDS):
                            by_shard[each].append(record)
                        continue
                    shard = routes[subject] = shard_for(subject)
                by_shard[shard].append(record)
            for shard, own in by_shard.items():
                ticks[shard].append((tick, own))
        start = batch.restore and regrouped(batch.restore)
        return [
            replace(batch, ticks=ticks[n], shard=n, restore=_part_of(start, n))
            for n in range(SHARDS)
        ]


class Detect:
    """One shard: records in, reports out."""

    def __init__(
        self,
        settings: Settings,
        listener: StepListener | None = None,
        is_wanted: CalmFilter | None = None,
    ) -> None:
        self._listening = listener, is_wanted
        self._shard = Shard(settings, None, *self._listening)

    def process(self, batch: MicroBatch[Element]) -> MicroBatch[Report]:
        name = _SHARD_STATES[batch.shard]
        if batch.restore:
            self._shard = restored_shard(batch.restore, batch.shard, *self._listening)
        if batch.policies:
            old = self._shard
            self._shard = Shard(batch.policies, old.snapshot(), *self._listening)
            self._shard.guard = old.guard
        shard = self._shard
        late_before, refused_before = shard.late, shard.refused
        ticks = shard.advance(batch.ticks, batch.clock) if batch.clock > -math.inf else []
        return MicroBatch(
            ticks,
            batch.clock,
            batch.shard,
            late=shard.late - late_before,
            refused=shard.refused - refused_before,
            faults=shard.guard.take(),
            policies=batch.policies,
            restore=batch.restore and _without(batch.restore, {name}),
            save=batch.save and _adding(batch.save, name, shard.snapshot_in_parts()),
        )


class Correlate:
    """Reports in, incident messages out, once every shard's part of a batch has come."""

    def __init__(self, settings: Settings) -> None:
        self._correlator = Correlator(settings)
        self._waiting = [deque[MicroBatch[Report]]() for _ in range(SHARDS)]

    def process(self, part: MicroBatch[Report]) -> MicroBatch[Incident] | None:
        self._waiting[part.shard].append(part)
        if not all(self._waiting):
            return None
        parts = [waiting.popleft() for waiting in self._waiting]
        first = parts[0]
        if first.restore:
            self._correlator = restored_correlator(first.restore)
        correlator = self._correlator
        if first.policies:
            correlator.judge_by(first.policies)
        ticks = correlator.advance(_merged(parts), first.clock) if first.clock > -math.inf else []
        for _, messages in ticks:
            messages.sort(key=lambda message: (message.subject, message.id, message.seq))
        states = {k: v for part in parts if part.save for k, v in part.save.states.items()}
        save = first.save and first.save.holding(states)
        return MicroBatch(
            ticks,
            first.clock,
            late=sum(part.late for part in parts),
            refused=sum(part.refused for part in parts),
            faults=[fault for part in parts for fault in part.faults] + correlator.guard.take(),
            plugin_errors=[each for part in parts for each in part.plugin_errors],
            held=correlator.held(),
            actions=[each.action for _, reports in first.ticks for each in reports if each.action],
            current=correlator.current(),
            save=save and _adding(save, _CORRELATOR_STATE, correlator.snapshot_in_parts()),
            notes=[note for part in parts for note in part.notes],
        )


def regrouped(start: Checkpoint) -> Checkpoint:
    """With each subject in the shard that has it in this version."""
    moved = migration.regrouped((_state(start, name) for name in _SHARD_STATES), shard_for)
    for name, state in zip(_SHARD_STATES, moved, strict=False):
        start = _adding(start, name, [state])
    return start


def restored_shard(
    start: Checkpoint,
    number: int,
    listener: StepListener | None = None,
    is_wanted: CalmFilter | None = None,
) -> Shard:
    shard = Shard(start.settings, _state(start, _SHARD_STATES[number]), listener, is_wanted)
    shard.guard = Guard(start.forgiving)
    return shard


def restored_correlator(start: Checkpoint) -> Correlator:
    saved = _state(start, _CORRELATOR_STATE) or merge_snapshots(
        filter(None, (_state(start, name) for name in _VERSION_1_CORRELATORS))
    )
    correlator = Correlator(start.settings, saved, start.publish_from)
    correlator.guard = Guard(start.forgiving)
    return correlator


def _merged(parts: list[MicroBatch[Report]]) -> Ticks[Report]:
    by_tick: defaultdict[float, list[Report]] = defaultdict(list)
    for part in parts:
        for tick, reports in part.ticks:
            by_tick[tick] += reports
    return sorted(by_tick.items())


def _part_of(checkpoint: Checkpoint | None, shard: int) -> Checkpoint | None:
    """The shard's own state. The first shard also passes the correlator's on."""
    others = set(_SHARD_STATES if shard == 0 else STATE_NAMES) - {_SHARD_STATES[shard]}
    return checkpoint and _without(checkpoint, others)


def _without(checkpoint: Checkpoint, names: Collection[str]) -> Checkpoint:
    return checkpoint.holding({k: v for k, v in checkpoint.states.items() if k not in names})


def _state(checkpoint: Checkpoint, name: str) -> bytes | None:
    return zstd.decompress(checkpoint.states[name]) if name in checkpoint.states else None


def _adding(checkpoint: Checkpoint, name: str, state: Iterable[bytes]) -> Checkpoint:
    compressor = zstd.ZstdCompressor(options=_QUICK_AND_CHECKED)
    packed = b"".join([*map(compressor.compress, state), compressor.flush()])
    return checkpoint.holding(checkpoint.states | {name: packed})
