"""Work that arrives all at once and by the clock, and whether the next batch is overdue."""

from bisect import bisect_left
from math import ceil, remainder

from msgspec import Struct

from stallwatch.baselines.schedule import JITTER, MOST_SLACK, TIMES_KEPT, period_of
from stallwatch.baselines.season import SLOT
from stallwatch.schemas.policy import DAY, WEEK
from stallwatch.series.queue.arrivals import NEW_NORMAL

LEAST = 10  # jobs, beyond
ABOVE = 5  # times the traffic between batches
SLOTS_KEPT = round((WEEK + DAY) / SLOT)
SATURDAY = 2 * DAY  # the epoch was a Thursday


class Batches(Struct, array_like=True, gc=False):
    began: float | None = None  # of the one that is arriving
    level: float = 0  # arrivals a second before it
    times: tuple[float, ...] = ()
    period: float = 0
    slots: tuple[int, ...] = ()  # in which one came while they kept a period
    due: float = 0  # the next, or the first that was missed

    def step(self, start: float, end: float, arrived: float, level: float) -> None:
        self.level = self.level if self.began else level
        if arrived >= LEAST + ABOVE * self.level * (end - start):
            self.began = self.began or start
        elif self.began:
            began, self.began = self.began, None
            if start - began <= SLOT:  # what lasts longer is the day's traffic
                self._add(began, end - start)
        if self.period and end - self.due >= NEW_NORMAL:
            self.period = 0
        while self.period and self.due <= end and not self._came_before(self.due):
            self.due += self.period
            if self.due - self.times[-1] > WEEK + DAY:
                self.period = 0

    def skip(self, since: float, until: float) -> None:
        """A batch that was due in a time of which nothing is known may have come."""
        if self.period and since - self._slack() < self.due < until + self._slack():
            self.due += ceil((until + self._slack() - self.due) / self.period) * self.period

    def _add(self, at: float, resolution: float) -> None:
        self.times = (*self.times[1 - TIMES_KEPT :], at)
        self.period = period_of(self.times, resolution)
        if self.period:
            slots = {*self.slots, *(int(time // SLOT) for time in self.times)}
            self.slots = tuple(sorted(slot for slot in slots if slot > at // SLOT - SLOTS_KEPT))
            self.due = at + self.period

    def _slack(self) -> float:
        return min(2 * JITTER * self.period, MOST_SLACK)

    def overdue_since(self, now: float, least: float) -> float | None:
        """When the batch was due, if it is late by more than `least` and its usual jitter."""
        is_late = self.period and now - self.due >= max(least, self._slack())
        return self.due if is_late and not self.began else None

    def _came_before(self, due: float) -> bool:
        """A schedule may keep office hours, or leave out the weekend."""
        often = self.period < DAY / 4
        fits_a_week = often or abs(remainder(WEEK, self.period)) < MOST_SLACK
        if fits_a_week and self.slots[0] * SLOT <= due - WEEK:
            return self._came_around(due - WEEK, often)
        saturday = (due - SATURDAY) // WEEK * WEEK + SATURDAY
        if due - saturday < 2 * DAY and self.times[-1] < saturday:
            return False
        # Monday goes by Friday.
        days = (1, 3) if due - saturday < 3 * DAY else (1,)
        return not often or any(self._came_around(due - n * DAY, often) for n in days)

    def _came_around(self, at: float, often: bool) -> bool:
        """The first and last of a day are not counted on, since the clocks change."""
        if not often:
            return self._any_between(at - SLOT, at + SLOT)
        before = self._any_between(at - SLOT - self.period, at - SLOT)
        return before and self._any_between(at + SLOT, at + SLOT + self.period)

    def _any_between(self, start: float, end: float) -> bool:
        place = bisect_left(self.slots, start // SLOT)
        return place < len(self.slots) and self.slots[place] <= end // SLOT
