"""What a system reports once for all of a cluster's queues."""

from msgspec import Struct

from stallwatch.schemas.policy import DAY, HOUR, MINUTE
from stallwatch.schemas.records import ALL_QUEUES, Registry, Sample
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.slices import Slice

OFFSETS = frozenset({Queue.END_OFFSET, Queue.OLDEST_OFFSET})
FRESH = 10 * MINUTE  # two of the slowest reporting intervals


class SharedSignals(Struct):
    running: tuple[float, float] | None = None  # when, and how many
    service: float | None = None  # usually, seconds an attempt
    offsets: dict[str, dict[str, float]] = {}  # by signal, then by topic/partition
    offsets_at: float = 0
    offsets_since: float = 0
    offsets_before: dict[str, dict[str, float]] = {}  # the day before's: deleted topics drop out
    registered: dict[str, dict[str, float]] = {}  # by queue, then by kind: when last listed

    def note_running(self, at: float, running: float | None, service: float | None) -> None:
        self.running, self.service = None if running is None else (at, running), service

    def running_during(self, piece: Slice) -> float | None:
        if self.running is None or abs(piece.end - self.running[0]) > FRESH:
            return None
        return self.running[1]

    def note_offset(self, sample: Sample) -> None:
        if sample.ts > self.offsets_since + DAY:
            self.offsets_before, self.offsets, self.offsets_since = self.offsets, {}, sample.ts
        labels = dict(sample.series.labels)
        name = f"{labels.get('topic', '')}/{labels.get('partition', '')}"
        self.offsets.setdefault(sample.series.signal, {})[name] = sample.value
        self.offsets_at = max(self.offsets_at, sample.ts)

    def offset(self, signal: str, partition: str) -> float | None:
        offset = self.offsets.get(signal, {}).get(partition)
        return self.offsets_before.get(signal, {}).get(partition) if offset is None else offset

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
