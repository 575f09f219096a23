"""A consumer group's offsets as a queue: commits are finishes, and lag is what waits."""

from itertools import repeat
from math import inf

from msgspec import Struct

from stallwatch.schemas.phrases import count, duration, listing
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.records import FROM_MSK
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.frames import Frame
from stallwatch.series.queue.gauges import REFRESH
from stallwatch.series.queue.partitions import ABORTED, MARKERS, Partition
from stallwatch.series.queue.shared import FRESH, Offset, SharedSignals
from stallwatch.series.shape import Shape
from stallwatch.series.slices import Slice

PURGED = "-repartition/"  # Kafka Streams deletes such a topic's records once it has committed them
ONE_LOSS = HOUR  # retention drops a segment at a time, so losses this close are one event


class Loss(Struct, gc=False):
    """Unread records that retention has dropped while we watched."""

    since: float
    until: float
    records: float
    partition: str
    is_stuck: bool  # its commits had stopped


class Offsets(Struct, gc=False):
    reporters: tuple[str, ...] = ()
    # By partition, a commit that lies beyond the log's end, and where the end then was.
    beyond: dict[str, tuple[float, float]] = {}
    stranded: tuple[str, ...] = ()  # those whose end has grown since
    is_msk: bool = False
    wrong_lags: int = 0  # partitions whose lag gauge the offsets contradict
    wrong_age: float | None = None
    loss: Loss | None = None

    def fill(
        self, frame: Frame, piece: Slice, partitions: dict[str, Partition], shared: SharedSignals
    ) -> None:
        plan, values = piece.shape.plan(_plan), piece.values
        commits, lags, ends = map(_greatest, plan.places, repeat(values))
        self.reporters, self.is_msk = plan.reporters, plan.is_msk
        self.wrong_lags, self.stranded = 0, ()
        arrived = done = waiting = age = 0.0
        stepped = measured = False
        has_starts = Queue.OLDEST_OFFSET in shared.offsets
        for name in lags | commits:
            partition = partitions.get(name)
            if partition and (partition.seen < piece.start or not piece.seconds):
                partition = None
            end = (
                Offset(ends[name], piece.end)
                if name in ends
                else shared.offset(Queue.END_OFFSET, name, self.reporters)
            )
            lag, committed = lags.get(name), commits.get(name)
            if end and committed is not None and (lag != end.value - committed or self.beyond):
                committed, lag = self._checked(name, committed, lag, end, partition, piece)
            elif end and committed is None and lag is not None:
                committed = end.value - lag
            if lag is None:
                continue
            measured = True
            if committed is None:
                waiting += lag if lag > (ABORTED if name.endswith("/") else MARKERS) else 0
                continue
            start = shared.offset(Queue.OLDEST_OFFSET, name, self.reporters) if has_starts else None
            # A start beyond the end is that of another log.
            is_known = start and start.at > -inf and start.value <= committed + lag + MARKERS
            oldest = start.value if start and is_known else None
            if partition is None:
                # A first offset is where the partition stands, not work that was done.
                marks = [(piece.end, committed + lag)]
                partition = Partition(piece.end, committed, lag, lag, marks, oldest=oldest)
                partition.gone = max(0, (oldest or 0) - committed)
                partitions[name] = partition
            else:
                lost = 0 if oldest is None or PURGED in name else partition.lost(committed, oldest)
                came, went = partition.step(piece, committed, lag, oldest)
                arrived, stepped = arrived + came, True
                done += went - lost if went > lost else 0
                if lost:
                    self._note_loss(
                        name, lost, partition.waiting_since is not None or not went, piece
                    )
            if unread := partition.waiting:
                waiting, age = waiting + unread, max(age, partition.age())
        frame.waiting = waiting if measured else None
        if stepped:
            frame.arrived, frame.succeeded = arrived, done
            frame.age = self._checked_age(frame.age, age, partitions, piece)
        if self.is_msk:
            shared.note_lags(self.reporters, piece.end)
        for name, known in [*partitions.items()]:
            if known.seen < piece.end - HOUR:
                del partitions[name]
                self.beyond.pop(name, None)

    def _checked(
        self,
        name: str,
        committed: float,
        gauge: float | None,
        end: Offset,
        partition: Partition | None,
        piece: Slice,
    ) -> tuple[float, float]:
        """The commit and the lag that the log's end bears out."""
        lag = max(0, end.value - committed)
        if not piece.end - FRESH <= end.at <= piece.end + piece.interval:
            return committed, lag if gauge is None else gauge
        if committed > end.value + ABORTED:
            # If the commit moves, it is only that the end was read earlier.
            commit, first_end = self.beyond.get(name, (None, inf))
            if commit != committed or end.value < first_end:
                self.beyond[name] = committed, end.value
            elif end.value > first_end:
                self.stranded += (name,)
                return first_end, end.value - first_end
        elif self.beyond:
            self.beyond.pop(name, None)
        if gauge is None or partition is None:
            return committed, lag if gauge is None else gauge
        # The offsets are read at different moments, so they may differ by a step or two of work.
        slack = ABORTED + 2 * abs(committed - partition.committed)
        is_current = end.at > piece.end - piece.interval / 10
        if lag > 2 * gauge + slack or (is_current and gauge > 2 * lag + slack):
            self.wrong_lags += 1
            return committed, lag
        return committed, lag if lag > gauge + slack else gauge

    def _checked_age(
        self, gauge: float | None, age: float, partitions: dict[str, Partition], piece: Slice
    ) -> float:
        """An exporter's age is an estimate, which wins only for records from before we looked."""
        self.wrong_age = None
        if gauge is None:
            return age
        if gauge <= 2 * age + REFRESH or any(
            each.waiting and each.committed + each.gone < each.marks[0][1] and not each.pace
            for each in partitions.values()
        ):
            return gauge
        self.wrong_age = gauge
        return age

    def _note_loss(self, partition: str, records: float, is_stuck: bool, piece: Slice) -> None:
        if self.loss is None or piece.end - self.loss.until > ONE_LOSS:
            self.loss = Loss(piece.start, piece.end, 0, partition, is_stuck)
        self.loss.until = piece.end
        self.loss.records += records

    def caveats(self) -> list[str]:
        caveats = []
        if self.wrong_lags:
            caveats.append(
                f"The reported lag of {count(self.wrong_lags, 'partition')} is doubted: the"
                " committed and end offsets contradict it, and were used instead."
            )
        if self.wrong_age:
            caveats.append(
                f"The reported time lag of {duration(self.wrong_age)} is doubted: the offsets"
                " contradict it, and were used instead."
            )
        if self.stranded:
            caveats.append(
                f"The commit on {listing(sorted(self.stranded))} lies beyond the end of the log, as"
                " after a topic is recreated: reset it, or new records are skipped."
            )
        return caveats


