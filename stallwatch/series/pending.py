"""How long something has been so."""

from msgspec import Struct

from stallwatch.schemas.policy import HOUR
from stallwatch.series.slices import Slice

FORGET_AFTER = 6 * HOUR
"""What has not reported for most of a working day was removed, and is no longer waited for."""
JITTER = 0.97
"""The next sample may come this share of an interval after the last."""


class Pending(Struct, gc=False):
    """An unbroken stretch in which a condition held. Missing data neither ends nor extends it."""

    since: float | None = None
    seconds: float = 0
    interval: float = 0
    current: bool = False

    def mark(self, holds: bool | None, piece: Slice) -> None:
        if not holds and self.since is None:
            return
        unbroken = self.current and piece.seconds > 0
        self.current, self.interval = bool(holds), piece.interval
        if holds:
            if self.since is None or not unbroken:
                self.since = piece.end
            self.seconds = piece.end - self.since
        elif holds is False or piece.end - (self.since or 0) - self.seconds > FORGET_AFTER:
            self.since, self.seconds = None, 0

    def lasted(self, seconds: float, samples: int = 2) -> float | None:
        """The onset, if it holds now and has held for this long and for this many samples."""
        if not self.current:
            return None
        wait = max(seconds, (samples - 2 + JITTER) * self.interval)
        return self.since if self.seconds >= wait else None

    @property
    def unsettled(self) -> bool:
        """It was more than one odd sample, and no data has shown its end."""
        return self.since is not None and self.seconds >= JITTER * self.interval
