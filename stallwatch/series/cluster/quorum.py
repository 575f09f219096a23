"""What the controllers say of themselves and of their work."""

from collections.abc import Callable
from math import ceil

from msgspec import Struct, field

from stallwatch.baselines.mean import RunningMean
from stallwatch.schemas.policy import MINUTE, Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster.gauge import Bounds, Gauge
from stallwatch.series.cluster.readings import of_controller
from stallwatch.series.pending import Pending
from stallwatch.series.slices import Slice

ELECTION_RATE = Bounds(harmless=3 / MINUTE, suspect=3 / MINUTE)
"""A rolling restart makes two for each broker, and takes at least a minute over each."""
QUEUED_EVENTS = Bounds(harmless=50, suspect=100)


class Quorum(Struct, gc=False):
    active: list[str] = field(default_factory=list)
    reporting: int = 0
    headless: Pending = field(default_factory=Pending)
    split: Pending = field(default_factory=Pending)
    unclean: list[tuple[float, float]] = field(default_factory=list)  # when, and how many
    elections: Gauge = field(default_factory=Gauge)  # a second
    last_minute: RunningMean = field(default_factory=RunningMean)  # the same
    elected_at: float = 0
    election_ms: float | None = None
    queue: Gauge = field(default_factory=Gauge)

    def absorb(self, piece: Slice, policy: Policy, unheard: Callable[[], int]) -> None:
        """`unheard` controllers may be running, and even active, though they do not report."""
        claims = piece.readings(Broker.ACTIVE_CONTROLLERS)
        # MSK reports one number for the cluster, perhaps as an average over its brokers.
        self.active = [r.instance for r in claims if r.value for _ in range(min(ceil(r.value), 9))]
        self.active.sort()
        self.reporting = len(claims)
        unknown = not claims or (not self.active and unheard() > 0)
        self.headless.mark(None if unknown else not self.active, piece)
        self.split.mark(len(self.active) > 1 if claims else None, piece)

        kept = max(policy.pause, 2 * piece.interval)
        self.unclean = [entry for entry in self.unclean if piece.end - entry[0] < kept]
        if unclean := of_controller(piece, Broker.UNCLEAN_ELECTIONS):
            self.unclean.append((piece.end, unclean))

        self.elections.read(self._election_rate(piece), ELECTION_RATE, piece)
        self.election_ms = of_controller(piece, Broker.ELECTION_MS)
        self.queue.read(of_controller(piece, Broker.CONTROLLER_QUEUE), QUEUED_EVENTS, piece)

    def _election_rate(self, piece: Slice) -> float | None:
        """Smoothed over the pauses between elections, but zero once they stop."""
        elections = of_controller(piece, Broker.ELECTIONS)
        if elections is None or not piece.seconds:
            return None
        self.last_minute.learn(elections / piece.seconds, piece.seconds, MINUTE)
        if elections:
            self.elected_at = piece.end
        return self.last_minute.mean if piece.end - self.elected_at < MINUTE else 0
