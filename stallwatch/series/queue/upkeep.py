"""Keeps a queue's past up to date, a frame at a time."""

from itertools import pairwise

from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.records import Form, Sample
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.aligner import FURTHEST_BEHIND
from stallwatch.series.queue import failures, metrics
from stallwatch.series.queue.frames import Frame
from stallwatch.series.queue.past import TREND, QueuePast

MOST_FRAMES = 80
KEPT_FRAMES = 70  # room is made for several at once
FRESH_FRAMES = 20
AMENDABLE = {
    (Queue.ARRIVED, Form.COUNT): "arrived",
    (Queue.STARTED, Form.COUNT): "started",
    (Queue.SUCCEEDED, Form.COUNT): "succeeded",
    (Queue.WAITING, Form.LEVEL): "waiting",
    (Queue.RUNNING, Form.LEVEL): "running",
    (Queue.OLDEST_AGE, Form.LEVEL): "age",
}


class QueueUpkeep(QueuePast, gc=False):
    learned_until: float = 0
    unproven_since: float | None = None  # no job has succeeded since an interruption

    def begin_jobs(self, at: float, policy: Policy) -> None:
        """Job events start, or start again after a gap."""
        self.interval, self.last_measured = policy.pause / 10, 0
        self.reported |= {Queue.FINISHED, Queue.FAILED}
        self.stalls.current = None
        if self.jobs and not self.jobs.serial:
            self.first_seen = at
        self.append(Frame(at, at), policy)

    def append(self, frame: Frame, policy: Policy) -> None:
        before, stalls = self.now if self.recent else None, self.stalls
        if frame.start < self.first_seen:
            self.first_seen = frame.start
        if frame.start == frame.end:  # after a gap, trends start again
            self.stowed, self.recent = [], []
            self.backlogged_since, self.last_arrival = None, frame.end
        usual = self.norms.throughput.get()
        stalls.step(frame, before, usual, self.critical_after(policy) if stalls.current else 0)
        if stalls.current and stalls.is_interruption(frame.end, usual, policy.pause / 2):
            self.interrupted_until = frame.end  # even one that is too short to page
        if (
            self.excess_failures
            or self.streaks
            or (frame.failed and not failures.are_few(frame, policy))
        ):
            self._follow_failures(frame, policy)
        if frame.died:
            self.last_death = frame.end
        if not frame.waiting:
            self.backlogged_since = None
        elif self.backlogged_since is None:
            self.backlogged_since = frame.start
        if frame.succeeded or (frame.succeeded is None and frame.moved is not False):
            self.unproven_since = None
        service = self.norms.service or 0
        self.window = max(
            policy.pause,
            2 * self.interval,
            2 * stalls.cadence if stalls.rounds else 0,
            3 * service if service < HOUR else 3 * HOUR,
        )
        self.recent.append(frame)
        self.now = frame
        if len(self.recent) > MOST_FRAMES:
            self._make_room()
        self.is_prompt = frame.waiting == 0 or self._surely_prompt(policy)

    def _surely_prompt(self, policy: Policy) -> bool:
        """Even if nothing else had finished in the window, which is far quicker to work out."""
        now = self.now
        if now.waiting is None or not now.finished:
            return False
        wait = now.waiting * (now.end - self.last(self.window)[0].start) / now.finished
        short = self.objective(policy) / 10
        return 0 < wait < short and not (self.partitions and (now.age or 0) >= short)

    def _follow_failures(self, frame: Frame, policy: Policy) -> None:
        if frame.kinds or self.streaks:
            failures.update_streaks(self.streaks, frame)
        failed, finished = failures.all_kinds(frame)
        excess = failed - failures.too_many(self.usual_failure(), policy) * finished
        excess += self.excess_failures
        self.excess_failures = excess if excess > 0 else 0

    def _make_room(self) -> None:
        """Old idle frames are joined first, so that a sparse queue remembers for longer."""
        kept: list[Frame] = []
        for frame in self.unstow()[:-FRESH_FRAMES]:
            if kept and frame.idle and kept[-1].idle and frame.end <= self.learned_until:
                frame.start = kept.pop().start
            kept.append(frame)
        self.recent = (kept + self.recent[-FRESH_FRAMES:])[-KEPT_FRAMES:]

    def stow_the_past(self) -> None:
        """Frames that hold no run of failures matter only to trends and to a stop of arrivals."""
        if self.excess_failures or self.norms.kinds or self.jobs:
            return
        end, arrival = self.now.end, self.last_arrival
        reach = end - max(FURTHEST_BEHIND, 2 * self.window, 4 * (self.norms.service or 0))
        self.stow(
            end - self.window,
            lambda old: old.end > reach or (old.start < arrival < old.end + TREND),
        )

    def amend(self, sample: Sample, interval: float) -> None:
        series = sample.series
        name = AMENDABLE.get((series.signal, series.form))
        if name is None or series.labels or series.instance or self.dead_letter_of is not None:
            return
        for before, frame in pairwise(self.unstow()):
            if not frame.start < sample.ts <= frame.end:
                continue
            if series.form is Form.COUNT:
                share = min(1, interval / frame.seconds)
                rest = (getattr(frame, name) or 0) * (1 - share)
                setattr(frame, name, rest + sample.value * min(1, frame.seconds / interval))
            elif getattr(frame, name) is None or sample.ts == frame.end:
                setattr(frame, name, sample.value)
            if not self.counts_failures:
                frame.finished = frame.failed = None
                metrics.complete(frame, before)
