"""A rate by time of day and week."""

from array import array
from math import expm1, log1p
from statistics import median_low

from msgspec import Struct

from stallwatch.schemas.policy import DAY, HOUR, MINUTE

SLOT, BLOCK = HOUR / 2, 5 * MINUTE
FULL_BLOCK = 0.95 * BLOCK  # scrapes jitter
SLOTS_A_DAY = round(DAY / SLOT)
SLOTS_KEPT = 15 * SLOTS_A_DAY  # two weeks, and a day to look around the edge
# A rate takes two bytes, on a logarithmic scale that is true to a part in 2,000.
UNKNOWN, RATE_STEPS, SMALLEST_RATE = 0xFFFF, 1000, 1e-6


class Season(Struct, array_like=True, gc=False):
    """Half-hour slots, oldest first. Each keeps its median five minutes, so bursts do not count."""

    slot: int = 0  # the one being filled, counted from the epoch
    rates: bytes = b""
    blocks: tuple[float, ...] = ()  # the rates within that slot
    events: float = 0  # of the block being filled
    seconds: float = 0

    def learn(self, end: float, seconds: float, events: float) -> bool:
        """True if a new slot has begun."""
        slot = int((end - seconds / 2) // SLOT)
        if is_new := slot > self.slot:
            skipped = min(slot - self.slot - 1, SLOTS_KEPT) if self.slot else 0
            rate = _packed(median_low(self.blocks)) if len(self.blocks) > 1 else UNKNOWN
            rates = array("H", [rate] + [UNKNOWN] * skipped).tobytes()
            self.slot, self.rates, self.blocks = slot, (self.rates + rates)[-2 * SLOTS_KEPT :], ()
        self.events += events
        self.seconds += seconds
        if self.seconds >= FULL_BLOCK:
            self.blocks = (*self.blocks, self.events / self.seconds)
            self.events = self.seconds = 0
        return is_new

    def between(self, first: int, last: int, days_ago: int = 0) -> list[float]:
        """The known rates of some slots, which are counted from the present one."""
        back = days_ago * SLOTS_A_DAY
        if 2 * (back - last) > len(self.rates):
            return []
        rates = memoryview(self.rates).cast("H")
        places = range(max(first - back, -len(rates)), min(last - back + 1, 0))
        return [SMALLEST_RATE * expm1(rates[n] / RATE_STEPS) for n in places if rates[n] != UNKNOWN]

    def floors(self, first: int, last: int, days_ago: tuple[int, ...]) -> list[float]:
        """The lowest rate in those slots, on each of the earlier days that saw most of them."""
        days = (self.between(first, last, ago) for ago in days_ago)
        return [min(rates) for rates in days if 2 * len(rates) > last + 1 - first]


def _packed(rate: float) -> int:
    return min(round(RATE_STEPS * log1p(rate / SMALLEST_RATE)), UNKNOWN - 1)
