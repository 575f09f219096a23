"""Whether a level of a queue is climbing."""

from collections.abc import Sequence
from itertools import pairwise

from stallwatch.series.queue.frames import Frame, Span

STILL_LOW = 0.05  # of the rise: noise about the low is no part of the climb
REAL_STEP = 0.1  # of the rise: a third must gain this, and a fall of this ends the climb


def climb(frames: Sequence[Frame], level: str) -> tuple[Span, float] | None:
    """The frames since the level left its low, and its rise, if it rose in each third of them.

    A burst or a deploy lifts a level once. Only a lasting imbalance lifts it again and again.
    """
    known = [frame for frame in frames if getattr(frame, level) is not None]
    values: list[float] = [getattr(frame, level) for frame in known]
    if len(values) < 3 or values[-1] <= min(values):
        return None
    near_low = min(values) + STILL_LOW * (values[-1] - min(values))
    onset = max(index for index, value in enumerate(values) if value <= near_low)
    rise = values[-1] - values[onset]
    if onset > len(values) - 3 or values[-1] < max(values[onset:]) - REAL_STEP * rise:
        return None
    span = Span(known[onset + 1 :])
    steps = [values[onset], *(getattr(part.frames[-1], level) for part in span.thirds())]
    steady = all(after - before >= REAL_STEP * rise for before, after in pairwise(steps))
    return (span, rise) if steady else None
