"""Arrivals by time of day and week."""

from array import array
from math import isnan, nan

from msgspec import Struct

from stallwatch.schemas.policy import DAY, HOUR

SLOT = HOUR / 2
SLOTS_KEPT = int(15 * DAY / SLOT)  # two weeks, and a day to look around the edge


class Season(Struct, array_like=True, gc=False):
    """Half-hour slots, oldest first. One that saw too little, or saw a fault, holds NaN."""

    slot: int = 0  # the one being filled, counted from the epoch
    rates: bytes = b""  # packed floats: arrivals a second
    lulls: bytes = b""  # packed floats: the longest time without an arrival
    arrived: float = 0
    seconds: float = 0
    lull: float = 0

    def learn(self, end: float, seconds: float, arrived: float, lull: float) -> None:
        slot = int((end - seconds / 2) // SLOT)
        if slot > self.slot:
            skipped = [nan] * min(slot - self.slot - 1, SLOTS_KEPT) if self.slot else []
            rate = self.arrived / self.seconds if self.seconds >= SLOT / 3 else nan
            self.rates = _append(self.rates, [rate, *skipped])
            self.lulls = _append(self.lulls, [self.lull, *skipped])
            self.slot, self.arrived, self.seconds, self.lull = slot, 0, 0, 0
        self.arrived += arrived
        self.seconds += seconds
        if lull > self.lull:
            self.lull = lull

    def at_least(self, start: float, end: float, days_ago: int) -> tuple[float, float] | None:
        """The lowest rate and the longest lull at this time of an earlier day."""
        rates, lulls = array("f", self.rates), array("f", self.lulls)
        first, last = (int((t - days_ago * DAY) // SLOT) - self.slot for t in (start, end))
        seen = [i for i in range(first, last + 1) if -len(rates) <= i < 0 and not isnan(rates[i])]
        if 2 * len(seen) <= last + 1 - first:
            return None
        return min(rates[i] for i in seen), max(lulls[i] for i in seen)


def _append(packed: bytes, values: list[float]) -> bytes:
    return (array("f", packed) + array("f", values))[-SLOTS_KEPT:].tobytes()
