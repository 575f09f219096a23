"""How great an episode may be, from the greatest that have ended.

An episode is anything with a beginning, an end and a size, such as a pause or a backlog. One that
breaks the limit is held aside, and teaches nothing unless others prove it a habit.
"""

from math import inf

from msgspec import Struct

from stallwatch.baselines.schedule import period_of, tolerance
from stallwatch.baselines.surprise import threshold
from stallwatch.schemas.policy import DAY

MEMORY = 22 * DAY  # three of whatever comes weekly
GREATEST_KEPT = 8
ASIDE_KEPT = 12
MANY, MANY_WITHIN = 6, 3 * DAY  # twice a day for days is no longer a run of outages
REGULAR = 4  # three outages can fall evenly by chance


class Prior(Struct, frozen=True, gc=False):
    """What holds before anything is learned."""

    limit: float
    margin: float  # the factor within which two episodes are alike
    false_pages: float


class Episodes(Struct, array_like=True, gc=False):
    greatest: tuple[tuple[float, float], ...] = ()  # size and onset, greatest first
    aside: tuple[tuple[float, float], ...] = ()  # the same, oldest first
    benign: float | None = None  # the size of one that another like it would prove a habit
    count: int = 0
    first: float = 0
    scale: float = 0  # the mean by which the greatest exceed the least of them
    between: float = DAY  # the mean time between them
    habit_since: float | None = None  # of episodes beyond the prior
    habit_until: float = inf  # when that lapses, unless another comes

    @property
    def usual(self) -> float:
        """The greatest that has been reached twice."""
        return self.greatest[1][0] if len(self.greatest) > 1 else 0

    def limit(self, prior: Prior) -> float:
        """The size that chance passes no more often than the budget allows."""
        if len(self.greatest) < 2:
            return prior.limit
        greatest = self.greatest[0][0]
        if greatest <= prior.limit and self.count < 3 * GREATEST_KEPT:
            return prior.limit  # too few for the greatest to be a tail
        # Peaks over a threshold: beyond the least that is kept, the tail is exponential.
        excess, margin = self.scale * threshold(prior.false_pages, self.between), 0.0
        if greatest > prior.limit:
            margin = prior.margin * self.greatest[1][0]
            if len(self.greatest) == GREATEST_KEPT:
                excess *= 1 + GREATEST_KEPT**-0.5  # the standard error of the scale
        tail, most = self.greatest[-1][0] + excess, prior.margin**2 * greatest
        return max(prior.limit, margin, tail if tail < most else most)

    def limit_at(self, onset: float, prior: Prior, resolution: float) -> float:
        """Higher than `limit` at the time of something rare but regular, such as maintenance."""
        limit = self.limit(prior) if onset <= self.habit_until else prior.limit
        if len(self.aside) < REGULAR:
            return limit
        recent = self.aside[-REGULAR:]
        period = period_of([at for _, at in recent], resolution, REGULAR)
        if not period or abs(onset - recent[-1][1] - period) > tolerance(period, resolution):
            return limit
        return max(limit, prior.margin * sorted(size for size, _ in recent)[-2])

    def add(self, onset: float, size: float, prior: Prior, *, benign: bool = False) -> bool:
        """Takes in one that has ended, and says whether it counts as usual.

        Two that are `benign`, having none of the marks of an outage, make a habit.
        """
        self.first = self.first or onset
        self._forget(onset, prior)
        if size <= self.limit(prior):
            self._admit(size, onset)
            if size > prior.limit:
                self._renew(onset, onset)
            return True
        if benign and self.benign is not None and self.aside:
            lesser, greater = sorted((size, self.benign))
            self.aside = tuple(each for each in self.aside if each[0] != self.benign)
            self._admit(lesser, onset)
            self._admit(min(greater, prior.margin**2 * lesser), onset)
            self.benign = self.habit_since = None
            self._renew(onset - MEMORY, onset)
            return True
        self.benign = size if benign else self.benign
        self.aside = (*self.aside[1 - ASIDE_KEPT :], (size, onset))
        return self._admit_many_alike(onset, prior.margin)

    def _forget(self, now: float, prior: Prior) -> None:
        self.greatest = tuple(each for each in self.greatest if each[1] > now - MEMORY)
        self.aside = tuple(each for each in self.aside if each[1] > now - MEMORY)
        if now > self.habit_until:
            self.greatest = tuple(each for each in self.greatest if each[0] <= prior.limit)
            self.habit_since, self.habit_until, self.scale = None, inf, 0

    def _renew(self, since: float, now: float) -> None:
        """A habit outlasts its last episode by twice its age, so a bad afternoon soon lapses."""
        self.habit_since = since if self.habit_since is None else self.habit_since
        self.habit_until = now + min(DAY + 2 * (now - self.habit_since), MEMORY)

    def _admit_many_alike(self, now: float, margin: float) -> bool:
        lately = sorted(size for size, at in self.greatest + self.aside if at > now - MANY_WITHIN)
        if len(lately) < MANY:
            return False
        alike = [each for each in self.aside if each[0] <= margin * lately[-MANY]]
        includes_last = self.aside[-1] in alike
        self.aside = tuple(each for each in self.aside if each not in alike)
        for size, onset in alike:
            self._admit(size, onset)
        if alike:
            self._renew(alike[0][1], now)
        return includes_last

    def _admit(self, size: float, onset: float) -> None:
        self.count += 1
        self.greatest = tuple(sorted((*self.greatest, (size, onset)), reverse=True)[:GREATEST_KEPT])
        sizes = [size for size, _ in self.greatest]
        self.scale = (sum(sizes) - len(sizes) * sizes[-1]) / max(1, len(sizes) - 1)
        self.between = min(max(onset - self.first, DAY), MEMORY) / len(sizes)
