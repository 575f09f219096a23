"""Events that should be rare and come in clumps: whether more than usual are coming."""

from statistics import median

from msgspec import Struct, field

from stallwatch.baselines import episodes
from stallwatch.baselines.cusum import Excursion
from stallwatch.baselines.episodes import MANY_WITHIN, REGULAR, Episodes, Prior
from stallwatch.baselines.schedule import period_of
from stallwatch.baselines.surprise import count_log_likelihood, count_surprise, threshold
from stallwatch.schemas.policy import DAY, HOUR, MINUTE

MEMORY = 3 * DAY
RISE = 2  # times the usual rate, below which a rise is only a busier hour
LONGEST_QUIET = 15 * MINUTE
LONGEST_HELD = 6 * HOUR  # a rise that chance can still explain after this long is a change of rate
NEW_NORMAL = DAY
DWARFS = 5  # times the median, which one clump in thirty reaches


class Moments(Struct, array_like=True, gc=False):
    """Of the counts in some steps."""

    steps: float = 0
    seconds: float = 0
    total: float = 0
    squares: float = 0

    def add(self, other: "Moments") -> None:
        keep = min(1, MEMORY / self.seconds) if self.seconds else 1
        self.steps = keep * self.steps + other.steps
        self.seconds = keep * self.seconds + other.seconds
        self.total = keep * self.total + other.total
        self.squares = keep * self.squares + other.squares

    @property
    def rate(self) -> float:
        return self.total / self.seconds if self.seconds else 0

    @property
    def clump(self) -> float:
        """The variance over the mean."""
        return max(1, self.squares / self.total - self.total / self.steps) if self.total else 1


class Rise(Struct, array_like=True, gc=False):
    excursion: Excursion
    moments: Moments = field(default_factory=Moments)  # held back until it has ended
    eventful: int = 0  # steps
    evidence: float = 0  # a CUSUM of log-likelihood ratios: clumps come too often
    surprise: float = 0  # the most so far


class Counts(Struct, array_like=True, gc=False):
    """A negative binomial baseline, whose threshold is checked against its own past rises."""

    usual: Moments = field(default_factory=Moments)
    rise: Rise | None = None
    rises: Episodes = field(default_factory=Episodes)  # their sizes are surprises
    aside: tuple[tuple[float, Moments], ...] = ()  # when each surprising one ended

    def add(self, start: float, end: float, seen: float, traffic: float = 1) -> None:
        """`traffic` is how many times the usual it is, where that would explain more events."""
        step = Moments(1, end - start, seen, seen * seen)
        expected = self.usual.rate * step.seconds * traffic
        if self.rise is None and seen <= RISE * expected:
            self.usual.add(step)
            return
        rise = self.rise = self.rise or Rise(Excursion(start, end))
        clump, excursion = self.usual.clump, rise.excursion
        if expected > 0:
            suspected = max(RISE * expected, rise.moments.rate * step.seconds)
            ratio = count_log_likelihood(seen, suspected, clump)
            rise.evidence = max(
                0, rise.evidence + ratio - count_log_likelihood(seen, expected, clump)
            )
        excursion.add(end, seen - RISE * expected, seen, expected)
        rise.moments.add(step)
        rise.eventful += seen > 0
        too_many = count_surprise(excursion.seen, excursion.exposure, clump)
        rise.surprise = max(rise.surprise, rise.evidence, too_many)

    def limit(self, false_pages: float, interval: float) -> float:
        """For the surprise of a rise."""
        return self.rises.limit(_prior(false_pages, interval))

    def surprising(self, false_pages: float, interval: float) -> Excursion | None:
        rise = self.rise
        if rise is None or rise.surprise < self.limit(false_pages, interval):
            return None
        return rise.excursion

    def close_if_over(
        self, now: float, least_quiet: float, false_pages: float, interval: float
    ) -> None:
        if (rise := self.rise) is None:
            return
        excursion, quiet = rise.excursion, LONGEST_QUIET
        if rise.eventful > 2:  # five of its own gaps pass in silence once in 150 times
            quiet = min(quiet, max(least_quiet, 5 * excursion.seconds / (rise.eventful - 1)))
        longest = NEW_NORMAL if self.surprising(false_pages, interval) else LONGEST_HELD
        if now - excursion.since >= longest:
            self.accept()
        elif excursion.score <= 0 or now - excursion.until >= quiet:
            # The first of all is beyond any measure, but one event alone is no outage.
            if excursion.seen >= 2 and self.surprising(false_pages, interval):
                self._hold_aside(rise.moments, now)
                return
            prior = _prior(false_pages, interval)
            self.rises.add(excursion.since, min(rise.surprise, self.rises.limit(prior)), prior)
            self.accept()

    def _hold_aside(self, moments: Moments, now: float) -> None:
        """They are learned once they keep coming, but for any that dwarfs the others."""
        self.rise = None
        kept = (each for each in self.aside[1 - REGULAR :] if each[0] > now - episodes.MEMORY)
        self.aside = (*kept, (now, moments))
        times = [at for at, _ in self.aside]
        is_habit = now - times[0] <= MANY_WITHIN or period_of(times, LONGEST_QUIET, REGULAR)
        if len(times) == REGULAR and is_habit:
            typical = median(each.total for _, each in self.aside)
            for _, each in self.aside:
                if each.total <= DWARFS * typical:
                    self.usual.add(each)
            self.aside = ()

    def accept(self) -> None:
        """Learns the present rise as usual."""
        if self.rise:
            self.usual.add(self.rise.moments)
            self.rise = None


def _prior(false_pages: float, interval: float) -> Prior:
    return Prior(threshold(false_pages, interval), 2, false_pages)
