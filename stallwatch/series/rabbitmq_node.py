"""Whether a RabbitMQ node blocks publishers, for want of memory or of disk."""

from msgspec import Struct, field

from stallwatch.schemas.findings import Facts
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker, Resource
from stallwatch.series.pending import Pending
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.resource import ResourceHistory
from stallwatch.series.slices import Slice


class Gauge(Struct, gc=False):
    level: float | None = None
    limit: float | None = None
    alarm: bool | None = None


class RabbitMQNode(ResourceHistory):
    memory_used: Gauge = field(default_factory=Gauge)
    disk_free: Gauge = field(default_factory=Gauge)
    blocking: Pending = field(default_factory=Pending)

    def absorb(self, piece: Slice, policy: Policy, shared: SharedSignals) -> None:
        self.now = piece.end
        self.memory_used = _gauge(
            piece, Resource.MEMORY_BYTES, Resource.MEMORY_LIMIT_BYTES, Resource.MEMORY_ALARM
        )
        self.disk_free = _gauge(
            piece, Broker.DISK_FREE_BYTES, Resource.DISK_LIMIT_BYTES, Resource.DISK_ALARM
        )
        alarms = [self.memory_used.alarm, self.disk_free.alarm]
        self.blocking.mark(None if alarms == [None, None] else any(alarms), piece)

    def vitals(self) -> Facts:
        known = {
            "memory_bytes": self.memory_used.level,
            "memory_limit_bytes": self.memory_used.limit,
            "disk_free_bytes": self.disk_free.level,
            "disk_limit_bytes": self.disk_free.limit,
        }
        return {name: value for name, value in known.items() if value is not None}

    def should_report(self) -> bool:
        return True

    def _conditions(self) -> list[Pending]:
        return [self.blocking]


def _gauge(piece: Slice, *signals: str) -> Gauge:
    """Older versions export no alarm, only the two numbers that the node compares to raise it."""
    level, limit, alarm = map(piece.greatest, signals)
    if alarm is None and level is not None and limit:
        alarm = level < limit if signals[0] == Broker.DISK_FREE_BYTES else level > limit
    return Gauge(level, limit, None if alarm is None else bool(alarm))
