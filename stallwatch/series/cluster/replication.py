"""How many partitions lack replicas or a leader, and what led to that."""

from math import exp

from msgspec import Struct, field

from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster.gauge import PROGRESS
from stallwatch.series.cluster.readings import add, led, of_controller, ticking
from stallwatch.series.pending import Pending
from stallwatch.series.slices import Slice

MOST_BOUTS = 100


class Replication(Struct, gc=False):
    """The gauges open and close an episode. The meters only explain it, as they never balance."""

    under_replicated: float | None = None
    under_min_isr: float = 0
    offline: float = 0
    behind: Pending = field(default_factory=Pending)
    unwritable: Pending = field(default_factory=Pending)
    leaderless: Pending = field(default_factory=Pending)
    always_under_min_isr: float = 0  # topics with fewer replicas than their minimum
    replicas_at_rest: float | None = None
    reassigning: bool = False
    worst: float = 0
    best: float = 0
    progressed_at: float = 0
    complaining: list[str] = field(default_factory=list)  # leaders with followers behind
    relieved: list[str] = field(default_factory=list)  # those that stopped, in this episode
    shrank_at: float = 0
    shrink_rate: float = 0  # at that time
    shrinks: float = 0  # since `behind` began, like `expands`
    expands: float = 0
    bouts: list[float] = field(default_factory=list)  # when whole ISRs last shrank
    healed: bool = True  # since the last bout

    @property
    def harmed_since(self) -> float | None:
        onsets = (self.behind.since, self.leaderless.since)
        return min((since for since in onsets if since is not None), default=None)

    def absorb(self, piece: Slice, parts: dict[str, Slice]) -> None:
        was_behind = self.behind.current
        behind = self.under_replicated = _under_replicated(piece, parts)
        self.behind.mark(None if behind is None else behind > 0, piece)

        offline = of_controller(piece, Broker.OFFLINE_PARTITIONS)
        self.offline = offline or 0
        self.leaderless.mark(None if offline is None else offline > 0, piece)

        under_min = add(led(own, Broker.UNDER_MIN_ISR) for own in parts.values())
        if behind == 0:
            self.always_under_min_isr = under_min or 0
        self.under_min_isr = max(0, (under_min or 0) - self.always_under_min_isr)
        self.unwritable.mark(None if under_min is None else self.under_min_isr > 0, piece)

        replicas = add(led(own, Broker.PARTITIONS) for own in parts.values())
        if behind:
            self._follow_progress(behind, parts, piece.end)
            self.reassigning |= (replicas or 0) > (self.replicas_at_rest or float("inf"))
        elif behind == 0:
            self.worst, self.reassigning, self.replicas_at_rest = 0, False, replicas
            self.complaining, self.relieved = [], []
        self._read_meters(piece, was_behind)

    def _follow_progress(self, behind: float, parts: dict[str, Slice], now: float) -> None:
        if behind > self.worst:
            self.worst = self.best = behind
        elif behind <= PROGRESS * self.best:
            self.best, self.progressed_at = behind, now
        # In a rolling restart the count can stay the same while it passes from broker to broker.
        counts = {name: led(own, Broker.UNDER_REPLICATED) for name, own in parts.items()}
        for name in self.complaining:
            if counts.get(name) == 0 and name not in self.relieved:
                self.relieved.append(name)
                self.progressed_at = now
        self.complaining = [name for name, count in counts.items() if count]

    def _read_meters(self, piece: Slice, was_behind: bool) -> None:
        shrinks, expands = piece.events(Broker.ISR_SHRINKS), piece.events(Broker.ISR_EXPANDS)
        # A one-minute rate fades slowly, and what is left of the last shrinks is not new.
        rate = ticking(piece, Broker.ISR_SHRINKS)
        faded = exp(min(0, piece.interval + self.shrank_at - piece.end) / MINUTE)
        if shrank := rate > 1.5 * faded * self.shrink_rate:
            self.shrank_at, self.shrink_rate = piece.end, rate
        if not self.behind.current and piece.end - self.shrank_at > piece.interval:
            self.shrinks = self.expands = 0
        self.shrinks += shrinks or 0
        self.expands += expands or 0

        # The meters miss some changes, and the gauge misses what passes between two samples.
        began = shrank or self.behind.since == piece.end
        # Brokers that are scraped in turn report one bout up to an interval apart.
        apart = not self.bouts or piece.end - self.bouts[-1] > 1.5 * piece.interval
        if began and self.healed and apart:
            self.bouts, self.healed = [*self.bouts, piece.end][-MOST_BOUTS:], False
        elif not self.behind.current and (expands or was_behind):
            self.healed = True


def _under_replicated(piece: Slice, parts: dict[str, Slice]) -> float | None:
    """Leaders count their own partitions. Failing that, each kafka_exporter flags them all."""
    counted = add(led(own, Broker.UNDER_REPLICATED) for own in parts.values())
    if counted is not None or not piece.has(Broker.UNDER_REPLICATED):
        return counted
    return max(own.events(Broker.UNDER_REPLICATED) or 0 for own in parts.values())
