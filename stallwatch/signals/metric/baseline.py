"""A river anomaly detector that asks of each value: has the series done this before?"""

from collections.abc import Iterator
from math import sqrt
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field
from river import base  # river.anomaly would load SciPy

from stallwatch.schemas.policy import DAY
from stallwatch.signals.metric.memories import Bounds, Cycle, State, States

RECENT, SLOW, JITTER = 4, 25, 50  # the steps that each mean looks back over
LEAST_STEPS = 96  # and a whole day, before anything is judged
UPSET = 48  # steps after an unusual one that are taken for the same event

# What counts as new. Each is a share of the range of the thing that is measured.
NEW_STATE = 0.07
NEW_JITTER = 0.1
NEW_OFFSET = 0.25

Aspect = Literal["state", "jitter", "day", "week"]


class Surprise(NamedTuple):
    score: float  # above 1 is unusual
    aspect: Aspect
    value: float
    expected: float


class Learned(Struct):
    """All that a Baseline knows, as plain numbers."""

    steps: int = 0
    first: float = 0
    state: State = (0, 0, 0)
    jitter: float = 0  # the mean change from one value to the next
    upset_until: int = 0
    states: States = field(default_factory=States)
    jitters: Bounds = field(default_factory=Bounds)  # of its root, so that a fall can show too
    # The day's slow offset shows a drift. The week fits better, so its offset can be quick.
    day: Cycle = field(default_factory=lambda: Cycle.of(24, SLOW))
    week: Cycle = field(default_factory=lambda: Cycle.of(7 * 24, 2 * RECENT))


class Baseline(base.AnomalyDetector):
    """Takes `{"ts": epoch seconds, "value": number}`, in time order and 5 minutes or more apart.

    A score above 1 is unusual. As with any river detector, score a point before learning it.
    """

    def __init__(self) -> None:
        self.learned = Learned()

    @classmethod
    def knowing(cls, learned: Learned) -> "Baseline":
        """A detector that goes on from this state, and updates it in place."""
        baseline = cls.__new__(cls)
        baseline.learned = learned
        return baseline

    def score_one(self, x: dict[Any, Any]) -> float:
        return max((each.score for each in self._surprises(x["ts"], x["value"])), default=0)

    def explain_one(self, x: dict[Any, Any]) -> Surprise | None:
        """What is unusual about the point, if anything. Of several things, the easiest to tell."""
        unusual = (each for each in self._surprises(x["ts"], x["value"]) if each.score > 1)
        return next(unusual, None)

    def learn_one(self, x: dict[Any, Any]) -> None:
        self.learn_judged(x, unusual=self.score_one(x) > 1)

    def learn_judged(self, x: dict[Any, Any], unusual: bool) -> None:
        """Spares a second scoring, for a caller that has just judged the point."""
        known, ts, value = self.learned, x["ts"], x["value"]
        if unusual:
            known.upset_until, value = known.steps + UPSET, known.states.tamed(value)
        if not known.steps:
            known.first = ts
        upset = known.steps < known.upset_until
        known.state, known.jitter = self._after(value)
        known.states.learn(known.state, known.steps)
        if known.steps >= SLOW:
            known.jitters.learn(sqrt(known.jitter), at_once=upset)
        known.day.learn(ts, value, upset)
        known.week.learn(ts, value, upset)
        known.steps += 1

    def _after(self, value: float) -> tuple[State, float]:
        """The state and the jitter with this value. A young mean is that of all its values."""
        steps, jitter = self.learned.steps, self.learned.jitter
        previous, recent, slow = self.learned.state
        recent += (value - recent) / min(steps + 1, RECENT)
        slow += (value - slow) / min(steps + 1, SLOW)
        if steps:
            jitter += (abs(value - previous) - jitter) / min(steps, JITTER)
        return (value, recent, slow), jitter

    def _surprises(self, ts: float, value: float) -> Iterator[Surprise]:
        known = self.learned
        if known.steps < LEAST_STEPS or ts - known.first < DAY:
            return
        state, jitter = self._after(value)
        span = known.states.span(value)
        cycles: dict[Aspect, Cycle] = {"day": known.day, "week": known.week}
        for aspect, cycle in cycles.items():
            if (offset := cycle.offset_with(ts, value)) is not None:
                excess = cycle.bounds.excess(offset, NEW_OFFSET, span / 50)
                yield Surprise(excess, aspect, value, cycle.usual(ts) or 0)

        # Noise alone puts a series in slightly new states, so a noisy one gets more room.
        gap = known.states.nearest(state)[0] / (NEW_STATE * span + jitter / 4)
        yield Surprise(gap, "state", value, known.state[2])

        bounds = known.jitters
        excess = bounds.excess(sqrt(jitter), NEW_JITTER, sqrt(span) / 1000)
        yield Surprise(excess, "jitter", jitter, ((bounds.low + bounds.high) / 2) ** 2)
