"""Stretches in which there was work and next to none of it finished, and how long they may be."""

from math import ceil

from msgspec import Struct, field

from stallwatch.baselines.episodes import Episodes, Prior
from stallwatch.baselines.schedule import MOST_SLACK, TIMES_KEPT, period_of
from stallwatch.schemas.policy import DEFAULT_OBJECTIVE, Policy
from stallwatch.series.queue.frames import Frame
from stallwatch.series.queue.long_runs import SLACK

TRICKLE = 0.1  # of the usual throughput; slow jobs or lost workers leave more than this
MARGIN = 1.5  # half a round more is not yet a missed one
FLOWED_AFTER = 3  # frames without a pause


class Pause(Struct, gc=False):
    since: float
    waiting_since: float | None = None
    finished: float = 0
    arrived: float = 0
    flowed: float = 0  # seconds for which the workers had just kept up
    interrupts: bool = True  # that was long; otherwise it waits for workers to start


class Pauses(Struct, array_like=True, gc=False):
    current: Pause | None = None
    starts: Episodes = field(default_factory=Episodes)  # cold starts, and waits for the next round
    interruptions: Episodes = field(default_factory=Episodes)  # such as deploys
    ends: tuple[float, ...] = ()  # of the last few that were longer than a deploy
    period: float = 0  # of those, if they keep one
    flowing: float = 0  # seconds of keeping up, since the last pause or idle frame
    flow_since_pause: float = 0  # the same, however often it was idle
    flow_between: float | None = None  # what that usually comes to
    held: float | None = None  # by the workers, at the last frame
    calm_frames: int = 0
    flowed: bool = False  # it has been seen to keep up without pausing

    def step(
        self, frame: Frame, before: Frame | None, held: float | None, usual: float, pause: float
    ) -> Pause | None:
        """Returns the pause that this frame has ended, if any. `usual` is the throughput."""
        if frame.moved is None and frame.waiting is None:
            return None  # missing data neither ends a pause nor begins one
        # Their first jobs take time, and that is not more of the same pause.
        is_own = frame.running is not None or frame.all_running is None
        workers_came = before and before.waiting and self.held == 0 and held and is_own
        self.held = held
        # A round can fall among samples that were lost, and then only the depth shows it.
        drained = (
            before
            and frame.waiting is not None
            and frame.waiting + SLACK < (before.waiting or 0) / 2
        )
        if workers_came or drained or not self._goes_on(frame, usual):
            ended, self.current = self.current, None
            if not self.flowed:
                self.calm_frames += 1
                self.flowed = self.calm_frames >= FLOWED_AFTER
            return ended
        least = DEFAULT_OBJECTIVE if self.are_the_rule else pause
        current = self.current or Pause(
            frame.start, flowed=self.flowing, interrupts=self.flowing > least
        )
        self.current, self.calm_frames, self.flowing = current, 0, 0
        current.finished += frame.finished or 0
        current.arrived += frame.arrived or 0
        if not frame.waiting:
            current.waiting_since = None
        elif current.waiting_since is None:
            # Of several jobs, the first came early in the frame. A single one may be new.
            early = frame.waiting > 2 or bool(before and before.waiting)
            current.waiting_since = frame.start if early else frame.end
        return None

    def _goes_on(self, frame: Frame, usual: float) -> bool:
        pending = (frame.waiting or 0) + (frame.running or 0)
        if not pending or frame.moved is None:
            return False
        if not frame.moved or frame.finished is None:
            return not frame.moved
        pause = self.current
        finished = frame.finished + (pause.finished if pause else 0)
        return (
            finished <= 2 * TRICKLE * pending  # else it is only a quiet hour
            and finished <= TRICKLE * usual * (frame.end - (pause.since if pause else frame.start))
            and frame.finished <= max(2, 2 * TRICKLE * usual * frame.seconds)
        )

    def note_flow(self, frame: Frame, interval: float) -> None:
        """Of a frame in which the workers kept up."""
        if frame.moved:
            seconds = frame.end - frame.start
            seconds = interval if seconds > interval else seconds  # missed samples may hide a pause
            self.flowing += seconds
            self.flow_since_pause += seconds
        else:
            self.flowing = 0

    def learn(self, ended: Pause, at: float, policy: Policy, interval: float) -> None:
        if ended.waiting_since is None or (waited := at - ended.waiting_since) <= 0:
            return
        if waited >= policy.pause:
            flow, before = self.flow_since_pause, self.flow_between
            self.flow_between = flow if before is None else (3 * before + flow) / 4
            self.flow_since_pause = 0
            self.ends = (*self.ends[1 - TIMES_KEPT :], at)
            self.period = period_of(self.ends, interval) if self.are_the_rule else 0
        episodes = self.interruptions if ended.interrupts else self.starts
        if episodes.add(ended.waiting_since, waited, prior(policy), benign=self.are_the_rule):
            episodes.benign = None  # two long ones with a usual one between are two outages

    @property
    def are_the_rule(self) -> bool:
        """Whether work seldom flows for long between them. Outages are the exception."""
        return self.flow_between is not None and self.flow_between <= DEFAULT_OBJECTIVE

    def longest(self, policy: Policy) -> float:
        """The limit for a pause of any sort."""
        unlearned = prior(policy)
        start, interruption = self.starts.limit(unlearned), self.interruptions.limit(unlearned)
        return interruption if interruption > start else start

    def limit(self, policy: Policy, interval: float, holds_work: bool) -> float:
        """For the present pause, or if there is none for any."""
        pause = self.current
        if pause is None or pause.waiting_since is None:
            return self.longest(policy)
        since = pause.waiting_since
        limit = self.interruptions.limit_at(since, prior(policy), interval)
        if not pause.interrupts and not holds_work:
            limit = max(limit, self.starts.limit_at(since, prior(policy), interval))
        if self.period and limit > policy.pause:
            rounds = max(1, ceil((since - self.ends[-1]) / self.period))
            late = max(policy.pause, min((MARGIN - 1) * self.period, MOST_SLACK))
            usual = max(self.starts.usual, self.interruptions.usual) + 2 * interval
            is_off_hours = limit > self.longest(policy)
            return max(
                limit if is_off_hours else usual,
                self.ends[-1] + rounds * self.period + late - since,
            )
        return limit


def prior(policy: Policy) -> Prior:
    return Prior(policy.pause, MARGIN, policy.false_pages)
