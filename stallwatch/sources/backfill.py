"""How long it would take to learn from a source's past, for ever earlier starts."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stallwatch.schemas.policy import DAY, MINUTE
from stallwatch.schemas.records import Element

LONGEST_BACKFILL = 7 * DAY  # which shows every weekday once
SAMPLE_RECORDS = 30_000  # enough to time, and read within a second or so
STEP = 1.2  # from one start to the next, so that at most a sixth of what would fit is left out

Trial = Callable[[Sequence[Element]], float]
"""The seconds that it takes to judge these records."""


class Estimate(NamedTuple):
    start: float
    seconds: float  # to fetch and judge all from `start` on


def starts(newest: float, longest: float = LONGEST_BACKFILL) -> list[float]:
    """From about a minute before `newest` back to `longest` before it."""
    steps = math.floor(math.log(longest / MINUTE, STEP))
    return [newest - longest / STEP**step for step in range(steps, -1, -1)]


def by_sampling(
    read_until: Callable[[float], tuple[Sequence[Element], float]],
    trial: Trial,
    longest: float = LONGEST_BACKFILL,
) -> Iterator[Estimate]:
    """For series, which are about as dense all day. `read_until` returns a sample and its span."""
    now = end = time.time()
    seconds = rate = next_sample = 0.0
    for start in starts(now, longest):
        if (age := now - end) >= next_sample:
            began = time.monotonic()
            records, span = read_until(end)
            rate = (time.monotonic() - began + trial(records)) / span
            # An empty sample may be a collector's outage, with a full day behind it.
            next_sample = age + (DAY if records else min(age + span, DAY))
        seconds, end = seconds + rate * (end - start), start
        yield Estimate(start, seconds)
