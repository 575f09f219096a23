"""Numbers that are judged against their own past."""

from typing import NamedTuple

from msgspec import Struct, field

from stallwatch.baselines.mean import RunningMean
from stallwatch.schemas.policy import DAY, HOUR, MINUTE
from stallwatch.series.pending import Pending
from stallwatch.series.slices import Slice

HIGH = 4
"""Times the usual value. Tails and error counts double and treble with ordinary load."""
PROGRESS = 0.9
"""Recovering means a tenth better than at any time since the worst."""
SHIFT = 3
"""Times, or one part in, the last hour's traffic: more than a day's cycle moves in an hour."""


class Bounds(NamedTuple):
    harmless: float  # below this nobody is hurt, whatever is usual
    suspect: float  # above this it is a fault even where nothing is known of the usual


class Gauge(Struct, gc=False):
    """A number that is bad when high."""

    value: float = 0
    high: Pending = field(default_factory=Pending)
    baseline: RunningMean = field(default_factory=RunningMean, name="norm")  # as stored
    unlearned: float = 0  # seconds that `value` stands for, until it is learned

    @property
    def usual(self) -> float | None:
        return self.baseline.usual(2 * MINUTE)

    def read(self, value: float | None, bounds: Bounds, piece: Slice) -> None:
        if value is None:
            self.miss(piece)
            return
        if self.high.seconds > DAY and value < 2 * bounds.suspect:
            self.baseline = RunningMean()  # bearable, and lived with for a day: the new normal
            self.baseline.learn(value, HOUR, HOUR)
        is_high = value >= bounds.harmless and value >= (
            bounds.suspect if self.usual is None else HIGH * self.usual
        )
        self.high.mark(is_high, piece)
        self.value, self.unlearned = value, 0 if is_high else piece.seconds

    def miss(self, piece: Slice) -> None:
        self.high.mark(None, piece)
        self.unlearned = 0

    def learn(self) -> None:
        self.baseline.learn(self.value, self.unlearned, 6 * HOUR)


class Flow(Struct, gc=False):
    """A rate of traffic, of which a sudden rise or fall is worth a note."""

    rate: float = 0
    shifted: Pending = field(default_factory=Pending)
    baseline: RunningMean = field(default_factory=RunningMean, name="norm")  # as stored

    def read(self, rate: float | None, trickle: float, piece: Slice) -> None:
        if rate is None:
            self.shifted.mark(None, piece)
            return
        if self.shifted.seconds > HOUR:
            self.baseline = RunningMean()
        usual = self.baseline.usual(15 * MINUTE)
        low, high = rate if usual is None else usual, rate
        if low > high:
            low, high = high, low
        self.rate = rate
        self.shifted.mark(high > SHIFT * low and high > trickle, piece)
        if not self.shifted.current:
            self.baseline.learn(rate, piece.seconds, HOUR)
