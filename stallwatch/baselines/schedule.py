"""Whether something comes by the clock, at any period."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from stallwatch.schemas.policy import DAY, HOUR

TIMES_KEPT = 9
FEWEST_TIMES = 5  # of random times, four gaps in a row agree about once in 10,000
JITTER = 0.05  # of the period, which for a day covers a change of the clocks
MOST_SLACK = 1.25 * HOUR  # a change of the clocks, and a scheduler's drift


def period_of(times: Sequence[float], resolution: float, fewest: int = FEWEST_TIMES) -> float:
    """The gap that three in four agree on, or 0. The others may be rounds that were missed."""
    gaps = [later - earlier for earlier, later in pairwise(times)]
    if len(gaps) < 2:
        return 0
    typical = median_low(gaps)
    # Nothing is daily by chance, so three times show it.
    if len(times) < fewest and abs(typical - DAY) > MOST_SLACK:
        return 0
    agreeing = [gap for gap in gaps if abs(gap - typical) <= tolerance(typical, resolution)]
    is_regular = len(agreeing) >= max(0.75 * len(gaps), min(len(gaps), fewest - 1))
    return sum(agreeing) / len(agreeing) if is_regular and typical > 3 * resolution else 0


def tolerance(period: float, resolution: float) -> float:
    return max(1.5 * resolution, min(JITTER * period, MOST_SLACK))
