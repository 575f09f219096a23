"""Page's cumulative sum, which finds when a change began and how much has been seen since."""

from msgspec import Struct


class Excursion(Struct, array_like=True, gc=False):
    """The stretch since a CUSUM left zero. Its totals are those at its peak."""

    since: float
    until: float  # the peak
    score: float = 0
    peak: float = 0
    seen: float = 0
    exposure: float = 0  # what `seen` is out of: attempts, or the count that was expected
    seen_since_peak: float = 0
    exposure_since_peak: float = 0

    @property
    def seconds(self) -> float:
        return self.until - self.since

    def add(self, end: float, excess: float, seen: float, exposure: float) -> None:
        """`excess` is how far this step lies beyond what is acceptable, in events."""
        self.score += excess
        self.seen_since_peak += seen
        self.exposure_since_peak += exposure
        if self.score > self.peak:
            self.peak, self.until = self.score, end
            self.seen += self.seen_since_peak
            self.exposure += self.exposure_since_peak
            self.seen_since_peak = self.exposure_since_peak = 0

    def is_over(self, now: float, calm: float, undone: float = 1) -> bool:
        """A long fault leaves a high score, so a calm that has undone a little ends it too."""
        return self.score <= 0 or (self.peak - self.score >= undone and now - self.until >= calm)
