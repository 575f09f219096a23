"""A consumer group's offsets as a queue: commits are finishes, and lag is what waits."""

from msgspec import Struct

from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.frames import Frame
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.shape import Shape
from stallwatch.series.slices import Slice

MARKERS = 2  # offsets that transaction markers take, which some clients never commit past
ABORTED = 20  # an aborted batch leaves a few more, on a partition that then rests
MOST_MARKS = 32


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

    @property
    def waiting(self) -> float:
        resting = self.lag <= ABORTED and self.lag == self.rested_lag and self.waiting_since is None
        return 0 if self.lag <= MARKERS or resting else self.lag

    def step(self, piece: Slice, committed: float, lag: float) -> tuple[float, float]:
        """Move on to new offsets. Returns how many records arrived and how many were done."""
        end = committed + lag
        arrived, done = max(0, end - self.marks[-1][1]), max(0, committed - self.committed)
        if end < self.marks[0][1] and committed < self.committed:
            self.marks = []  # the topic was recreated
        if committed != self.committed:
            waited = piece.start - (self.waiting_since or piece.start)
            self.waits = [*self.waits[-1:], max(0, waited)]
            self.committed_at, self.rested_lag, self.waiting_since = piece.end, lag, None
        had_work = self.lag > MARKERS
        self.seen, self.committed, self.lag = piece.end, committed, lag
        if not self.waiting:
            self.waiting_since = None
        elif self.waiting_since is None and self.committed_at != piece.end:
            self.waiting_since = piece.start if had_work or lag > ABORTED else piece.end
        self._mark(piece.end, max(end, self.marks[-1][1]) if self.marks else end)
        return arrived, done

    def _mark(self, at: float, end: float) -> None:
        marks = self.marks
        marks.append((at, end))
        while len(marks) > 2 and marks[1][1] <= self.committed + MARKERS:
            del marks[0]
        if len(marks) > MOST_MARKS:
            del marks[1:-1:2]

    def age(self) -> float:
        """How long ago the first unread record was written."""
        if not self.waiting:
            return 0
        (since, low), (until, high) = self.marks[0], self.marks[-1]
        if self.committed < low:  # before we were looking: go by the rate since
            unseen = (low - self.committed) * (until - since) / (high - low) if high > low else 0
            return self.seen - since + unseen
        for until, high in self.marks[1:]:
            if high > self.committed:
                return self.seen - since - (until - since) * (self.committed - low) / (high - low)
            since, low = until, high
        return 0

    def expires_in(self) -> float | None:
        """If commits stay put: a log of steady length drops records as fast as they come."""
        (since, low), (until, high) = self.marks[0], self.marks[-1]
        if self.oldest is None or not self.trimmed or not self.waiting or high <= low:
            return None
        return max(0, self.committed - self.oldest) * (until - since) / (high - low)


def fill_from_offsets(
    frame: Frame, piece: Slice, partitions: dict[str, Partition], shared: SharedSignals
) -> None:
    lags = _by_partition(piece, Queue.WAITING)
    commits = _by_partition(piece, Queue.COMMITTED_OFFSET)
    ends = _by_partition(piece, Queue.END_OFFSET)
    arrived = done = waiting = age = 0.0
    stepped = measured = False
    for name in lags | commits:
        lag, committed = lags.get(name), commits.get(name)
        end = ends.get(name, shared.offset(Queue.END_OFFSET, name))
        if lag is None and committed is not None and end is not None:
            lag = max(0, end - committed)
        elif committed is None and lag is not None and end is not None:
            committed = end - lag
        if lag is None:
            continue
        measured = True
        if committed is None:
            waiting += lag if lag > (ABORTED if name.endswith("/") else MARKERS) else 0
            continue
        partition = partitions.get(name)
        if partition is None or partition.seen < piece.start or not piece.seconds:
            # A first offset is where the partition stands, not work that was done.
            partition = Partition(piece.end, committed, lag, lag, [(piece.end, committed + lag)])
            partitions[name] = partition
        else:
            came, went = partition.step(piece, committed, lag)
            arrived, done, stepped = arrived + came, done + went, True
        oldest = shared.offset(Queue.OLDEST_OFFSET, name)
        if oldest is not None:
            partition.trimmed |= partition.oldest is not None and oldest > partition.oldest
            partition.oldest = oldest
        waiting, age = waiting + partition.waiting, max(age, partition.age())
    frame.waiting = waiting if measured else None
    if stepped:
        frame.arrived, frame.succeeded = arrived, done
        frame.age = age if frame.age is None else frame.age
    for name in [name for name, known in partitions.items() if known.seen < piece.end - HOUR]:
        del partitions[name]


def _by_partition(piece: Slice, signal: str) -> dict[str, float]:
    values = piece.values
    return {
        name: values[copies[0]] if len(copies) == 1 else max(values[place] for place in copies)
        for name, copies in piece.shape.plan(_finest)[signal].items()
    }


def _finest(shape: Shape) -> dict[str, dict[str, list[int]]]:
    """By signal, the finest that are reported of `topic/partition`, `topic/` and `/`."""
    finest = {}
    detailed = set()  # kept from one signal to the next: a sum of lag beside commits counts twice
    for signal in (Queue.COMMITTED_OFFSET, Queue.WAITING, Queue.END_OFFSET):
        places: dict[str, list[int]] = {}
        for column in shape.columns.get(signal, ()):
            topic, partition = column.labels.get("topic", ""), column.labels.get("partition", "")
            places.setdefault(f"{topic}/{partition}", []).append(column.place)
            if partition:
                detailed.add(f"{topic}/")
            if topic:
                detailed.add("/")
        finest[signal] = {name: own for name, own in places.items() if name not in detailed}
    return finest
