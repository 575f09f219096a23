"""Every unfinished job of a queue, from events that may repeat, swap places or be lost."""

from collections.abc import Callable
from functools import cache
from heapq import heappop, heappush
from itertools import takewhile

from msgspec import Struct

from stallwatch.schemas.policy import HOUR, MINUTE
from stallwatch.schemas.records import JobEvent
from stallwatch.series.queue.frames import MOST_KINDS, Frame, KindTally

MOST_JOBS = 200_000  # past this, jobs are counted but not followed one by one
MOST_REMEMBERED = 20_000  # finished jobs, for twice this many or an hour at most
CLOCK_SKEW = MINUTE  # between the machine that queues a job and the one that runs it
QUEUED, STARTED, FAILED, ENDED = range(4)
PHASES = {"queued": QUEUED, "started": STARTED, "failed": FAILED}
PHASES |= dict.fromkeys(("succeeded", "dead", "cancelled"), ENDED)
FEWEST_HUNG = 10
STARTS_PER_LOSS = 10  # no shipper loses the last event of one job in this many
Stamp = tuple[float, int, int]  # time, attempt and phase: the order of one job's events


class Job(Struct, array_like=True, gc=False):
    kind: str
    stamp: Stamp = (0, 0, 0)
    since: float = 0  # when it became due, or when it started
    worker: str = ""
    announced: bool = False  # its arrival has been counted
    failures: int = 0
    wasted: float = 0  # seconds spent on them
    error: str = ""
    serial: int = 0  # how many attempts the queue had started when this one did


