"""Backlogs that come at the same hour and drain by themselves."""

from msgspec import Struct

from stallwatch.schemas.policy import DAY, HOUR

MEMORY = 22 * DAY  # three of a weekly batch
MOST_REMEMBERED = 96
SAME_HOUR = 1.25 * HOUR  # a change to summer time, and a scheduler's drift


class Backlog(Struct, array_like=True):
    since: float
    until: float
    peak: float
    throughput: float  # when it was first found
    finished: float = 0
    seconds: float = 0
    clean: bool = True  # nothing else was wrong meanwhile


class Batches(Struct, array_like=True, gc=False):
    current: Backlog | None = None
    past: tuple[Backlog, ...] = ()

    def close(self) -> None:
        """Remember the backlog, unless somebody had to add workers or mend something."""
        backlog, self.current = self.current, None
        if backlog and backlog.clean and backlog.seconds:
            helped = backlog.finished / backlog.seconds > 1.5 * backlog.throughput
            if not helped:
                recent = [old for old in self.past if old.since > backlog.since - MEMORY]
                self.past = (*recent[1 - MOST_REMEMBERED :], backlog)

    def precedents(self, found: Backlog) -> int:
        """On how many earlier days a backlog like the one just found came at this hour."""
        now = self.current or found
        if not now.clean:
            return 0
        days = set()
        for old in self.past:
            days_ago = round((now.since - old.since) / DAY)
            if (
                days_ago
                and abs(now.since - old.since - days_ago * DAY) <= SAME_HOUR
                and now.peak <= 2 * old.peak
                and now.until - now.since <= 2 * (old.until - old.since)
            ):
                days.add(days_ago)
        return len(days)
