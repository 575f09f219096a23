"""What is known of a queue, and the questions that detectors ask of it."""

from math import inf

from msgspec import field

from stallwatch.schemas.findings import Facts
from stallwatch.schemas.policy import DEFAULT_OBJECTIVE, HOUR, MINUTE, Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.batches import Batches
from stallwatch.series.queue.failures import Streak, all_kinds, failing_span
from stallwatch.series.queue.frames import Frame, Span
from stallwatch.series.queue.jobs import Jobs
from stallwatch.series.queue.norms import Norms
from stallwatch.series.queue.partitions import Partition
from stallwatch.series.queue.reel import Reel
from stallwatch.series.queue.season import Season
from stallwatch.series.queue.stalls import Stalls

TREND = 15 * MINUTE  # how far back a trend is followed
ENOUGH_ATTEMPTS = 20  # to speak of a usual failure share


class QueuePast(Reel, gc=False):
    norms: Norms = field(default_factory=Norms)
    season: Season = field(default_factory=Season)
    stalls: Stalls = field(default_factory=Stalls)
    batches: Batches = field(default_factory=Batches)
    streaks: dict[str, Streak] = field(default_factory=dict)
    partitions: dict[str, Partition] = field(default_factory=dict)
    jobs: Jobs | None = None
    # The signals that were measured, as against worked out
    reported: frozenset[str] = frozenset()
    # Levels that frames do not carry, such as the retention
    stated: dict[str, float] = field(default_factory=dict)
    # Waiting kinds that no registry lists
    unregistered: tuple[str, ...] = ()
    shared_service: float | None = None  # the usual service time over all queues
    dead_letter_of: str | None = None
    ordered: bool = False  # a FIFO queue
    interval: float = MINUTE
    window: float = 0  # how far back "now" reaches
    first_seen: float = inf
    excess_failures: float = 0  # over the share that is a fault, summed since that was nil
    last_death: float = -inf
    last_arrival: float = 0
    last_measured: float = 0  # when anything but arrivals was last reported
    arrived_unmeasured: float = 0  # since then
    backlogged_since: float | None = None
    interrupted_until: float = 0  # the backlog that a stop or failures leave is no new trend
    lull_expected: float = 0  # the arrival rate that an open lull was found to lack
    is_prompt: bool = False  # the wait is surely under a tenth of the objective

    def measures(self, signal: str) -> bool:
        return signal in self.reported

    @property
    def counts_failures(self) -> bool:
        """Otherwise they are inferred from receives and deletes."""
        return "failed" in self.reported or "finished" in self.reported

    def objective(self, policy: Policy) -> float:
        """By default a job may wait as long as one job runs, which any busy queue asks of it."""
        service = self.norms.service or 0
        objective = policy.objective or (
            service if service > DEFAULT_OBJECTIVE else DEFAULT_OBJECTIVE
        )
        retention = (policy.retention or self.stated) and self.retention(policy)
        return min(objective, retention / 2) if retention else objective

    def critical_after(self, policy: Policy) -> float:
        return policy.critical_after or 3 * self.objective(policy)

    def retention(self, policy: Policy) -> float | None:
        return policy.retention or self.stated.get(Queue.RETENTION)

    def deadlines(self, policy: Policy) -> Facts:
        facts: Facts = {
            "objective": self.objective(policy),
            "critical_after": self.critical_after(policy),
        }
        if (retention := self.retention(policy)) and self.now.age and self.now.waiting != 0:
            facts["expires_in_seconds"] = max(0, retention - self.now.age)
        return facts

    def patience(self, policy: Policy) -> float:
        """How long work may wait with nothing moving: a pause, or half a stated objective."""
        objective = policy.objective or DEFAULT_OBJECTIVE
        patience = max(policy.pause, min((policy.objective or 0) / 2, TREND))
        if cadence := self.stalls.cadence:
            return max(patience, min(1.5 * cadence + self.interval, policy.objective or inf))
        # Until it has been seen to flow, a queue may be one whose consumers work in rounds.
        young = self.now.end - self.first_seen < 2 * TREND
        doubt = young and not self.stalls.flowed and not self.plainly_stopped(policy)
        return max(patience, objective) if doubt else patience

    def plainly_stopped(self, policy: Policy) -> bool:
        """What needs no history to be believed."""
        return self.now.workers == 0 or (self.now.age or 0) >= self.objective(policy)

    def pausing(self) -> bool:
        """Whether a stall has begun that may be a stop or a deploy. Time will tell which."""
        stall = self.stalls.current
        return stall is not None and self.now.end - stall.since > self.window / 3

    def usual_failure(self, kind: str | None = None) -> float | None:
        norms = self.norms.kinds.get(kind) if kind is not None else None
        own = norms.failure.usual(ENOUGH_ATTEMPTS) if norms else None
        return self.norms.overall.failure.usual(ENOUGH_ATTEMPTS) if own is None else own

    def failing(self, policy: Policy, by_job: bool, at_once: bool = False) -> Span | None:
        if self.excess_failures < 1:
            return None
        return failing_span(self.frames, all_kinds, self.usual_failure(), policy, by_job, at_once)

    def keeping_up(self) -> bool | None:
        """Whether jobs get through in the end, however many attempts they take."""
        if not self.measures(Queue.ARRIVED):
            return None
        span = Span(self.last(TREND))
        arrived, succeeded = span.rate("arrived"), span.rate("succeeded")
        return None if arrived is None or succeeded is None else succeeded >= 0.9 * arrived

    def capacity(self) -> float | None:
        """Attempts finished a second while work was waiting, or more if that has just risen."""
        busy, waited = [], None
        for frame in self.last(self.window, self.interrupted_until):
            if (frame.waiting or waited) and frame.end > frame.start:
                busy.append(frame)
            waited = frame.waiting
        whole = Span(busy).rate("finished") if busy else None
        if whole is None or self.stalls.cadence:
            return whole
        latest = Span(busy[-(round(len(busy) / 3) or 1) :])
        if (latest.total("finished") or 0) < 20:
            return whole
        return max(whole, latest.rate("finished") or 0)

    def wait(self, frame: Frame, capacity: float | None) -> float | None:
        """How long work that joined the queue at that frame's end has to wait."""
        if frame.waiting == 0:
            return 0
        if frame.waiting is None or not capacity:
            return frame.age
        # One slow partition is not helped by the others, so a group goes by its worst. One that
        # has stopped is another symptom.
        moving = self.partitions and not any(p.waiting_since for p in self.partitions.values())
        return max(frame.waiting / capacity, (frame.age or 0) if moving else 0)

    def load(self, span: Span) -> Facts:
        """The rates within a span, beside their norms."""
        service, norms = span.service(), self.norms
        numbers = {
            "arrivals": span.rate("arrived"),
            "failures": span.rate("failed"),
            "throughput": span.rate("finished"),
            "service": service[0] if service else None,
            "growth": span.slope("waiting"),
            "attempts": span.total("finished"),
            "usual_arrivals": norms.overall.arrivals.usual(),
            "usual_throughput": norms.throughput.usual(),
            "usual_service": norms.service,
            "usual_running": norms.running.usual(),
            "usual_workers": norms.workers.usual(),
        }
        return {name: value for name, value in numbers.items() if value is not None}

    def run_limit(self, kind: str, policy: Policy) -> float:
        """How long a job may run. A kind that has yet to finish gets the benefit of the doubt."""
        limit = self.norms.run_limit(kind)
        if limit is None:
            return max(HOUR, 3 * self.norms.overall.longest)
        # Norms stand still during a fault, but jobs that have only become slow do finish.
        lately = (frame.kinds[kind].longest for frame in self.frames if kind in frame.kinds)
        return max(policy.pause, limit, 2 * max(lately, default=0))
