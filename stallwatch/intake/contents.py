"""What one finite source is about, and when."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from math import ceil, inf
from operator import attrgetter

import numpy as np
from msgspec import Struct

from stallwatch.intake.rows import add_rows
from stallwatch.intake.span import Span
from stallwatch.intake.ticks import not_from_the_future, tick_of, ticks_of
from stallwatch.schemas.columns import Columns
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.records import (
    ACTIONS,
    Batch,
    Element,
    Sample,
    Subject,
    System,
    records_in,
)
from stallwatch.schemas.vocabulary import Queue

RUN = 100_000  # records that are sorted together; up to ten times that, if they have one time
_OTHER = System.OTHER.value
_HEARTBEATS = frozenset({Queue.HEARTBEAT, Queue.SNAPSHOT})  # they say that it was still being read
Run = dict[float, list[Element]]


class Contents(Struct):
    subjects: set[Subject] = set()
    hours: dict[float, Span] = {}
    records: int = 0  # that anything watches
    from_the_future: int = 0

    def note(self, span: Span) -> None:
        if (hour := self.hours.setdefault(span.first // HOUR, span)) is not span:
            hour.join(span)
        self.records += span.records

    def join(self, other: "Contents") -> None:
        self.subjects |= other.subjects
        self.from_the_future += other.from_the_future
        for span in other.hours.values():
            self.note(span)


class TickAssigner:
    """Sorts the records that anything watches into ticks, and a tick's samples into rows."""

    def __init__(self, tick: float) -> None:
        self.contents = Contents()
        self._tick = tick

    def runs(self, batches: Iterable[Batch]) -> Iterator[Run]:
        held, size, latest = list[Batch](), 0, inf
        try:
            for batch in batches:
                if not (more := batch.size):
                    continue
                at = batch.columns[-1].times[-1] if batch.columns else batch.records[-1].ts
                if size >= (10 * RUN if at == latest else RUN):
                    yield from self._sorted(held)
                    held, size = [], 0
                held.append(batch)
                size, latest = size + more, at
        except UserError:
            yield from self._sorted(held)  # what came before the damage still counts
            raise
        yield from self._sorted(held)

    def _sorted(self, batches: list[Batch]) -> Iterator[Run]:
        yield self._in_ticks([each for each in batches if each.arrived is None], is_stated=False)
        ticks = self._in_ticks(
            [each for each in batches if each.arrived is not None], is_stated=True
        )
        for tick, elements in ticks.items():
            if len(sound := not_from_the_future(elements, tick)) < len(elements):
                self.contents.from_the_future += records_in(elements) - records_in(sound)
                ticks[tick] = sound
        yield ticks

    def _in_ticks(self, batches: list[Batch], is_stated: bool) -> Run:
        loose, length = defaultdict[float, list[Element]](list), self._tick
        for batch in batches:
            if batch.arrived is not None:
                loose[tick_of(batch.arrived, length)] += batch.records
                continue
            for ts, together in groupby(batch.records, attrgetter("ts")):
                loose[ceil(ts / length) * length] += together  # tick_of, without the call
        ticks, columns = _in_rows(loose), (each for batch in batches for each in batch.columns)
        for _, parts in groupby(columns, attrgetter("numbering")):
            whole = Columns.joined(list(parts))
            whole.arrived = ticks_of(whole.arrived if is_stated else whole.times, length)
            add_rows(ticks, whole)
        self._note(ticks, is_stated)
        return ticks

    def _note(self, ticks: Run, is_stated: bool) -> None:
        for _, same_hour in groupby(sorted(ticks), lambda tick: tick // HOUR):
            ends = list(same_hour)
            elements = [element for end in ends for element in ticks[end]]
            self.contents.subjects |= set(map(attrgetter("subject"), elements)) - {ACTIONS}
            signals = (each.series.signal for each in elements if type(each) is Sample)
            confirmed = not _HEARTBEATS.isdisjoint(signals)
            self.contents.note(Span(ends[0], ends[-1], records_in(elements), is_stated, confirmed))


def _in_rows(by_tick: Run) -> Run:
    ticks: Run = {}
    samples, counts = list[Sample](), list[int]()
    for tick, records in by_tick.items():
        watched = [r for r in records if type(r) is Sample and r.series.subject.system != _OTHER]
        if len(watched) < len(records) and (rest := [r for r in records if type(r) is not Sample]):
            ticks[tick] = rest
        samples += watched
        counts.append(len(watched))
    if samples:
        add_rows(ticks, Columns.of(samples, np.repeat(list(by_tick), counts)))
    return ticks
