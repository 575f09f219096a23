"""Arrivals by time of day and week."""

from array import array
from math import expm1, log1p

from msgspec import Struct

from stallwatch.schemas.policy import DAY, HOUR

SLOT = HOUR / 2
SLOTS_KEPT = int(15 * DAY / SLOT)  # two weeks, and a day to look around the edge
# A slot's numbers take two bytes each, on a logarithmic scale that is true to a part in 2,000.
UNKNOWN, STEPS, SMALLEST = 0xFFFF, 1000, 1e-6


class Season(Struct, array_like=True, gc=False):
    """Half-hour slots, oldest first. One that saw too little, or saw a fault, is UNKNOWN."""

    slot: int = 0  # the one being filled, counted from the epoch
    rates: bytes = b""  # arrivals a second
    lulls: bytes = b""  # the longest time without an arrival
    arrived: float = 0
    seconds: float = 0
    lull: float = 0

    def learn(self, end: float, seconds: float, arrived: float, lull: float) -> None:
        slot = int((end - seconds / 2) // SLOT)
        if slot > self.slot:
            skipped = [UNKNOWN] * min(slot - self.slot - 1, SLOTS_KEPT) if self.slot else []
            rate = _packed(self.arrived / self.seconds) if self.seconds >= SLOT / 3 else UNKNOWN
            self.rates = _append(self.rates, [rate, *skipped])
            self.lulls = _append(self.lulls, [_packed(self.lull), *skipped])
            self.slot, self.arrived, self.seconds, self.lull = slot, 0, 0, 0
        self.arrived += arrived
        self.seconds += seconds
        if lull > self.lull:
            self.lull = lull

    def at_least(self, start: float, end: float, days_ago: int) -> tuple[float, float] | None:
        """The lowest rate and the longest lull at this time of an earlier day."""
        rates, lulls = memoryview(self.rates).cast("H"), memoryview(self.lulls).cast("H")
        first, last = (int((t - days_ago * DAY) // SLOT) - self.slot for t in (start, end))
        seen = [i for i in range(first, last + 1) if -len(rates) <= i < 0 and rates[i] != UNKNOWN]
        if 2 * len(seen) <= last + 1 - first:
            return None
        return _unpacked(min(rates[i] for i in seen)), _unpacked(max(lulls[i] for i in seen))


def _packed(value: float) -> int:
    return min(round(STEPS * log1p(value / SMALLEST)), UNKNOWN - 1)


def _unpacked(steps: int) -> float:
    return SMALLEST * expm1(steps / STEPS)


def _append(packed: bytes, values: list[int]) -> bytes:
    return (packed + array("H", values).tobytes())[-2 * SLOTS_KEPT :]
