"""What is usual for a queue."""

from msgspec import Struct, field

from stallwatch.schemas.policy import DAY, HOUR
from stallwatch.signals.norm import Norm
from stallwatch.signals.queue.frames import MOST_KINDS, KindTally, Span

RATE_MEMORY = HOUR / 2  # traffic follows the day, so its norm must keep up
JOB_MEMORY = 6 * HOUR  # what a job does changes only with a release
FEW_JOBS = 200  # a sparse queue remembers this many, however long ago
FEW_REPEATS = 0.02  # delivery at least once always repeats some
ENOUGH_JOBS = 5


class JobNorms(Struct, array_like=True, gc=False):
    """Of the queue's jobs, or of one kind."""

    arrivals: Norm = field(default_factory=Norm)  # a second
    failure: Norm = field(default_factory=Norm)  # share of attempts
    service: Norm = field(default_factory=Norm)  # seconds
    longest: float = 0

    def learn(self, tally: KindTally, seconds: float, failures_are_usual: bool) -> None:
        memory = max(FEW_JOBS, tally.finished / seconds * JOB_MEMORY)
        if tally.finished and failures_are_usual:
            self.failure.learn(min(1, tally.failed / tally.finished), tally.finished, memory)
        if tally.timed:
            self.service.learn(tally.work_seconds / tally.timed, tally.timed, memory)
            self.longest = max(tally.longest, self.longest * 0.5 ** (seconds / DAY))


class Norms(Struct, array_like=True, gc=False):
    overall: JobNorms = field(default_factory=JobNorms)
    kinds: dict[str, JobNorms] = {}
    throughput: Norm = field(default_factory=Norm)
    running: Norm = field(default_factory=Norm)
    workers: Norm = field(default_factory=Norm)
    deaths: Norm = field(default_factory=Norm)  # a second
    repeats: Norm = field(default_factory=Norm)  # share of attempts
    peak_running: float = 0
    service: float | None = None  # the usual seconds an attempt; 0 if too short to measure

    def learn(self, span: Span, failures_are_usual: bool, repeats_are_usual: bool = False) -> None:
        seconds, kinds = span.seconds, span.kinds()
        for norm, value, memory in (
            (self.overall.arrivals, span.rate("arrived"), RATE_MEMORY),
            (self.throughput, span.rate("finished"), RATE_MEMORY),
            (self.running, span.mean("running"), RATE_MEMORY),
            (self.workers, span.mean("workers"), RATE_MEMORY),
            (self.deaths, span.rate("died"), DAY),
        ):
            if value is not None:
                norm.learn(value, seconds, memory)
        busiest = max(frame.running or 0 for frame in span.frames)
        self.peak_running = max(busiest, self.peak_running * 0.5 ** (seconds / JOB_MEMORY))

        whole = KindTally(finished=span.total("finished") or 0, failed=span.total("failed") or 0)
        whole.longest = max((tally.longest for tally in kinds.values()), default=0)
        if service := span.service():
            whole.work_seconds, whole.timed = service[0] * service[1], service[1]
        self.overall.learn(whole, seconds, failures_are_usual)
        self.service = self.overall.service.usual(ENOUGH_JOBS)
        if whole.finished:
            repeated = sum(tally.repeated for tally in kinds.values())
            memory = max(FEW_JOBS, whole.finished / seconds * JOB_MEMORY)
            share = min(repeated / whole.finished, 1 if repeats_are_usual else FEW_REPEATS)
            self.repeats.learn(share, whole.finished, memory)

        for kind in kinds:
            if kind not in self.kinds and len(self.kinds) < MOST_KINDS:
                self.kinds[kind] = JobNorms()
        for kind, norms in self.kinds.items():
            tally = kinds.get(kind) or KindTally()
            norms.arrivals.learn(tally.arrived / seconds, seconds, RATE_MEMORY)
            norms.learn(tally, seconds, failures_are_usual)

    def run_limit(self, kind: str) -> float | None:
        """How long a job of this kind can run before it is surely not one of the usual."""
        norms = self.kinds.get(kind)
        if norms is None or norms.service.n < ENOUGH_JOBS:
            return None
        return max(1.5 * norms.longest, 3 * norms.service.get())
