"""How often attempts fail, against how often they usually do."""

from math import inf
from typing import NamedTuple

from msgspec import Struct, field

from stallwatch.baselines.cusum import Excursion
from stallwatch.baselines.episodes import Episodes, Prior
from stallwatch.baselines.mean import RunningMean
from stallwatch.baselines.surprise import share_surprise, threshold
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.series.queue.baseline import QueueBaseline
from stallwatch.series.queue.frames import Frame, KindTally

ABOVE_USUAL = 0.08
MOSTLY = 0.4  # of one kind's attempts. With many kinds, a lower bar would be met by chance.
UNKNOWN_USUAL = 0.1
ALL = 0.9  # of attempts: the rest were under way when it began
FORGOTTEN = 6 * HOUR  # a kind that has not run since
LESSONS_KEPT = 300  # about a day's


class Counting(NamedTuple):
    """How far a way of counting failures can be trusted."""

    least_usual: float
    least_clump: float


BY_JOB = Counting(0.02, 1)  # no history proves that a queue never fails
BY_ATTEMPT = Counting(0.02, 4)  # several failures may be the retries of one job
INFERRED = Counting(0.05, 4)  # receives, deletes and work in flight are read at different moments


class Failing(Struct, array_like=True, gc=False):
    """A stretch in which too many attempts failed. A job that fails again counts once."""

    excursion: Excursion
    tally: KindTally  # of all the attempts
    lasted: float = 0  # surely, wherever in its first and last frames it began and ended
    unsure: float = 0

    @property
    def share(self) -> float:
        return min(1, self.excursion.seen / self.excursion.exposure)


class Failures(Struct, array_like=True, gc=False):
    overall: Failing | None = None
    kinds: dict[str, Failing] = {}
    blips: Episodes = field(default_factory=Episodes)  # how long those lasted that passed
    clump: RunningMean = field(default_factory=RunningMean)  # the variance, over a binomial's

    def step(
        self, frame: Frame, baseline: QueueBaseline, policy: Policy, counting: Counting
    ) -> None:
        failed, before = frame.failed, self.overall
        if failed is not None and (before or failed > 0):
            usual, finished = baseline.usual_failure(), frame.finished or 0
            limit, again = too_many(usual, policy), 0.0
            for tally in frame.kinds.values():
                again += tally.failed_again
            if before or failed - again > limit * (finished - again):
                tally = KindTally(finished=finished, failed=failed, failed_again=again)
                self.overall = _follow(before, frame, tally, limit, policy)
            if before and not self.overall and self.is_sure(before, usual, policy, counting):
                self.blips.add(before.excursion.since, before.lasted, _prior(policy))
        if self.kinds or frame.kinds:
            self._step_kinds(frame, baseline, policy)

    def _step_kinds(self, frame: Frame, baseline: QueueBaseline, policy: Policy) -> None:
        failed = [kind for kind, tally in frame.kinds.items() if tally.failed and kind]
        for kind in dict.fromkeys([*self.kinds, *failed]):
            limit = max(MOSTLY / 2, too_many(baseline.usual_failure(kind), policy))
            tally = frame.kinds.get(kind) or KindTally()
            if failing := _follow(self.kinds.get(kind), frame, tally, limit, policy):
                self.kinds[kind] = failing
            else:
                self.kinds.pop(kind, None)

    def recount(self, frames: list[Frame], usual: float | None, policy: Policy) -> None:
        """For when late samples have changed the frames."""
        since, self.overall = self.overall.excursion.since if self.overall else inf, None
        for frame in frames:
            if frame.start >= since and frame.failed is not None:
                tally = KindTally(finished=frame.finished or 0, failed=frame.failed)
                self.overall = _follow(self.overall, frame, tally, too_many(usual, policy), policy)

    def is_sure(
        self, failing: Failing, usual: float | None, policy: Policy, counting: Counting
    ) -> bool:
        surprise = self.surprise(failing, usual, policy, counting)
        return surprise >= threshold(policy.false_pages, policy.pause)

    def surprise(
        self, failing: Failing, usual: float | None, policy: Policy, counting: Counting
    ) -> float:
        usual = UNKNOWN_USUAL if usual is None else min(max(usual, counting.least_usual), 0.99)
        usual = min(usual, (policy.failure_share or 2) / 2)
        clump = max(counting.least_clump, self.clump.mean if failing is self.overall else 1)
        surprise = share_surprise(failing.excursion.seen, failing.excursion.exposure, usual, clump)
        return surprise if failing.share > usual else -inf

    def is_fault(
        self, failing: Failing, usual: float | None, policy: Policy, counting: Counting
    ) -> bool:
        if failing.lasted < policy.pause or not self.is_sure(failing, usual, policy, counting):
            return False
        return failing.lasted >= self.limit(failing.excursion.since, policy)

    def limit(self, onset: float, policy: Policy) -> float:
        """How long too many may fail."""
        return policy.stated_pause or self.blips.limit_at(onset, _prior(policy), policy.pause)

    def learn(self, attempts: KindTally, usual: float | None, policy: Policy) -> None:
        """How widely the share scatters. Blips are episodes, and would swamp that."""
        if usual is not None and attempts.finished:
            failed = min(attempts.failed, too_many(usual, policy) * attempts.finished)
            variance = attempts.finished * max(usual * (1 - usual), BY_JOB.least_usual)
            surplus = failed - usual * attempts.finished
            self.clump.learn(surplus * surplus / variance, 1, LESSONS_KEPT)


def too_many(usual: float | None, policy: Policy) -> float:
    """The failure share that hurts. One bad job in a hundred, retried, stays below it."""
    if policy.failure_share:
        return policy.failure_share
    if usual is None:
        return 0.25
    return usual + ABOVE_USUAL if usual < 2 * ABOVE_USUAL else min(1.5 * usual, (1 + usual) / 2)


def _follow(
    failing: Failing | None, frame: Frame, tally: KindTally, limit: float, policy: Policy
) -> Failing | None:
    failed, finished = tally.failed - tally.failed_again, tally.finished - tally.failed_again
    excess = failed - limit * finished
    if failing is None and (excess <= 0 or finished <= 0):
        return None
    is_first = failing is None
    failing = failing or Failing(Excursion(frame.start, frame.end), KindTally())
    excursion = failing.excursion
    excursion.add(frame.end, excess, failed, finished)
    failing.tally.add(tally)
    if excess < 0:
        failing.unsure = 0
    elif not tally.failed:
        failing.unsure += frame.seconds  # nothing ran, so only a further failure makes it count
    else:
        sure = min(1, tally.failed / max(tally.finished, tally.failed)) * frame.seconds
        failing.lasted += failing.unsure + sure
        failing.unsure = 0 if is_first else frame.seconds - sure
    # Where all have failed, one success is a repair.
    repaired = excursion.is_over(frame.end, policy.pause, max(0.99 * limit, 1 - failing.share))
    return None if repaired or frame.end - excursion.until > FORGOTTEN else failing


def _prior(policy: Policy) -> Prior:
    return Prior(policy.pause, 1.5, policy.false_pages)
