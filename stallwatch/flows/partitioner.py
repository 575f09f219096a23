"""Which process holds which shards, and how their batches get there."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from stallwatch.flows.steps import Deputy, Router
from stallwatch.intake.packing import Name, Packer, unpack
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Record
from stallwatch.shards.shard import SHARDS

# Bytewax sends a key to the process numbered SipHash-1-3(key) modulo their count. The hash of the
# nth of these leaves n, for every count up to 16. Only speed depends on that, and no saved state.
PLACES = (
    *("1146436", "742883", "530847", "153240", "441583", "247793", "192454", "193183"),
    *("819996", "1043614", "1984029", "1620088", "427660", "218513", "3000898", "207285"),
)
_NAMES_KEPT = 1_000_000  # so that series which come and go cannot fill memory


def shares(processes: int, intake: float) -> list[range]:
    """Each process's shards, given that the first also has as much work as `intake` shards."""
    first = max(0, round((SHARDS + intake) / processes - intake))
    ends = [first + (SHARDS - first) * n // max(processes - 1, 1) for n in range(processes)]
    return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


class Packed(NamedTuple):
    batches: list[tuple[MicroBatch[Record], bytes]]  # each with its ticks taken out
    known: int  # how many of the names that were sent before still hold
    names: list[Name]
    deputy: Callable[[], Deputy] | None

    def unpacked(self, names: list[Name]) -> list[MicroBatch[Record]]:
        names[self.known :] = self.names
        return [replace(batch, ticks=unpack(ticks, names)) for batch, ticks in self.batches]


class Hand:
    """One round for one process. Only if Bytewax has to pickle it, it arrives as `Packed`."""

    def __init__(
        self, batches: list[MicroBatch[Record]], packer: Packer, deputy: Callable[[], Deputy] | None
    ) -> None:
        self.batches, self._packer, self._deputy = batches, packer, deputy

    def __reduce__(self) -> tuple[type[Packed], tuple[object, ...]]:
        return Packed, self._packed

    @cached_property
    def _packed(self) -> tuple[object, ...]:
        """Kept, because everything is pickled twice: first to learn its size."""
        packer, known = self._packer, len(self._packer.names)
        batches = [(replace(each, ticks=[]), packer.pack(each.ticks)) for each in self.batches]
        return batches, known, packer.names[known:], self._deputy


class Partitioner:
    def __init__(self, shares: list[range], deputy: Callable[[], Deputy] | None) -> None:
        self._router, self._deputy = Router(), deputy
        self._shares = {place: share for place, share in zip(PLACES, shares, strict=False) if share}
        self._packers = {place: Packer() for place in self._shares}

    def deal(self, batch: MicroBatch[Record]) -> list[tuple[str, Hand]]:
        batches, hands = self._router.deal(batch), []
        for place, share in self._shares.items():
            if len(self._packers[place]) > _NAMES_KEPT:
                self._packers[place] = Packer()
            own = [batches[shard] for shard in share]
            hands.append((place, Hand(own, self._packers[place], self._deputy)))
        return hands
