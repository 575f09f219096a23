"""A queue's past as a row of frames in the shared vocabulary. None is unknown, never zero."""

import itertools
from collections.abc import Iterable, Sequence

from msgspec import Struct

MOST_KINDS = 500  # per queue; further kinds still count in the queue's totals


class KindTally(Struct, array_like=True, gc=False):
    """What one kind of job did within a frame."""

    arrived: float = 0
    finished: float = 0
    failed: float = 0
    failed_again: float = 0  # failures of jobs that had failed before; job events alone tell
    repeated: float = 0  # successes of jobs that had already succeeded
    timed: float = 0
    work_seconds: float = 0
    longest: float = 0
    error: str = ""

    def add(self, other: "KindTally") -> None:
        self.arrived += other.arrived
        self.finished += other.finished
        self.failed += other.failed
        self.failed_again += other.failed_again
        self.repeated += other.repeated
        self.timed += other.timed
        self.work_seconds += other.work_seconds
        if other.longest > self.longest:
            self.longest = other.longest
        self.error = other.error or self.error


NO_KINDS: dict[str, KindTally] = {}  # shared by the frames that have none


class Frame(Struct, array_like=True, gc=False):
    start: float
    end: float
    # Events within the frame
    arrived: float | None = None
    started: float | None = None
    finished: float | None = None  # attempts that ended, one way or the other
    succeeded: float | None = None
    failed: float | None = None  # where it is inferred, noise can make one frame's negative
    died: float | None = None
    empty_polls: float | None = None
    # Levels at its end
    waiting: float | None = None
    running: float | None = None
    age: float | None = None
    workers: float | None = None
    retrying: float | None = None
    dead: float | None = None
    all_running: float | None = None  # over all queues that share the workers
    kinds: dict[str, KindTally] = {}
    moved: bool | None = None  # whether any work left the head of the queue or was finished

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def held(self) -> float | None:
        """How much work the workers hold, of this queue if that is known."""
        return self.all_running if self.running is None else self.running

    @property
    def idle(self) -> bool:
        busy = self.arrived or self.finished or self.died or self.waiting or self.running
        return not busy and not self.kinds


class Sums(Struct, gc=False):
    """What `Span.rate`, `mean` and `total` give, for the numbers that are wanted together."""

    arrivals: float | None
    failures: float | None
    throughput: float | None
    running: float | None
    workers: float | None
    finished: float | None
    failed: float
    peak_running: float
    has_kinds: bool

    def attempts(self) -> KindTally:
        """How many finished and failed, of all kinds."""
        return KindTally(finished=self.finished or 0, failed=self.failed)


class Span:
    """Consecutive frames taken together."""

    __slots__ = ("end", "frames", "seconds", "start")

    def __init__(self, frames: Sequence[Frame]) -> None:
        self.frames = frames
        self.start, self.end = frames[0].start, frames[-1].end
        self.seconds = self.end - self.start

    def total(self, event: str) -> float | None:
        total = None
        for frame in self.frames:
            if (value := getattr(frame, event)) is not None:
                total = value if total is None else total + value
        return total if total is None or total > 0 else 0.0

    def sums(self) -> Sums:
        """In one pass, since every lesson and every report needs them."""
        arrived = failed = finished = running = workers = peak = 0.0
        # The seconds for which each is known.
        of_arrived = of_failed = of_finished = of_running = of_workers = 0.0
        counts_finished = has_kinds = False
        for frame in self.frames:
            seconds = frame.end - frame.start
            if frame.arrived is not None:
                arrived += frame.arrived
                of_arrived += seconds
            if frame.failed is not None:
                failed += frame.failed
                of_failed += seconds
            if frame.finished is not None:
                finished += frame.finished
                of_finished += seconds
                counts_finished = True
            if frame.running is not None:
                running += frame.running * seconds
                of_running += seconds
                peak = frame.running if frame.running > peak else peak
            if frame.workers is not None:
                workers += frame.workers * seconds
                of_workers += seconds
            if frame.kinds:
                has_kinds = True
        failed, finished = failed if failed > 0 else 0.0, finished if finished > 0 else 0.0
        return Sums(
            (arrived if arrived > 0 else 0.0) / of_arrived if of_arrived else None,
            failed / of_failed if of_failed else None,
            finished / of_finished if of_finished else None,
            running / of_running if of_running else None,
            workers / of_workers if of_workers else None,
            finished if counts_finished else None,
            failed,
            peak,
            has_kinds,
        )

    def rate(self, event: str) -> float | None:
        """Events a second, over the frames that know them."""
        total = seconds = 0.0
        for frame in self.frames:
            if (value := getattr(frame, event)) is not None:
                total += value
                seconds += frame.end - frame.start
        return (total / seconds if total > 0 else 0.0) if seconds else None

    def mean(self, level: str) -> float | None:
        area = seconds = 0.0
        for frame in self.frames:
            if (value := getattr(frame, level)) is not None:
                area += value * (frame.end - frame.start)
                seconds += frame.end - frame.start
        return area / seconds if seconds else None

    def slope(self, level: str) -> float | None:
        """How much a level gained a second, from the first frame's end to the last's."""
        first, last = getattr(self.frames[0], level), getattr(self.frames[-1], level)
        seconds = self.end - self.frames[0].end
        return None if first is None or last is None or not seconds else (last - first) / seconds

    def kinds(self) -> dict[str, KindTally]:
        totals: dict[str, KindTally] = {}
        for frame in self.frames:
            for kind, tally in frame.kinds.items() if frame.kinds else ():
                (totals.get(kind) or totals.setdefault(kind, KindTally())).add(tally)
        return totals

    def service(self, sums: Sums | None = None) -> float | None:
        """Mean seconds an attempt: timed, or else by Little's law."""
        timed = work_seconds = 0.0
        sums = sums or self.sums()
        for frame in self.frames if sums.has_kinds else ():
            for tally in frame.kinds.values() if frame.kinds else ():
                timed += tally.timed
                work_seconds += tally.work_seconds
        if timed:
            return work_seconds / timed
        return (
            sums.running / sums.throughput if sums.running is not None and sums.throughput else None
        )

    def thirds(self) -> list["Span"]:
        """Up to three parts of about equal length."""
        parts = min(3, len(self.frames))
        edges = [round(len(self.frames) * part / parts) for part in range(parts + 1)]
        return [Span(self.frames[a:b]) for a, b in itertools.pairwise(edges)]


def dominant(amounts: Iterable[tuple[str, float]], share: float = 0.7) -> str | None:
    """The name that accounts for most of a positive total, if one does."""
    positive = [(amount, name) for name, amount in amounts if amount > 0]
    if not positive:
        return None
    most, name = max(positive)
    return name if name and most >= share * sum(amount for amount, _ in positive) else None
