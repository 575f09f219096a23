"""Checks a queue's depth and age against its other numbers, and sets aside one that is wrong."""

from math import inf

from msgspec import Struct

from stallwatch.schemas.phrases import count, duration, number
from stallwatch.schemas.policy import MINUTE
from stallwatch.series.queue.frames import Frame
from stallwatch.series.queue.metrics import UNCOUNTED_EXITS

MEMORY = 0.95  # the weight of the past at each frame, so that the last twenty or so count
BALANCED = 0.25  # of the flow, which counters and gauges that are read apart may leave unexplained
MANY = 10  # jobs: more than a scrape can catch between one count and the next
REFRESH = 5 * MINUTE  # a gauge may move only once in a CloudWatch period


class DepthCheck(Struct, array_like=True, gc=False):
    """Work is conserved: what arrived and was not taken is waiting.

    Counters overrule the gauge only while it stands still, and only if they have balanced before.
    Many never do: they count scheduled jobs, or the work of only some of the workers.
    """

    gauge: float | None = None
    flow: float = 0  # recent arrivals
    unexplained: float = 0  # and by how much the gauge strayed from the counters meanwhile
    owed: float = 0  # what the counters have added to the gauge since it stood still
    frames: int = 0  # of that
    is_doubted: bool = False

    def check(self, frame: Frame, before: Frame | None) -> None:
        """For a frame whose arrivals were counted, and before anything is inferred."""
        gauge, last, arrived = frame.waiting, self.gauge, frame.arrived
        self.gauge, taken = gauge, _taken(frame, before)
        if gauge is None or last is None or arrived is None or taken is None:
            self.owed, self.frames, self.is_doubted = 0, 0, False
            return
        # A gauge that has failed often falls to 0 first.
        is_still = gauge == last or not (gauge or self.frames)
        if is_still and self._follow(frame, gauge, arrived, taken):
            return
        if self.frames:  # what the gauge now does makes up for that time
            self.owed, self.frames, self.is_doubted = 0, 0, False
        elif arrived or taken:
            self.flow = MEMORY * self.flow + arrived
            self.unexplained = MEMORY * self.unexplained + abs(arrived - taken - gauge + last)

    def _follow(self, frame: Frame, gauge: float, arrived: float, taken: float) -> bool:
        """Whether the counters tell another story than a gauge that stands still."""
        if not self.frames:
            # Fewer finishes may be only a worker that is not scraped. Next to none are a stop.
            usual = (1 - MEMORY) * self.flow
            least = usual if usual < arrived else arrived
            fills = taken < UNCOUNTED_EXITS * least and gauge < arrived + MANY
            empties = gauge >= MANY and taken > arrived
            trusted = self.flow >= MANY and self.unexplained <= BALANCED * self.flow
            if not (trusted and (fills or empties)):
                return False
        if self.owed > 0:  # it errs low, so that it cannot outlast the backlog
            self.owed = max(0, self.owed + arrived - (1 + UNCOUNTED_EXITS) * taken)
        else:
            self.owed = max(-gauge, self.owed + arrived - taken)
        if not self.owed or (self.owed > 0 and frame.empty_polls):
            return False
        self.frames += 1
        # Counters come a frame early or late, and a cached gauge is as long behind.
        self.is_doubted |= self.frames > 1 and abs(self.owed) >= max(MANY, gauge / 2)
        if self.is_doubted:
            frame.waiting = gauge + self.owed
            if not (frame.age and self.owed > 0):
                frame.age = None  # it comes from the same place
        return True

    def doubt(self, waiting: float) -> str:
        return (
            f"The depth reads {number(self.gauge or 0)}, but is doubted: by the counts of what came"
            f" and went, about {count(waiting, 'job')} wait."
        )


def _taken(frame: Frame, before: Frame | None) -> float | None:
    if frame.started is not None:
        return frame.started
    ended = frame.finished
    if ended is None and frame.succeeded is not None:
        ended = frame.succeeded + (frame.failed or 0)
    if ended is None or before is None or frame.running is None or before.running is None:
        return ended
    taken = ended + frame.running - before.running
    return taken if taken > 0 else 0


class AgeCheck(Struct, array_like=True, gc=False):
    """Waiting work ages a second a second, and only while some waits.

    So a few stranded messages keep their age however briskly others pass: theirs grew from
    nothing, goes on growing, and the queue is never empty.
    """

    gauge: float = inf
    moved_at: float = 0
    jumped_to: float = inf  # faster than the clock, with no work added that could be so old
    empty: float = 0  # how often of late it was high with nothing there
    is_doubted: bool = False

    def check(self, frame: Frame, before: Frame | None, interval: float) -> None:
        age, last, slack = frame.age, self.gauge, REFRESH + 2 * interval
        if age is None:
            return
        moved_at, self.gauge = self.moved_at, age
        if age != last:
            self.moved_at = frame.end
        if age <= slack or before is None or not frame.seconds:
            self.jumped_to, self.empty, self.is_doubted = inf, 0, False
            return
        waiting, waited = frame.waiting or 0, before.waiting or 0
        if age > last + frame.seconds + slack and waiting <= 2 * waited + (frame.finished or MANY):
            self.jumped_to = age
        elif age < self.jumped_to / 2:
            self.jumped_to = inf
        # Depth is approximate, so one empty reading proves nothing.
        self.empty = MEMORY * self.empty + (frame.waiting == 0 and not frame.running)
        pinned = age == last and frame.end - moved_at > 2 * slack
        if self.jumped_to < inf or pinned:
            keeps_up = waiting < waited if frame.finished is None else frame.finished > waiting
            self.is_doubted |= keeps_up
        else:
            self.is_doubted &= self.empty > 0.1
        self.is_doubted |= self.empty > 1.5
        if self.is_doubted:
            frame.age = None

    def doubt(self) -> str:
        return f"The oldest age reads {duration(self.gauge)}, but is doubted: the queue kept up."
