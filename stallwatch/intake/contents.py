"""What one finite source is about, and when."""

from collections import defaultdict
from itertools import groupby
from math import ceil
from operator import attrgetter

from msgspec import Struct

from stallwatch.formats.room import Room
from stallwatch.intake.packing import Name
from stallwatch.intake.span import Span
from stallwatch.intake.ticks import not_from_the_future, tick_of
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.records import ACTIONS, Batch, Record, Sample, Series, Subject, System
from stallwatch.schemas.vocabulary import Queue

_OTHER = System.OTHER.value
_HEARTBEATS = frozenset({Queue.HEARTBEAT, Queue.SNAPSHOT})  # they say that it was still being read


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
    """Sorts one source's records into ticks. Each series is looked at once, however often seen."""

    def __init__(self, tick: float) -> None:
        self.contents = Contents()
        self._tick = tick
        self._room = Room()
        self._seen: set[Name] = set()
        self._unwatched: set[Name] = set()
        self._heartbeats: set[Name] = set()

    def assign(self, batch: Batch) -> dict[float, list[Record]]:
        """The records that anything watches."""
        records = batch.records
        names = {r.series if type(r) is Sample else r.subject for r in records}
        if len(self._seen) >= self._room.size:
            self._make_room()
        self._meet(names - self._seen)
        if not names.isdisjoint(self._unwatched):
            records = [
                r for r in records if type(r) is not Sample or r.series.subject.system != _OTHER
            ]
        if batch.arrived is not None:
            ticks = {tick_of(batch.arrived, self._tick): records} if records else {}
        else:
            ticks, length = defaultdict(list), self._tick
            for ts, together in groupby(records, attrgetter("ts")):
                ticks[ceil(ts / length) * length] += together  # tick_of, without the call
        has_heartbeats = not names.isdisjoint(self._heartbeats)
        for _, same_hour in groupby(sorted(ticks), lambda tick: tick // HOUR):
            ends = list(same_hour)
            own = [ticks[end] for end in ends]
            confirmed = has_heartbeats and any(map(self._has_heartbeat, own))
            size = sum(map(len, own))
            self.contents.note(Span(ends[0], ends[-1], size, batch.arrived is not None, confirmed))
        for tick in ticks if batch.arrived is not None else ():
            ticks[tick] = not_from_the_future(records, tick)
            self.contents.from_the_future += len(records) - len(ticks[tick])
        return ticks

    def _make_room(self) -> None:
        if not self._room.grows_for(name for name in self._seen if isinstance(name, Series)):
            self._seen.clear()
            self._unwatched.clear()

    def _meet(self, names: set[Name]) -> None:
        self._seen |= names
        for name in names:
            if not isinstance(name, Series):
                self.contents.subjects |= {name} - {ACTIONS}
            elif name.subject.system == _OTHER:
                self._unwatched.add(name)
            else:
                self.contents.subjects.add(name.subject)
                if name.signal in _HEARTBEATS:
                    self._heartbeats.add(name)

    def _has_heartbeat(self, records: list[Record]) -> bool:
        return any(
            type(record) is Sample and record.series in self._heartbeats for record in records
        )
