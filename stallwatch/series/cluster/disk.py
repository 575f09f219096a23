"""How full the brokers' disks are."""

from msgspec import Struct, field

from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.growth import Growth
from stallwatch.series.pending import FORGET_AFTER
from stallwatch.series.slices import Slice

SIGNALS = (Broker.DISK_USED_SHARE, Broker.DISK_FREE_BYTES, Broker.DISK_SIZE_BYTES)


class Disk(Struct):
    broker: str
    name: str
    seen: float = 0
    share: float | None = None  # used
    free_bytes: float | None = None
    room: float = 0  # in bytes if they are known, or else as a share
    growth: Growth = field(default_factory=Growth)


def read_disks(disks: list[Disk], piece: Slice, policy: Policy) -> list[Disk]:
    if not disks and piece.shape.places.keys().isdisjoint(SIGNALS):
        return disks
    known = {(disk.broker, disk.name): disk for disk in disks}
    values: dict[tuple[str, str], dict[str, float]] = {}
    for signal in SIGNALS:
        for instance, labels, value in piece.readings(signal):
            values.setdefault((instance, labels.get("disk", "")), {})[signal] = value
    for key, found in values.items():
        share, free, size = (found.get(signal) for signal in SIGNALS)
        if share is None and free is not None and size:
            share = 1 - free / size
        room = 1 - share if free is None and share is not None else free
        if room is None:
            continue
        disk = known.setdefault(key, Disk(*key))
        if (free is None) != (disk.free_bytes is None):
            disk.growth = Growth()  # the unit has changed
        disk.seen, disk.share, disk.free_bytes, disk.room = piece.end, share, free, room
        # The shortest window then spans two of Kafka's five-minute retention checks.
        disk.growth.add(-room, piece, policy.pause / 2)
    return [disk for _, disk in sorted(known.items()) if piece.end - disk.seen < FORGET_AFTER]
