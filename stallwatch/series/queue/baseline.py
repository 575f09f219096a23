"""A queue's usual rates, and what its jobs usually do."""

from msgspec import Struct, field

from stallwatch.baselines.mean import RunningMean
from stallwatch.schemas.policy import DAY, HOUR
from stallwatch.series.queue.frames import MOST_KINDS, KindTally, Span, Sums

RATE_MEMORY = HOUR / 2  # traffic follows the day, so its baseline must keep up
JOB_MEMORY = 6 * HOUR  # what a job does changes only with a release
FEW_JOBS = 200  # a sparse queue remembers this many, however long ago
FEW_REPEATS = 0.02  # delivery at least once always repeats some
ENOUGH_JOBS = 5
ENOUGH_ATTEMPTS = 20  # to speak of a usual failure share


def _jobs_remembered(tally: KindTally, seconds: float) -> float:
    jobs = tally.finished / seconds * JOB_MEMORY
    return jobs if jobs > FEW_JOBS else FEW_JOBS


class JobBaseline(Struct, array_like=True, gc=False):
    """Of the queue's jobs, or of one kind."""

    arrivals: RunningMean = field(default_factory=RunningMean)  # a second
    failure: RunningMean = field(default_factory=RunningMean)  # share of attempts
    service: RunningMean = field(default_factory=RunningMean)  # seconds
    longest: float = 0

    def learn(self, tally: KindTally, seconds: float, failures_are_usual: bool) -> None:
        memory = _jobs_remembered(tally, seconds)
        if tally.finished and failures_are_usual:
            self.failure.learn(min(1, tally.failed / tally.finished), tally.finished, memory)
        if tally.timed:
            self.service.learn(tally.work_seconds / tally.timed, tally.timed, memory)
            self.longest = max(tally.longest, self.longest * 0.5 ** (seconds / DAY))


class QueueBaseline(Struct, array_like=True, gc=False):
    overall: JobBaseline = field(default_factory=JobBaseline)
    kinds: dict[str, JobBaseline] = {}
    throughput: RunningMean = field(default_factory=RunningMean)
    running: RunningMean = field(default_factory=RunningMean)
    workers: RunningMean = field(default_factory=RunningMean)
    repeats: RunningMean = field(default_factory=RunningMean)  # share of attempts
    peak_running: float = 0
    service: float | None = None  # the usual seconds an attempt; 0 if too short to measure

    def learn(
        self, span: Span, sums: Sums, failures_are_usual: bool, repeats_are_usual: bool = False
    ) -> None:
        seconds, kinds = span.seconds, span.kinds() if sums.has_kinds else {}
        running, throughput = sums.running, sums.throughput
        for mean, value in (
            (self.overall.arrivals, sums.arrivals),
            (self.throughput, throughput),
            (self.running, running),
            (self.workers, sums.workers),
        ):
            if value is not None:
                mean.learn(value, seconds, RATE_MEMORY)
        faded = self.peak_running * 0.5 ** (seconds / JOB_MEMORY)
        self.peak_running = sums.peak_running if sums.peak_running > faded else faded

        whole = sums.attempts()
        for tally in kinds.values():
            whole.timed += tally.timed
            whole.work_seconds += tally.work_seconds
            whole.repeated += tally.repeated
            whole.longest = max(whole.longest, tally.longest)
        if not whole.timed and running is not None and throughput:  # by Little's law
            whole.timed, whole.work_seconds = throughput * seconds, running * seconds
        self.overall.learn(whole, seconds, failures_are_usual)
        self.service = self.overall.service.usual(ENOUGH_JOBS)
        if whole.finished:
            share = min(whole.repeated / whole.finished, 1 if repeats_are_usual else FEW_REPEATS)
            self.repeats.learn(share, whole.finished, _jobs_remembered(whole, seconds))
        if kinds or self.kinds:
            self._learn_kinds(kinds, seconds, failures_are_usual)

    def _learn_kinds(
        self, kinds: dict[str, KindTally], seconds: float, failures_are_usual: bool
    ) -> None:
        for kind in kinds:
            if kind not in self.kinds and len(self.kinds) < MOST_KINDS:
                self.kinds[kind] = JobBaseline()
        for kind, baseline in self.kinds.items():
            tally = kinds.get(kind) or KindTally()
            baseline.arrivals.learn(tally.arrived / seconds, seconds, RATE_MEMORY)
            baseline.learn(tally, seconds, failures_are_usual)

    def usual_failure(self, kind: str | None = None) -> float | None:
        baseline = self.kinds.get(kind) if kind is not None else None
        own = baseline.failure.usual(ENOUGH_ATTEMPTS) if baseline else None
        return self.overall.failure.usual(ENOUGH_ATTEMPTS) if own is None else own

    def run_limit(self, kind: str) -> float | None:
        """How long a job of this kind can run before it is surely not one of the usual."""
        baseline = self.kinds.get(kind)
        if baseline is None or baseline.service.n < ENOUGH_JOBS:
            return None
        return max(1.5 * baseline.longest, 3 * baseline.service.mean)