class Jobs(Struct, gc=False):
    """A job is in `jobs` and in at most one of `later`, `waiting`, `running` and `overdue`."""

    start: float  # of the frame being filled
    jobs: dict[str, Job] = {}
    later: list[tuple[float, str]] = []  # a heap of due times
    waiting: dict[str, dict[str, float]] = {}  # by kind, oldest first
    running: dict[str, float] = {}  # oldest first
    overdue: dict[str, float] = {}  # overtaken long ago: hung, or its last event was lost
    done: dict[str, tuple[float, bool]] = {}  # when, and whether a success would be a repeat
    done_before: dict[str, tuple[float, bool]] = {}
    done_since: float = 0
    uncounted: int = 0  # waiting, but past MOST_JOBS
    served: dict[str, float] = {}  # by kind, when the latest job to start had become due
    latest_finished_start: float = 0
    workers: dict[str, float] = {}  # when each last reported
    serial: int = 0
    sees_arrivals: bool = False
    sees_starts: bool = False
    last_event: float = 0
    last_repeat: float = 0
    last_due: float = 0
    last_failed: str = ""
    kinds: dict[str, KindTally] = {}  # of the frame being filled, like the next two
    started: int = 0
    died: int = 0

    def knows(self, job: str) -> bool:
        return job in self.jobs or job in self.done or job in self.done_before

    def apply(self, event: JobEvent) -> None:
        ts, name, step = event.ts, event.job, event.event
        if ts > self.last_event:
            self.last_event = ts
        job = self.jobs.get(name) or self._admit(event)
        if job is None:
            return
        phase, (known_at, known_attempt, known_phase) = PHASES[step], job.stamp
        if step == "queued":
            self.sees_arrivals = True
            if known_phase and (event.attempt or (job.announced and ts > known_at)):
                phase = FAILED  # it hands the attempt back
            elif known_phase and ts < known_at + CLOCK_SKEW:
                self._announce(job)
                return
        stamp = (ts, event.attempt or known_attempt, phase)
        if phase < ENDED and ts <= known_at and stamp <= job.stamp:
            return
        job.stamp = stamp
        was_waiting = self.waiting[job.kind].pop(name, None)
        began = self.running.pop(name, None) or self.overdue.pop(name, None)
        job.kind = job.kind or self._kind(event.kind)
        if event.worker:
            job.worker, self.workers[event.worker] = event.worker, ts
        if was_waiting is not None and phase and was_waiting > self.served.get(job.kind, 0):
            self.served[job.kind] = was_waiting
        if step == "queued":
            job.announced |= event.attempt > 1
            self._schedule(name, job, max(ts, event.run_at) if event.run_at else ts)
        elif step == "started":
            if began is not None and stamp[1] > known_attempt > 0:
                self._note_failure(event, job, began)  # a table shows a retry in place only so
            self._start(event, job)
        else:
            self._end(event, job, began)

    def _admit(self, event: JobEvent) -> Job | None:
        """A record for a job that has none, unless the event only echoes a finished job's."""
        ended = self.done.get(event.job) or self.done_before.get(event.job)
        if ended is not None:
            if event.ts <= ended[0]:
                return None
            if event.event == "queued":  # asked for again, so a second success is no repeat
                self.done[event.job] = (ended[0], False)
                if event.ts < ended[0] + CLOCK_SKEW:
                    return None
        job = Job(event.kind if event.kind in self.waiting else self._kind(event.kind))
        if len(self.jobs) >= MOST_JOBS and event.event == "queued":
            if (event.run_at or 0) <= event.ts:
                self.uncounted += 1
                self._announce(job)
            return None
        if self.uncounted and event.event == "started":
            self.uncounted -= 1
        if len(self.jobs) < 2 * MOST_JOBS:
            self.jobs[event.job] = job
            return job
        return None

    def _kind(self, name: str) -> str:
        if name not in self.waiting:
            if len(self.waiting) >= MOST_KINDS:
                name = ""
            self.waiting.setdefault(name, {})
        return name

    def _tally(self, job: Job) -> KindTally:
        return self.kinds.get(job.kind) or self.kinds.setdefault(job.kind, KindTally())

    def _announce(self, job: Job) -> None:
        if not job.announced:
            job.announced = True
            self._tally(job).arrived += 1

    def _schedule(self, name: str, job: Job, due: float) -> None:
        job.since = due
        if due > job.stamp[0]:
            heappush(self.later, (due, name))
        else:
            self._announce(job)
            self.waiting[job.kind][name] = due

    def _start(self, event: JobEvent, job: Job) -> None:
        if job.since and not job.announced:
            self._announce(job)  # it was due later, and is taken before we came to that time
        self.sees_starts = True
        self.started += 1
        self.serial += 1
        job.since, job.serial = event.ts, self.serial
        self.running[event.job] = event.ts

    def _end(self, event: JobEvent, job: Job, began: float | None) -> None:
        if event.event != "cancelled":
            tally = self._tally(job)
            tally.finished += 1
            if began is not None:
                tally.timed += 1
                if (seconds := event.ts - began) > 0:
                    tally.work_seconds += seconds
                    tally.longest = seconds if seconds > tally.longest else tally.longest
            if event.event == "succeeded":
                if began and began > self.latest_finished_start:
                    self.latest_finished_start = began
                ended = self.done.get(event.job) or self.done_before.get(event.job)
                if ended is not None and ended[1]:
                    tally.repeated += 1
                    self.last_repeat = event.ts
            else:
                tally.failed += 1
                tally.failed_again += job.failures > 0
                self._note_failure(event, job, began)
                tally.error = job.error
        if event.event != "failed":
            self.died += event.event == "dead"
            del self.jobs[event.job]
            self.done[event.job] = (event.ts, event.event == "succeeded")
        elif event.run_at is not None:
            job.announced = True
            self._schedule(event.job, job, max(event.ts, event.run_at))
        else:
            job.since = 0  # whether it will be retried is unknown, so it is not waiting

    def _note_failure(self, event: JobEvent, job: Job, began: float | None) -> None:
        job.failures += 1
        job.wasted += event.ts - (began or event.ts)
        job.error, self.last_failed = event.error or job.error, event.job

    def cut(self, end: float, run_limit: Callable[[str], float], workers_idle: bool) -> Frame:
        """Close the frame. `run_limit` says how long a job of a kind may run."""
        self._release(end)
        self._set_aside_overdue(end, run_limit)
        if workers_idle and self.started:
            self._drop_passed_over()
        if len(self.done) > MOST_REMEMBERED or end - self.done_since > HOUR / 2:
            self._forget(end)
        arrived = finished = failed = 0.0
        for tally in self.kinds.values():
            arrived, finished = arrived + tally.arrived, finished + tally.finished
            failed += tally.failed
        frame = Frame(self.start, end, kinds=self.kinds, died=self.died, moved=finished > 0)
        frame.finished, frame.succeeded, frame.failed = finished, finished - failed, failed
        if self.sees_starts or not (self.done or self.done_before):
            frame.started = self.started
            frame.running = len(self.running) + len(self.hung(end))
        if self.sees_arrivals:
            waiting, oldest = self.uncounted, end
            for jobs in filter(None, self.waiting.values()):
                waiting, oldest = waiting + len(jobs), min(oldest, next(iter(jobs.values())))
            frame.arrived, frame.waiting, frame.age = arrived, waiting, end - oldest
        self.start, self.kinds, self.started, self.died = end, {}, 0, 0
        return frame

    def hung(self, now: float) -> list[str]:
        """The overdue jobs, if they are too many to be lost events: a tenth of those started."""
        for horizon in (0, now - HOUR / 2) if len(self.overdue) >= FEWEST_HUNG else ():
            since = takewhile(lambda job: job[1] > horizon, reversed(self.overdue.items()))  # noqa: B023
            names = [name for name, _ in since][::-1]
            started = self.serial - self.jobs[names[0]].serial if names else 0
            if len(names) >= FEWEST_HUNG and STARTS_PER_LOSS * len(names) >= started:
                return names
        return []

    def _release(self, now: float) -> None:
        while self.later and self.later[0][0] <= now:
            due, name = heappop(self.later)
            if self._is_due_then(due, name):
                job = self.jobs[name]
                self._announce(job)
                self.waiting[job.kind][name] = self.last_due = due

    def _is_due_then(self, due: float, name: str) -> bool:
        """Not if it has since been cancelled, put off or started."""
        job = self.jobs.get(name)
        return job is not None and job.since == due and job.stamp[2] != STARTED

    def _set_aside_overdue(self, now: float, run_limit: Callable[[str], float]) -> None:
        overtaken = self.latest_finished_start - CLOCK_SKEW
        if next(iter(self.running.values()), overtaken) >= overtaken:
            return
        limit = cache(run_limit)
        for name, began in list(takewhile(lambda job: job[1] < overtaken, self.running.items())):
            if now - began > limit(self.jobs[name].kind):
                self.overdue[name] = self.running.pop(name)

    def _drop_passed_over(self) -> None:
        """Idle workers that take newer jobs of a kind show that the older ones are not there."""
        for kind, jobs in self.waiting.items():
            if not jobs:
                continue
            passed = self.served.get(kind, 0) - CLOCK_SKEW
            for name, _ in list(takewhile(lambda job: job[1] < passed, jobs.items())):  # noqa: B023
                del jobs[name], self.jobs[name]
        if not any(self.waiting.values()):
            self.uncounted = 0

    def _forget(self, now: float) -> None:
        self.done_before, self.done, self.done_since = self.done, {}, now
        self.workers = {name: at for name, at in self.workers.items() if at > now - HOUR}
        lost = (
            [] if self.hung(now) else [j for j, at in self.overdue.items() if at < now - 6 * HOUR]
        )
        ended = [j for j, job in self.jobs.items() if not job.since and job.stamp[0] < now - HOUR]
        for name in lost + ended:
            self.overdue.pop(name, None)
            del self.jobs[name]
        self.later = sorted({entry for entry in self.later if self._is_due_then(*entry)})
        if len(self.waiting) >= MOST_KINDS:
            in_use = {job.kind for job in self.jobs.values()}
            self.waiting = {kind: jobs for kind, jobs in self.waiting.items() if kind in in_use}
            self.served = {kind: due for kind, due in self.served.items() if kind in in_use}
