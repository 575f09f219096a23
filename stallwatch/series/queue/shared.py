"""What a system reports once for all of a cluster's queues."""

from collections.abc import Collection
from functools import lru_cache
from math import inf

from msgspec import Struct

from stallwatch.schemas.policy import DAY, HOUR, MINUTE
from stallwatch.schemas.records import ALL_QUEUES, Name, Registry, Row, Sample
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.shape import reporter_of
from stallwatch.series.slices import Slice

OFFSETS = frozenset({Queue.END_OFFSET, Queue.OLDEST_OFFSET})
FRESH = 10 * MINUTE  # two of the slowest reporting intervals


class Offset(Struct, array_like=True, order=True, gc=False):
    value: float
    at: float


class SharedSignals(Struct, gc=False):
    running: tuple[float, float] | None = None  # when, and how many
    service: float | None = None  # usually, seconds an attempt
    unusual_until: float = 0  # a queue that only the total counts is faulty or catching up
    # By signal, then by topic/partition, then by reporter: two clusters may have one topic's name.
    offsets: dict[str, dict[str, dict[str, Offset]]] = {}
    offsets_at: float = 0
    offsets_moved_at: float = 0
    groups_at: dict[str, float] = {}  # by reporter, when it last gave an MSK group's lag
    # By reporter, then by when its data last changed: between which arrival times that is known.
    frozen: dict[str, dict[float, tuple[float, float]]] = {}
    registered: dict[str, dict[str, float]] = {}  # by queue, then by kind: when last listed

    def note_running(self, at: float, running: float | None, service: float | None) -> None:
        self.running, self.service = None if running is None else (at, running), service

    def running_during(self, piece: Slice) -> float | None:
        if self.running is None or abs(piece.end - self.running[0]) > FRESH:
            return None
        return self.running[1]

    def note_offsets(self, row: Row) -> list[Sample]:
        """Returns the samples that are no offsets."""
        at, has_others = row.ts, False
        for place, value in zip(map(_place_of, row.names), row.values, strict=True):
            if place is None:
                has_others = True
                continue
            if at > self.offsets_at:
                self._advance(at)
            signal, name, reporter = place
            known = self.offsets.get(signal) or self.offsets.setdefault(signal, {})
            copies = known.get(name) or known.setdefault(name, {})
            if (
                at > self.offsets_moved_at
                and (last := copies.get(reporter))
                and last.value != value
            ):
                self.offsets_moved_at = at
            copies[reporter] = Offset(value, at)
            if len(copies) > 1:
                for gone in [each for each, copy in copies.items() if copy.at < at - FRESH]:
                    del copies[gone]
        return [s for s in row.samples() if s.series.signal not in OFFSETS] if has_others else []

    def _advance(self, at: float) -> None:
        if at // DAY > self.offsets_at // DAY:  # deleted topics drop out
            self.offsets = {
                signal: {k: own for k, own in known.items() if _latest(own) > self.offsets_at - DAY}
                for signal, known in self.offsets.items()
            }
        self.offsets_at = at

    def offset(self, signal: str, partition: str, reporters: Collection[str] = ()) -> Offset | None:
        """From one of a group's own reporters. If it is a guess, its time is not known."""
        if not (known := self.offsets.get(signal)) or not (copies := known.get(partition)):
            return None
        if len(copies) == 1:
            (only,) = copies.values()
            return only
        own = [copy for reporter, copy in copies.items() if reporter in reporters]
        return max(own) if own else Offset(max(copies.values()).value, -inf)

    def note_lags(self, reporters: Collection[str], at: float) -> None:
        for reporter in reporters:
            if reporter not in self.groups_at:
                self.groups_at = {r: last for r, last in self.groups_at.items() if last > at - DAY}
            self.groups_at[reporter] = max(at, self.groups_at.get(reporter, at))

    def note_frozen(self, reporters: list[str], since: float, now: float, until: float) -> None:
        if self.frozen.keys().isdisjoint(reporters):
            self.frozen = {r: own for r, own in self.frozen.items() if _last(own) >= now}
        for reporter in reporters:
            known = {
                at: span for at, span in self.frozen.get(reporter, {}).items() if span[1] >= now
            }
            first, last = known.get(since, (now, until))
            self.frozen[reporter] = known | {since: (first, max(last, until))}

    def froze_with(self, reporters: list[str], changed_at: float, now: float) -> bool:
        """Whether another subject of one of these reporters has been found frozen since then.

        What is noted in this tick does not count yet, so that the order of subjects does not.
        """
        return any(
            first < now <= last and since - (FRESH if reporter else 0) <= changed_at <= since
            for reporter in reporters
            for since, (first, last) in self.frozen.get(reporter, {}).items()
        )

    def register(self, registry: Registry) -> None:
        """Each fleet of workers lists only its own kinds, so recent lists add up."""
        known = self.registered.get(registry.subject.name, {})
        recent = {kind: at for kind, at in known.items() if at > registry.ts - HOUR}
        self.registered[registry.subject.name] = recent | dict.fromkeys(registry.kinds, registry.ts)

    def registered_after(self, time: float) -> bool:
        return any(at > time for kinds in self.registered.values() for at in kinds.values())

    def is_registered(self, queue: str, kind: str) -> bool | None:
        lists = [self.registered[name] for name in (queue, ALL_QUEUES) if name in self.registered]
        return any(kind in kinds for kinds in lists) if lists and kind else None


@lru_cache(maxsize=1 << 16)
def _place_of(name: Name) -> tuple[str, str, str] | None:
    """Of an offset: its signal, partition and reporter."""
    signal, _, instance, pairs, origin = name
    labels = dict(pairs)
    partition = f"{labels.get('topic', '')}/{labels.get('partition', '')}"
    return (signal, partition, reporter_of(instance, origin)) if signal in OFFSETS else None


def _latest(copies: dict[str, Offset]) -> float:
    return max(copy.at for copy in copies.values())


def _last(spans: dict[float, tuple[float, float]]) -> float:
    return max(last for _, last in spans.values())
