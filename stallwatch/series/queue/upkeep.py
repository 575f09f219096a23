"""Keeps a queue's past up to date, a frame at a time."""

from copy import copy
from itertools import pairwise
from math import inf

from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.records import Form, Sample
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.aligner import FURTHEST_BEHIND
from stallwatch.series.queue import limits, metrics
from stallwatch.series.queue.backlogs import Backlog, least_speed
from stallwatch.series.queue.frames import Frame, Span
from stallwatch.series.queue.past import ENOUGH_FINISHES, QueuePast

MOST_FRAMES = 80
KEPT_FRAMES = 70  # room is made for several at once
FRESH_FRAMES = 20
STANDING = 2 * HOUR  # a backlog that has not grown for this long is taken as one that has ended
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
    is_amended: bool = False  # since the last frame
    maintained_until: float = -inf  # an episode that began by then teaches nothing

    def begin_jobs(self, at: float, policy: Policy) -> None:
        """Job events start, or start again after a gap."""
        self.interval, self.last_measured = policy.pause / 10, 0
        self.reported |= {Queue.FINISHED, Queue.FAILED}
        self.pauses.current = None
        if self.jobs and not self.jobs.serial:
            self.first_seen = at
        self.append(Frame(at, at), policy)

    def append(self, frame: Frame, policy: Policy) -> None:
        before = self.now if self.recent else None
        if frame.start < self.first_seen:
            self.first_seen = frame.start
        if frame.start == frame.end:  # after a gap, trends start again
            self.rows, self.recent = b"", []
            self.backlogged_since = self.arrivals.lull = None
            self.batches.skip(self.now.end, frame.end)
        if not frame.waiting:
            self.backlogged_since = None
        elif self.backlogged_since is None:
            self.backlogged_since = frame.start
        if frame.succeeded or (frame.succeeded is None and frame.moved is not False):
            self.unproven_since = None
        service = self.baseline.service or 0
        self.window = max(policy.pause, 2 * self.interval, 3 * min(service, HOUR))
        self.recent.append(frame)
        self.now = frame
        if len(self.recent) > MOST_FRAMES:
            self._make_room()
        self.is_prompt = frame.waiting == 0 or self._surely_prompt(policy)
        self._follow_pause(frame, before, policy)
        if self.backlogs.current or not self.is_prompt:
            self._follow_backlog(frame, policy)
        if frame.start <= self.maintained_until:
            self._follow_maintenance(frame, policy)
        elif frame.end > frame.start:
            self._follow_events(frame, before, policy)

    def _follow_maintenance(self, frame: Frame, policy: Policy) -> None:
        """Arrivals and deaths are judged only as they are learned, so they are left out."""
        blips = copy(self.failures.blips)
        self.failures.step(frame, self.baseline, policy, self.counting)
        self.failures.blips, self.arrivals.lull = blips, None
        self.batches.skip(frame.start, frame.end)

    def _follow_pause(self, frame: Frame, before: Frame | None, policy: Policy) -> None:
        pauses, held_before = self.pauses, self.pauses.held
        ended = pauses.step(frame, before, self.held, self.baseline.throughput.mean, policy.pause)
        if ended and ended.since <= self.maintained_until:
            ended = None
        if ended and not self._is_one_long_job(held_before, frame.start - ended.since):
            pauses.learn(ended, frame.start, policy, self.interval)
        if (pause := pauses.current) is None:
            if self.is_prompt or frame.moved is False:
                pauses.note_flow(frame, self.interval)
        elif self._is_paused():
            # If nobody is at work it is no run of slow jobs, and began in the frame before.
            is_away, seconds = (
                0 in (self.held, frame.workers),
                frame.end - (pause.waiting_since or 0),
            )
            is_sure = is_away or self.baseline.throughput.mean * seconds >= ENOUGH_FINISHES / 2
            if is_sure and seconds + is_away * self.interval >= policy.pause / 2:
                self.interrupted_until = frame.end  # even one that is too short to page

    def _is_one_long_job(self, held: float | None, seconds: float) -> bool:
        return bool(held) and seconds < 3 * (self.baseline.service or 0)

    def _is_paused(self) -> bool:
        """Whether work waits in vain, and not just for a long job to end."""
        pause = self.pauses.current
        if pause is None or pause.waiting_since is None:
            return False
        return not self._is_one_long_job(self.held, self.now.end - pause.since)

    def _follow_backlog(self, frame: Frame, policy: Policy) -> None:
        backlogs, backlog, paused = self.backlogs, self.backlogs.current, self._is_paused()
        wait = 0 if self.is_prompt else self.wait(frame, self.speed(policy))
        if wait is None and not paused:
            return
        if not paused and (wait or 0) < limits.objective(self, policy) / 10:
            if backlog:
                self._close_backlog(policy)
            return
        if backlog and frame.end - backlog.peak_at > STANDING and not backlogs.is_degraded(policy):
            self._close_backlog(policy, benign=not self.pauses.flow_since_pause)
        if backlogs.current is None:
            calm = self.last(2 * self.window)[:-1]
            speed = (
                least_speed(Span(calm).total("finished") or 0, Span(calm).seconds) if calm else 0
            )
            backlogs.current = Backlog(frame.start, speed, peak_at=frame.end)
        backlogs.step(frame, self.waited(), paused, policy)

    def _close_backlog(self, policy: Policy, benign: bool = True) -> None:
        if (backlog := self.backlogs.current) and backlog.since <= self.maintained_until:
            self.backlogs.current = None
            return
        wait = self.backlogs.close(limits.wait_prior(self, policy), policy, benign)
        self.wait_drift.add(self.now.end, wait)

    def _follow_events(self, frame: Frame, before: Frame | None, policy: Policy) -> None:
        if (arrived := frame.arrived) is not None:
            self.arrivals.step(frame.start, frame.end, arrived if arrived > 0 else 0, policy)
            # A batch's count may be in a sample that was lost, but the depth shows it too.
            piled_up = (
                (frame.waiting or 0) - before.waiting
                if before and before.waiting is not None
                else 0
            )
            most = piled_up if piled_up > arrived else arrived
            self.batches.step(frame.start, frame.end, most, self.arrivals.level)
        if self.is_amended:
            self.is_amended = False
            self.failures.recount(self.frames[:-1], self.baseline.usual_failure(), policy)
        failures = self.failures
        if failures.overall or failures.kinds or frame.kinds or (frame.failed or 0) > 0:
            failures.step(frame, self.baseline, policy, self.counting)
        longest_run = self.stated.get(Queue.LONGEST_RUN, 0) if self.stated else 0
        under_way = self.long_runs.head or self.long_runs.longest
        if longest_run or under_way or (frame.age or 0) >= self.interval:
            self.long_runs.step(frame, longest_run, self.interval, policy)
        # Depth is approximate, so a rise counts once the next sample has borne it out.
        confirmed = frame if self.jobs else before
        if confirmed and confirmed.died is not None and confirmed.seconds:
            self._follow_deaths(confirmed, confirmed.died, policy)

    def _follow_deaths(self, frame: Frame, died: float, policy: Policy) -> None:
        usual = self.baseline.throughput.mean * frame.seconds
        traffic = max(1, (frame.finished or 0) / usual) if usual >= 1 else 1
        self.dead_letters.add(frame.start, frame.end, died, traffic)
        self.dead_letters.close_if_over(frame.end, policy.pause, policy.false_pages, self.interval)

    def _surely_prompt(self, policy: Policy) -> bool:
        """Even if nothing else had finished in the window, which is far quicker to work out."""
        now = self.now
        if now.waiting is None or not now.finished:
            return False
        wait = now.waiting * (now.end - self.last(self.window)[0].start) / now.finished
        short = limits.objective(self, policy) / 10
        return 0 < wait < short and not (self.partitions and (now.age or 0) >= short)

    def _make_room(self) -> None:
        """Old idle frames are joined first, so that a sparse queue remembers for longer."""
        kept: list[Frame] = []
        for frame in self.expand()[:-FRESH_FRAMES]:
            if kept and frame.idle and kept[-1].idle and frame.end <= self.learned_until:
                frame.start = kept.pop().start
            kept.append(frame)
        self.recent = (kept + self.recent[-FRESH_FRAMES:])[-KEPT_FRAMES:]

    def compress_the_past(self) -> None:
        """Frames that hold no failures and no kinds matter only to trends and to late samples."""
        if not (self.failures.overall or self.baseline.kinds or self.jobs):
            reach = max(FURTHEST_BEHIND, 2 * self.window, 4 * (self.baseline.service or 0))
            self.compress(self.now.end - self.window, self.now.end - reach)

    def amend(self, sample: Sample, interval: float) -> None:
        series = sample.series
        name = AMENDABLE.get((series.signal, series.form))
        if name is None or series.labels or series.instance or self.dead_letter_of is not None:
            return
        for before, frame in pairwise(self.expand()):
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
                self.is_amended = True
