"""Event time for a queue that sends job events, where silence too means something."""

from collections.abc import Iterator
from math import ceil, floor, inf

from msgspec import Struct, field

from stallwatch.schemas.policy import DAY, MINUTE, Policy
from stallwatch.schemas.records import JobEvent, Sample
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.deaths import Deaths
from stallwatch.series.queue.frames import Frame
from stallwatch.series.queue.history import QueueHistory
from stallwatch.series.queue.jobs import Jobs
from stallwatch.series.queue.shared import SharedSignals

STRAY = 30 * DAY  # an event this far from all others has a wrong clock
LONGEST_STEP = 5 * MINUTE


class JobWatermark(Struct, gc=False):
    """Cuts frames as events pass, and in their absence as arrival time does."""

    queue: str = ""
    newest: float = -inf
    lag: float = 0  # how far behind their arrival the events run
    resumed: bool = False
    unfollowed: float = 0  # waiting jobs that a table only counts
    unfollowed_before: float = 0  # at the last cut
    first_read: float | None = None
    deaths: Deaths = field(default_factory=Deaths)

    def accepts(self, ts: float) -> bool:
        return ts > self.newest - STRAY

    def resume(self, blind_for: float) -> None:
        self.lag += blind_for
        self.resumed = True

    def take_within_frame(
        self, record: JobEvent | Sample, arrived: float, history: QueueHistory, policy: Policy
    ) -> bool:
        """The usual case of `take`: an event that closes no frame."""
        jobs, ts, step = history.jobs, record.ts, policy.pause / 10
        if jobs is None or self.resumed or type(record) is not JobEvent:
            return False
        if not self.newest - STRAY < ts <= jobs.start + step:
            return False
        if ts > self.newest:
            self._note_time(ts, arrived, step)
        jobs.apply(record)
        return True

    def _note_time(self, ts: float, arrived: float, step: float) -> None:
        if ts > self.newest:
            # Waiting for the tick to close is no lag.
            self.newest, self.lag = ts, (arrived - ts if arrived - ts > step else 0)

    def take(
        self,
        record: JobEvent | Sample,
        arrived: float,
        history: QueueHistory,
        policy: Policy,
        shared: SharedSignals,
    ) -> Iterator[float]:
        """Apply an event or a table's heartbeat. Yields the end of each frame that this closes."""
        ts, step = record.ts, policy.pause / 10
        begins = (ceil(ts / step) - 1) * step
        jobs = history.jobs
        # An event years before all others was a stray. A table's old rows are real.
        after_stray = isinstance(record, JobEvent) and ts > self.newest + STRAY
        if jobs is None or (after_stray and len(jobs.jobs) < 10):
            jobs = history.jobs = Jobs(begins)
            history.begin_jobs(begins, policy)
            self.queue = record.subject.name
        elif self.resumed and begins > jobs.start + policy.pause:
            jobs.start = begins  # what happened while we could not look is unknown
            history.begin_jobs(begins, policy)
        self.resumed = False
        while jobs.start < begins:
            yield self._cut(min(self._next_cut(jobs, policy), begins), history, policy, shared)
        self._note_time(ts, arrived, step)
        if isinstance(record, JobEvent):
            jobs.apply(record)
            return
        jobs.last_event, jobs.sees_arrivals, jobs.sees_starts = max(ts, jobs.last_event), True, True
        # Of one time's statements this comes last, and without it there are none.
        self.unfollowed = record.value if record.series.signal == Queue.UNFOLLOWED else 0
        if self.first_read in (None, ts):  # what was there already has not just arrived
            self.first_read, self.unfollowed_before = ts, self.unfollowed
        if record.series.signal == Queue.SNAPSHOT and ts > jobs.start:
            yield self._cut(ts, history, policy, shared)

    def cut_next(self, history: QueueHistory, policy: Policy, shared: SharedSignals) -> float:
        """For when that is due, though no event has closed the frame."""
        assert history.jobs is not None
        return self._cut(self._next_cut(history.jobs, policy), history, policy, shared)

    def due(self, history: QueueHistory, policy: Policy) -> float:
        return self._next_cut(history.jobs, policy) + self.lag if history.jobs else inf

    def _next_cut(self, jobs: Jobs, policy: Policy) -> float:
        """The longer nothing has happened, the less there is to gain by looking often."""
        step = policy.pause / 10
        end = jobs.start + step
        if jobs.start - self.newest > 20 * step:
            quiet = jobs.start - max(self.newest, jobs.last_due)
            longest = LONGEST_STEP if quiet < 2 * DAY else inf
            end = jobs.start + max(step, min(quiet / 20, longest))
            if jobs.later:
                end = min(end, max(jobs.later[0][0], jobs.start) + step)
        return floor(end / step + 1e-6) * step

    def _cut(
        self, end: float, history: QueueHistory, policy: Policy, shared: SharedSignals
    ) -> float:
        jobs = history.jobs
        assert jobs is not None
        peak = history.baseline.peak_running
        recent = [len(jobs.running), *[frame.running or 0 for frame in history.recent[-2:]]]
        idle = max(recent) <= peak - max(1, peak / 4) or (not any(recent) and len(recent) > 2)
        frame: Frame = jobs.cut(end, lambda kind: history.run_limit(kind, policy), idle)
        if self.unfollowed or self.unfollowed_before:
            more, self.unfollowed_before = self.unfollowed - self.unfollowed_before, self.unfollowed
            frame.waiting = (frame.waiting or 0) + self.unfollowed
            frame.arrived = max(0, (frame.arrived or 0) + more)
        frame.workers = history.stated.get(Queue.WORKERS)
        history.unregistered = tuple(
            kind
            for kind, waiting in (jobs.waiting.items() if shared.registered else ())
            if waiting and shared.is_registered(self.queue, kind) is False
        )
        if jobs.sees_arrivals and not history.measures(Queue.ARRIVED):
            history.reported |= {Queue.ARRIVED, Queue.WAITING}
        if history.dead_letter_of is not None:
            frame = self.deaths.in_dead_letter_queue(frame, history.now, jobs.sees_arrivals)
        history.append(frame, policy)
        return end
