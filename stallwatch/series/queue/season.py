"""Arrivals by time of day and week."""

from array import array
from math import ceil, expm1, log1p

from msgspec import Struct

from stallwatch.schemas.policy import DAY, HOUR

SLOT = HOUR / 2
SLOTS_KEPT = int(15 * DAY / SLOT)  # two weeks, and a day to look around the edge
# Both are kept on logarithmic scales: a rate in two bytes, true to a part in 2,000, and a lull in
# one, at most 5% too long.
UNKNOWN, RATE_STEPS, SMALLEST_RATE, LULL_STEPS = 0xFFFF, 1000, 1e-6, 21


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
            skipped = min(slot - self.slot - 1, SLOTS_KEPT) if self.slot else 0
            rate = _packed(self.arrived / self.seconds) if self.seconds >= SLOT / 3 else UNKNOWN
            rates = array("H", [rate] + [UNKNOWN] * skipped).tobytes()
            lulls = bytes([min(ceil(LULL_STEPS * log1p(max(0, self.lull))), 255)] + [0] * skipped)
            self.rates = (self.rates + rates)[-2 * SLOTS_KEPT :]
            self.lulls = (self.lulls + lulls)[-SLOTS_KEPT:]
            self.slot, self.arrived, self.seconds, self.lull = slot, 0, 0, 0
        self.arrived += arrived
        self.seconds += seconds
        if lull > self.lull:
            self.lull = lull

    def at_least(self, start: float, end: float, days_ago: int) -> tuple[float, float] | None:
        """The lowest rate and the longest lull at this time of an earlier day."""
        rates = memoryview(self.rates).cast("H")
        first, last = (int((t - days_ago * DAY) // SLOT) - self.slot for t in (start, end))
        seen = [i for i in range(first, last + 1) if -len(rates) <= i < 0 and rates[i] != UNKNOWN]
        if 2 * len(seen) <= last + 1 - first:
            return None
        rate, lull = min(rates[i] for i in seen), max(self.lulls[i] for i in seen)
        return SMALLEST_RATE * expm1(rate / RATE_STEPS), expm1(lull / LULL_STEPS)


def _packed(rate: float) -> int:
    return min(round(RATE_STEPS * log1p(rate / SMALLEST_RATE)), UNKNOWN - 1)
