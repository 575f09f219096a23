"""Work that arrives all at once and by the clock, and whether the next batch is overdue."""

from bisect import bisect_left

from msgspec import Struct

from stallwatch.baselines.schedule import JITTER, MOST_SLACK, TIMES_KEPT, period_of
from stallwatch.baselines.season import SLOT
from stallwatch.schemas.policy import DAY, WEEK
from stallwatch.series.queue.arrivals import NEW_NORMAL

LEAST = 10  # jobs, beyond
ABOVE = 5  # times the traffic between batches
SLOTS_KEPT = round((WEEK + DAY) / SLOT)
SATURDAY = 2  # the epoch was a Thursday


class Batches(Struct, array_like=True, gc=False):
    began: float | None = None  # of the one that is arriving
    level: float = 0  # arrivals a second before it
    times: tuple[float, ...] = ()
    period: float = 0
    slots: tuple[int, ...] = ()  # in which one came while they kept a period

    def step(self, start: float, end: float, arrived: float, level: float) -> None:
        self.level = self.level if self.began else level
        if arrived >= LEAST + ABOVE * self.level * (end - start):
            self.began = self.began or start
        elif self.began:
            began, self.began = self.began, None
            if start - began <= SLOT:  # what lasts longer is the day's traffic
                self._add(began, end - start)

    def _add(self, at: float, resolution: float) -> None:
        self.times = (*self.times[1 - TIMES_KEPT :], at)
        self.period = period_of(self.times, resolution)
        if self.period:
            slots = {*self.slots, *(int(time // SLOT) for time in self.times)}
            self.slots = tuple(sorted(slot for slot in slots if slot > at // SLOT - SLOTS_KEPT))

    def overdue_since(self, now: float, least: float) -> float | None:
        """When the batch was due, if it is late by more than `least` and its usual jitter."""
        if not self.period or self.began:
            return None
        due = self.times[-1] + self.period
        if not max(least, min(2 * JITTER * self.period, MOST_SLACK)) <= now - due < NEW_NORMAL:
            return None
        return due if self._came_before(due) else None

    def _came_before(self, due: float) -> bool:
        """A schedule may keep office hours, or leave out the weekend."""
        often = self.period < DAY / 4
        start, end = (due + SLOT, due + SLOT + self.period) if often else (due - SLOT, due + SLOT)
        if often and not self._any_between(start - DAY, end - DAY):
            return False
        if self.slots[0] * SLOT <= due - WEEK and (often or WEEK % self.period < MOST_SLACK):
            return self._any_between(start - WEEK, end - WEEK)
        day = due // DAY
        return day % 7 != SATURDAY or self.times[-1] // DAY == day

    def _any_between(self, start: float, end: float) -> bool:
        place = bisect_left(self.slots, start // SLOT)
        return place < len(self.slots) and self.slots[place] <= end // SLOT
