"""A process's memory against its limit."""

from msgspec import Struct, field

from stallwatch.schemas.policy import DAY, Policy
from stallwatch.schemas.vocabulary import Resource
from stallwatch.series.growth import Growth
from stallwatch.series.pending import Pending
from stallwatch.series.slices import Slice

RELIEVED = 0.9
AT_LIMIT = 0.97
"""Of a memory limit: nearer than one more job's allocations."""
NO_LIMIT = 2.0**60
"""Control groups state the absence of a limit as a huge number."""
RESTARTED = 0.6
"""A fall to this share of what was in use may be a new process."""
MOST_KILLS = 100


class Memory(Struct):
    used: float | None = None
    limit: float | None = None
    growth: Growth = field(default_factory=Growth)
    started_at: float = 0  # when it was first seen, or last fell as at a restart
    kills: list[float] = field(default_factory=list)  # in the last day
    full: Pending = field(default_factory=Pending)
    had_room: bool = False
    lives_full: bool = False  # as a cache does, by evicting

    def absorb(self, piece: Slice, policy: Policy) -> None:
        self.used = piece.greatest(Resource.MEMORY_BYTES)
        if (stated := piece.greatest(Resource.MEMORY_LIMIT_BYTES)) is not None:
            self.limit = stated if 0 < stated < NO_LIMIT else None
        self.limit = self.limit or policy.memory_limit
        self.kills = [at for at in self.kills if piece.end - at < DAY][-MOST_KILLS:]
        if self.used is None or self.limit is None:
            self.full.mark(None, piece)
            return
        if self._was_killed(self.used, self.limit):
            self.kills.append(piece.end)
            self.growth = Growth()
        if not self.growth.points or self.used < RESTARTED * self.growth.points[-1].low:
            self.started_at = piece.end
        self.growth.add(self.used, piece, policy.pause / 5)
        least = RELIEVED if self.full.current else AT_LIMIT
        self.full.mark(self.used >= least * self.limit, piece)
        self.had_room |= not self.full.current
        self.lives_full |= not self.had_room or self.full.seconds > DAY

    def _was_killed(self, used: float, limit: float) -> bool:
        """It rose until the next sample would have been at the limit, and is now far lower."""
        points = self.growth.points
        if len(points) < 3 or used > RESTARTED * points[-1].low:
            return False
        first, second, peak = (point.high for point in points[-3:])
        step = max(0, min(peak - second, second - first))
        if peak + step < AT_LIMIT * limit:
            return False
        return peak - min(p.low for p in points[-8:]) > limit / 10 or bool(self.growth.climb())