class _Plan(Struct, gc=False):
    places: list[dict[str, list[int]]]  # of commits, lags and ends, each by partition
    reporters: tuple[str, ...]
    is_msk: bool


def _plan(shape: Shape) -> _Plan:
    signals = (Queue.COMMITTED_OFFSET, Queue.WAITING, Queue.END_OFFSET)
    columns = [column for signal in signals for column in shape.columns.get(signal, ())]
    reporters = tuple(sorted({column.reporter for column in columns}))
    is_msk = any(FROM_MSK in column.origin for column in columns)
    detailed: set[str] = set()  # kept for the next signal: a sum of lag beside commits counts twice
    return _Plan([_finest(shape, signal, detailed) for signal in signals], reporters, is_msk)


def _finest(shape: Shape, signal: str, detailed: set[str]) -> dict[str, list[int]]:
    """The finest that are reported of `topic/partition`, `topic/` and `/`."""
    places: dict[str, list[int]] = {}
    for column in shape.columns.get(signal, ()):
        topic, partition = column.labels.get("topic", ""), column.labels.get("partition", "")
        places.setdefault(f"{topic}/{partition}", []).append(column.place)
        if partition:
            detailed.add(f"{topic}/")
        if topic:
            detailed.add("/")
    return {name: own for name, own in places.items() if name not in detailed}


def _greatest(places: dict[str, list[int]], values: list[float]) -> dict[str, float]:
    greatest = {}
    for name, copies in places.items():
        greatest[name] = (
            values[copies[0]] if len(copies) == 1 else max(map(values.__getitem__, copies))
        )
    return greatest
