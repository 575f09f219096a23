"""Finite sources, read once in any order, and then played as one feed in order of arrival."""

import math
from collections.abc import Iterable, Iterator

from stallwatch.intake.contents import Contents, TickAssigner
from stallwatch.intake.span import Span, real_span
from stallwatch.intake.spill_file import SpillFile
from stallwatch.schemas.micro_batch import MicroBatch, Ticks
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import (
    Batch,
    Element,
    Freeze,
    Subject,
    System,
    records_in,
)

# Files that were cut at about the same moment differ by a collector's delay, and no more.
EARLY_END = 10 * MINUTE
RECORDS_A_READ = 20_000


class Spool:
    name = "files"
    problem: str | None = None
    missed, gapless = False, True

    def __init__(self, tick: float) -> None:
        self.clock = -math.inf
        self.records = self.played = self.strays = self.from_the_future = 0
        self.first, self.last = math.inf, -math.inf
        self.subjects: set[Subject] = set()
        self.sorted = SpillFile()
        self._tick = tick
        self._spans: list[Span] = []
        self._files: list[tuple[set[Subject], list[float]]] = []
        self._endless: set[Subject] = set()
        self._ticks: Iterator[tuple[float, list[Element]]] = iter(())

    def add(self, batches: Iterable[Batch], is_file: bool = True) -> int:
        """Takes in one source, and returns how many of its records anything watches."""
        assigner = TickAssigner(self._tick)
        for run in assigner.runs(batches):
            self.sorted.put(run.items())
        self.admit(assigner.contents, is_file)
        return assigner.contents.records

    def admit(self, contents: Contents, is_file: bool = True) -> None:
        """Of a source whose records are all in `sorted`."""
        subjects, hours = contents.subjects, list(contents.hours.values())
        if {subject.system for subject in subjects} == {System.METRIC}:
            # Such series stand alone, so an export from another year is no stray.
            first, last = real_span(hours)
            for hour in hours:
                hour.confirmed = first <= hour.first <= last
        self._spans += hours
        self.subjects |= subjects
        self.records += contents.records
        self.from_the_future += contents.from_the_future
        if is_file:
            self._files.append((subjects, [hour.last for hour in hours]))
        else:
            self._endless |= subjects

    def rewind(self, after: float | None = None) -> None:
        """Ends the taking in. Reading starts with the first tick after `after`."""
        self.first, self.last = real_span(self._spans)
        outside = (s for s in self._spans if not self.first <= s.first <= self.last)
        self.strays = sum(span.records for span in outside)
        for subject, end in self._ends().items():
            if end < self.last - EARLY_END and subject not in self._endless:
                self.sorted.put([(end, [Freeze(end, subject)])])
        self.clock = after = -math.inf if after is None else after
        self._ticks = self.sorted.take(max(self.first, math.nextafter(after, math.inf)), self.last)

    def _ends(self) -> dict[Subject, float]:
        """When the last file that holds each subject ends."""
        ends: dict[Subject, float] = {}
        for subjects, lasts in self._files:
            if within := [last for last in lasts if self.first <= last <= self.last]:
                end = max(within)
                ends |= {subject: max(end, ends.get(subject, end)) for subject in subjects}
        return ends

    def next_ticks(self) -> Ticks[Element]:
        ticks, enough = [], self.played + RECORDS_A_READ
        for tick, records in self._ticks:
            ticks.append((tick, records))
            self.clock = tick
            self.played += records_in(records)
            if self.played >= enough:
                return ticks
        self.clock = math.inf
        return ticks

    def read(self) -> list[Batch]:
        return [Batch(records, tick) for tick, records in self.next_ticks()]

    def position(self) -> float:
        return min(self.clock, self.last)

    def close(self) -> None:
        self.sorted.close()


class Playback:
    """A spool that is the only input. Its ticks are batches as they stand."""

    idle = False

    def __init__(self, spool: Spool) -> None:
        self.ended, self._spool = False, spool
        spool.rewind()

    @property
    def share_done(self) -> float:
        return self._spool.played / max(self._spool.records, 1)

    def open(self, saved: bytes | None) -> None:
        """A replay always starts at the beginning."""

    def next(self) -> MicroBatch[Element] | None:
        ticks = self._spool.next_ticks()
        self.ended = self._spool.clock == math.inf
        return MicroBatch(ticks, ticks[-1][0]) if ticks else None

    def snapshot(self) -> bytes:
        return b""

    def close(self) -> None:
        self._spool.close()
