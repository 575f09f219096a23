"""What is known of a queue, and the questions that detectors ask of it."""

from math import inf

from msgspec import field

from stallwatch.baselines.counts import Counts
from stallwatch.baselines.drift import Drift
from stallwatch.baselines.episodes import Episodes
from stallwatch.schemas.policy import HOUR, MINUTE, Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.arrivals import Arrivals
from stallwatch.series.queue.backlogs import Backlogs
from stallwatch.series.queue.baseline import QueueBaseline
from stallwatch.series.queue.batches import Batches
from stallwatch.series.queue.failures import BY_ATTEMPT, BY_JOB, INFERRED, Counting, Failures
from stallwatch.series.queue.frames import Frame, Span
from stallwatch.series.queue.jobs import Jobs
from stallwatch.series.queue.long_runs import LongRuns
from stallwatch.series.queue.partitions import Partition
from stallwatch.series.queue.pauses import Pauses
from stallwatch.series.queue.ring_buffer import RingBuffer

TREND = 15 * MINUTE  # how far back a trend is followed
ENOUGH_FINISHES = 20  # to know a speed to within a quarter
_FAILURE_COUNTS = (Queue.FAILED, Queue.FINISHED)


class QueuePast(RingBuffer, gc=False):
    baseline: QueueBaseline = field(default_factory=QueueBaseline)
    pauses: Pauses = field(default_factory=Pauses)
    backlogs: Backlogs = field(default_factory=Backlogs)
    arrivals: Arrivals = field(default_factory=Arrivals)
    batches: Batches = field(default_factory=Batches)
    failures: Failures = field(default_factory=Failures)
    dead_letters: Counts = field(default_factory=Counts)
    long_runs: LongRuns = field(default_factory=LongRuns)
    depths: Episodes = field(default_factory=Episodes)  # peaks, where nothing tells the wait
    wait_drift: Drift = field(default_factory=Drift)
    failure_drift: Drift = field(default_factory=Drift)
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
    last_measured: float = 0  # when anything but arrivals was last reported
    arrived_unmeasured: float = 0  # since then
    backlogged_since: float | None = None
    interrupted_until: float = 0  # the backlog that a pause or failures leave is no new trend
    is_prompt: bool = False  # the wait is surely under a tenth of the objective
    is_reviewed: bool = False  # it has been calm, and this is a time to look at its habits
    wait_is_told: bool = False

    def measures(self, signal: str) -> bool:
        return signal in self.reported

    @property
    def counts_failures(self) -> bool:
        """Otherwise they are inferred from receives and deletes."""
        return not self.reported.isdisjoint(_FAILURE_COUNTS)

    @property
    def counting(self) -> Counting:
        return BY_JOB if self.jobs else BY_ATTEMPT if self.counts_failures else INFERRED

    @property
    def held(self) -> float | None:
        """How much work the workers hold, of this queue if that is known."""
        if self.now.running is not None:
            return self.now.running
        return 0 if self.stated.get(Queue.LONGEST_RUN) == 0 else self.now.all_running

    def waited(self) -> float:
        """How long the oldest work has waited. An age gauge may count work in flight too."""
        now, since = self.now, self.backlogged_since
        if now.waiting is None or (since is not None and since <= self.first_seen):
            return now.age or 0
        age = 0 if since is None else min(now.age or 0, now.end - since)
        if (self.baseline.service or 0) < self.interval or not self.measures(Queue.ARRIVED):
            return age
        ahead = now.waiting  # first in, first out: it came when all that waits had yet to come
        for frame in reversed(self.last(age)):
            if (ahead := ahead - (frame.arrived or 0)) <= 0:
                return min(age, now.end - frame.start)
        return age

    def pausing(self) -> bool:
        """Whether a pause has begun that may be a stop or a deploy. Time will tell which."""
        pause = self.pauses.current
        return pause is not None and self.now.end - pause.since > self.window / 3

    def keeping_up(self) -> bool | None:
        """Whether jobs get through in the end, however many attempts they take."""
        if not self.measures(Queue.ARRIVED):
            return None
        span = Span(self.last(TREND))
        arrived, succeeded = span.rate("arrived"), span.rate("succeeded")
        return None if arrived is None or succeeded is None else succeeded >= 0.9 * arrived

    def speed(self, policy: Policy) -> float | None:
        """Attempts finished a second while work was waiting, or more if that has just risen."""
        busy, waited = [], None
        for frame in self.last(self.window, self.interrupted_until):
            if (frame.waiting or waited) and frame.end > frame.start:
                busy.append(frame)
            waited = frame.waiting
        if not busy or (whole := (span := Span(busy)).rate("finished")) is None:
            return None
        latest = Span(busy[-(round(len(busy) / 3) or 1) :])
        if (latest.total("finished") or 0) >= ENOUGH_FINISHES:
            return max(whole, latest.rate("finished") or 0)
        if whole * span.seconds >= ENOUGH_FINISHES or self.backlogs.slowness(policy):
            return whole
        return max(whole, self.backlogs.full_speed.mean)

    def wait(self, frame: Frame, speed: float | None) -> float | None:
        """How long work that joined the queue at that frame's end has to wait."""
        if frame.waiting == 0:
            return 0
        if frame.waiting is None or not speed:
            return frame.age
        # One slow partition is not helped by the others, so a group goes by its worst. One that
        # has stopped is another symptom.
        moving = self.partitions and not any(p.waiting_since for p in self.partitions.values())
        return max(frame.waiting / speed, (frame.age or 0) if moving else 0)

    def load(self, span: Span) -> dict[str, float | None]:
        """The rates within a span, beside their baselines."""
        sums, baseline = span.sums(), self.baseline
        return {
            "arrivals": sums.arrivals,
            "failures": sums.failures,
            "throughput": sums.throughput,
            "service": span.service(sums),
            "growth": span.slope("waiting"),
            "attempts": sums.finished,
            "usual_arrivals": baseline.overall.arrivals.usual(),
            "usual_throughput": baseline.throughput.usual(),
            "usual_service": baseline.service,
            "usual_running": baseline.running.usual(),
            "usual_workers": baseline.workers.usual(),
        }

    def run_limit(self, kind: str, policy: Policy) -> float:
        """How long a job may run. A kind that has yet to finish gets the benefit of the doubt."""
        limit = self.baseline.run_limit(kind)
        if limit is None:
            return max(HOUR, 3 * self.baseline.overall.longest)
        # Baselines stand still during a fault, but jobs that have only become slow do finish.
        lately = (frame.kinds[kind].longest for frame in self.frames if kind in frame.kinds)
        return max(policy.pause, limit, 2 * max(lately, default=0))
