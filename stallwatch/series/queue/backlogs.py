"""Stretches in which work waited: how long it may, and how fast the workers can work it off."""

from math import sqrt

from msgspec import Struct, field

from stallwatch.baselines.cusum import Excursion
from stallwatch.baselines.episodes import Episodes, Prior
from stallwatch.baselines.mean import RunningMean
from stallwatch.baselines.surprise import count_surprise, threshold
from stallwatch.schemas.policy import HOUR, MINUTE, Policy
from stallwatch.series.queue.frames import Frame

MARGIN = 2  # the sizes of batches vary more than the lengths of pauses
CHANGE = 1.5  # below this, a change of speed is the mix of jobs and ordinary contention
SCALING = 5 * MINUTE  # for an autoscaler to notice, and for new workers to start
SLOWEST_SCALING = 15 * MINUTE  # workers that come later than this were sent by a person
SPEED_MEMORY = 2 * HOUR  # of working flat out


class Backlog(Struct, array_like=True, gc=False):
    since: float
    speed_before: float
    peak_depth: float = 0
    peak_age: float = 0
    peak_at: float = 0
    # While every worker was busy, since the speed last rose
    finished: float = 0
    seconds: float = 0
    worker_seconds: float = 0
    was_busy: bool = False  # in the last frame
    slow: Excursion | None = None  # below full speed
    fell: bool = False  # and below the speed that it had just had, which no autoscaler explains
    helped: bool = False
    faulty: bool = False  # a stall, failures or lost speed had a part in it
    is_excessive: bool = False  # it has been found to be beyond what is tolerated

    @property
    def speed(self) -> float:
        return self.finished / self.seconds if self.seconds else 0


class Backlogs(Struct, array_like=True, gc=False):
    current: Backlog | None = None
    peaks: Episodes = field(default_factory=Episodes)  # of the wait
    slow_starts: Episodes = field(default_factory=Episodes)  # seconds until full speed
    full_speed: RunningMean = field(default_factory=RunningMean)  # attempts a second
    full_workers: RunningMean = field(default_factory=RunningMean)

    def step(self, frame: Frame, age: float, paused: bool, policy: Policy) -> None:
        backlog = self.current
        assert backlog
        if (frame.waiting or 0) > backlog.peak_depth or age > backlog.peak_age:
            backlog.peak_depth = max(backlog.peak_depth, frame.waiting or 0)
            backlog.peak_age, backlog.peak_at = max(backlog.peak_age, age), frame.end
        all_busy, backlog.was_busy = backlog.was_busy and not paused, not paused
        if paused:
            backlog.slow = None
        if all_busy and frame.finished is not None and frame.seconds:
            self._follow_slowness(backlog, frame, frame.finished, policy)
            self._follow_speed(backlog, frame, frame.finished, policy)

    def _follow_slowness(self, backlog: Backlog, frame: Frame, done: float, policy: Policy) -> None:
        had = max(backlog.speed_before, least_speed(backlog.finished, backlog.seconds))
        full = least_speed(self.full_speed.mean * self.full_speed.n, self.full_speed.n)
        expected = max(had, full) * frame.seconds
        shortfall = expected / CHANGE - done
        if backlog.slow is None and shortfall <= 0:
            return
        slow = backlog.slow = backlog.slow or Excursion(frame.start, frame.end)
        slow.add(frame.end, shortfall, done, expected)
        backlog.fell = slow.seen < 0.8 * had * slow.seconds
        backlog.faulty |= self.is_degraded(policy)
        if slow.is_over(frame.end, policy.pause / 2):
            self._end_slowness(backlog, policy)

    def _end_slowness(self, backlog: Backlog, policy: Policy) -> None:
        if (slow := self.slowness(policy)) and not backlog.fell:
            benign = slow.seconds <= SLOWEST_SCALING
            self.slow_starts.add(slow.since, slow.seconds, _scaling(policy), benign=benign)
        backlog.slow = None

    def _follow_speed(self, backlog: Backlog, frame: Frame, done: float, policy: Policy) -> None:
        expected = backlog.speed * frame.seconds
        if done > CHANGE * expected and _is_sure(done, expected, frame.seconds, policy):
            backlog.helped |= frame.start - backlog.since > SLOWEST_SCALING and backlog.finished > 0
            backlog.finished = backlog.seconds = backlog.worker_seconds = 0
        backlog.finished += done
        backlog.seconds += frame.seconds
        backlog.worker_seconds += (frame.workers or 0) * frame.seconds

    def slowness(self, policy: Policy) -> Excursion | None:
        """The stretch up to now in which the workers did surely less than they can."""
        slow = self.current.slow if self.current else None
        return slow if slow and _is_sure(slow.seen, slow.exposure, slow.seconds, policy) else None

    def is_scaling(self, policy: Policy) -> bool:
        """Whether more workers have come before in such a case, and there is time for them yet."""
        slow = self.slowness(policy)
        if slow is None or (self.current and self.current.fell):
            return False
        return slow.seconds < self.slow_starts.limit_at(slow.since, _scaling(policy), MINUTE)

    def is_degraded(self, policy: Policy) -> bool:
        slow = self.slowness(policy)
        return slow is not None and slow.seconds >= policy.pause and not self.is_scaling(policy)

    def close(self, prior: Prior, policy: Policy, benign: bool = True) -> float:
        """Learns from the backlog, unless it was a fault. Returns the wait that it taught."""
        backlog = self.current
        assert backlog
        self._end_slowness(backlog, policy)
        self.current = None
        if backlog.faulty:
            return 0
        if not backlog.helped and backlog.finished:
            self.full_speed.learn(backlog.speed, backlog.seconds, SPEED_MEMORY)
            workers = backlog.worker_seconds / backlog.seconds
            self.full_workers.learn(workers, backlog.seconds, SPEED_MEMORY)
        speed = backlog.speed or self.full_speed.mean
        wait = max(backlog.peak_age, backlog.peak_depth / speed if speed else 0)
        if wait >= prior.limit / 4:
            self.peaks.add(backlog.since, wait, prior, benign=benign and not backlog.helped)
        return wait


def least_speed(finished: float, seconds: float) -> float:
    """A few finishes can come quickly by chance, so two standard errors are taken off."""
    return max(0, finished - 2 * sqrt(max(0, finished))) / seconds if seconds else 0


def _scaling(policy: Policy) -> Prior:
    return Prior(SCALING + policy.pause, CHANGE, policy.false_pages)


def _is_sure(seen: float, expected: float, seconds: float, policy: Policy) -> bool:
    return count_surprise(seen, expected) >= threshold(policy.false_pages, seconds or MINUTE)
