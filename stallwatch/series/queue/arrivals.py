"""How much work is due to arrive, and the lulls in which most of it does not."""

from msgspec import Struct, field

from stallwatch.baselines.cusum import Excursion
from stallwatch.baselines.episodes import Episodes, Prior
from stallwatch.baselines.season import SLOT, Season
from stallwatch.baselines.surprise import count_surprise, threshold
from stallwatch.schemas.policy import DAY, HOUR, Policy

DEEP = 0.25  # of what was due. A weekend or a quiet day leaves more.
QUIETER = 2 / 3  # what is due is the best of a few days, so an ordinary one may bring this much
CLOCKS = round(HOUR / SLOT)  # slots by which a change of the clocks moves the day
RECENT = 2 * CLOCKS
PAUSES = 4  # producers are deployed too, and nothing waits meanwhile, so there is less hurry
NEW_NORMAL = 3 * DAY


class Arrivals(Struct, array_like=True, gc=False):
    season: Season = field(default_factory=Season)
    level: float = 0  # a second, in the last two hours without a lull
    due: float = 0  # a second, in this slot
    has_precedent: bool = False  # earlier days bear that out
    lull: Excursion | None = None
    lulls: Episodes = field(default_factory=Episodes)
    last_stop: float = 0  # when a lull was last beyond its limit

    def step(self, start: float, end: float, arrived: float, policy: Policy) -> None:
        if self.season.learn(end, end - start, arrived):
            self._begin_slot(end)
        due = self.due * (end - start)
        shortfall = DEEP * due - arrived
        if self.lull is None and shortfall <= 0:
            return
        lull = self.lull = self.lull or Excursion(start, end)
        lull.add(end, shortfall, arrived, due)
        if lull.is_over(end, policy.pause) or not due:
            # The long gaps of a thin night would raise the limit for a busy day.
            if _surprise(lull) >= _threshold(policy) / 2:
                self.lulls.add(lull.since, lull.seconds, prior(policy))
            self.lull = None
        elif end - lull.since > NEW_NORMAL:
            self.lull, self.due, self.level = None, 0, 0
        elif self.stopped(policy):
            self.last_stop = end

    def stopped(self, policy: Policy) -> Excursion | None:
        lull = self.lull
        if lull is None or not self.has_precedent or lull.seconds < PAUSES * policy.pause:
            return None
        is_long = lull.seconds >= self.limit(lull, policy)
        return lull if is_long and _surprise(lull) >= _threshold(policy) else None

    def limit(self, lull: Excursion, policy: Policy) -> float:
        return self.lulls.limit_at(lull.since, prior(policy), SLOT / 6)

    def _begin_slot(self, now: float) -> None:
        if self.lull and self.last_stop > self.lull.since:
            return  # once found, a stop stands through the quiet hours
        season = self.season
        if self.lull is None and now - self.last_stop > RECENT * SLOT:
            recent = sorted(season.between(-RECENT, -1))
            self.level = recent[-2] if len(recent) > 1 else 0
        # One bad day must not hide the next, so the best of a few counts. But weekdays differ.
        days, weeks = (season.floors(0, CLOCKS, ago) for ago in ((1, 2, 3), (7, 14)))
        earlier = [max(rates) for rates in (days, weeks) if rates]
        self.due, self.has_precedent = min([self.level, *earlier]), bool(earlier)
        # Only the same day of two earlier weeks can say that traffic should have begun.
        if len(weeks := season.floors(-CLOCKS, CLOCKS, (7, 14))) == 2:
            lately = season.floors(-CLOCKS, CLOCKS, (1, 2, 3))
            self.due = max(self.due, min(*weeks, max(lately, default=0)))


def prior(policy: Policy) -> Prior:
    return Prior(PAUSES * policy.pause, 1.5, policy.false_pages)


def _surprise(lull: Excursion) -> float:
    return count_surprise(lull.seen, QUIETER * lull.exposure)


def _threshold(policy: Policy) -> float:
    return threshold(policy.false_pages, policy.pause)
