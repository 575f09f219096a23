"""One partition of a consumer group: its commits, and the age of what waits."""

from msgspec import Struct

from stallwatch.series.slices import Slice

MARKERS = 2  # offsets that transaction markers take, which some clients never commit past
ABORTED = 20  # an aborted batch leaves a few more, on a partition that then rests
MOST_MARKS = 32
CLEAN_COMMITS = (
    5  # in a row that leave no lag, which a client that stops short of markers never has
)


class Partition(Struct, array_like=True, gc=False):
    seen: float
    committed: float
    lag: float
    rested_lag: float  # just after its last commit
    marks: list[tuple[float, float]]  # when the end offset stood where, back to the commit
    committed_at: float = 0
    waiting_since: float | None = None  # with no commit since
    waits: list[float] = []  # the last two waits that a commit ended
    oldest: float | None = None
    trimmed: bool = False  # retention has been seen to drop records
    pace: float = 0  # records done in the last step
    gone: float = 0  # of its lag, the records that no longer exist
    clean_commits: int = 0

    @property
    def markers(self) -> float:
        """The lag that may be no record at all."""
        return 0 if self.clean_commits >= CLEAN_COMMITS else MARKERS

    @property
    def waiting(self) -> float:
        if (lag := self.lag - self.gone) <= 0:
            return 0
        resting = lag <= ABORTED and self.lag == self.rested_lag and self.waiting_since is None
        return 0 if lag <= self.markers or resting else lag

    def lost(self, committed: float, oldest: float) -> float:
        """How many of the waiting records retention has dropped since the last step."""
        if self.oldest is None or not self.waiting:
            return 0
        position = self.committed + self.gone
        # A consumer that finds its records gone jumps ahead, further than it could have read.
        skipped = self.pace > 0 and oldest - position > ABORTED + 3 * self.pace
        read = position + self.pace if skipped else max(position, committed)
        return oldest - read if oldest - read > MARKERS else 0

    def step(
        self, piece: Slice, committed: float, lag: float, oldest: float | None
    ) -> tuple[float, float]:
        """Move on to new offsets. Returns how many records arrived and how many were done."""
        end, marks = committed + lag, self.marks
        arrived, done = end - marks[-1][1], committed - self.committed - self.gone
        arrived, done = arrived if arrived > 0 else 0, done if done > 0 else 0
        had_work, self.pace = self.lag - self.gone > MARKERS, done
        if oldest is not None:
            self.trimmed |= self.oldest is not None and oldest > self.oldest
            self.oldest = oldest
        if end < marks[0][1] and committed < self.committed:
            marks.clear()  # the topic was recreated
        if committed != self.committed:
            waited = piece.start - (self.waiting_since or piece.start)
            self.waits = [*self.waits[-1:], waited if waited > 0 else 0]
            if lag or not self.lag:  # one that was long in coming says nothing either way
                self.clean_commits = 0 if lag else self.clean_commits + 1
            self.committed_at, self.rested_lag, self.waiting_since = piece.end, lag, None
        self.seen, self.committed, self.lag = piece.end, committed, lag
        self.gone = max(0, self.oldest - committed) if self.oldest else 0
        if not self.waiting:
            self.waiting_since = None
        elif self.waiting_since is None and self.committed_at != piece.end:
            self.waiting_since = piece.start if had_work or lag > ABORTED else piece.end
        self._mark(piece.end, marks[-1][1] if marks and marks[-1][1] > end else end)
        return arrived, done

    def _mark(self, at: float, end: float) -> None:
        marks = self.marks
        marks.append((at, end))
        read = self.committed + self.gone + self.markers
        while len(marks) > 2 and marks[1][1] <= read:
            del marks[0]
        if len(marks) > MOST_MARKS:
            del marks[1:-1:2]

    def age(self) -> float:
        """How long ago the first unread record was written."""
        if not self.waiting:
            return 0
        (since, low), (until, high) = self.marks[0], self.marks[-1]
        position = self.committed + self.gone
        if position < low:  # before we were looking: go by the rate since
            unseen = (low - position) * (until - since) / (high - low) if high > low else 0
            return self.seen - since + unseen
        for until, high in self.marks[1:]:
            if high > position:
                return self.seen - since - (until - since) * (position - low) / (high - low)
            since, low = until, high
        return 0

    def expires_in(self) -> float | None:
        """If commits stay put: a log of steady length drops records as fast as they come."""
        (since, low), (until, high) = self.marks[0], self.marks[-1]
        if self.oldest is None or not self.trimmed or not self.waiting or high <= low:
            return None
        return max(0, self.committed - self.oldest) * (until - since) / (high - low)
