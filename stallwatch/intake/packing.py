"""Ticks of records as bytes, for a temporary file or another process.

Series and subjects go by number, which is smaller and far quicker to read. Series that
never come back, as those named after pods, are spelled out instead.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import msgpack

from stallwatch.formats.room import AT_FIRST, Room
from stallwatch.schemas.micro_batch import Ticks
from stallwatch.schemas.records import JobEvent, Record, Sample, Series, Subject

Name = Series | Subject
_Ends = list[tuple[float, int, int, int]]
_Packed = tuple[_Ends, Any, Any, Any, Any, list[Record], list[Series]]
_decode = msgpack.Decoder(_Packed).decode


class Packer(dict[Name, int]):
    def __init__(self) -> None:
        self.names: list[Name] = []  # by number, as `unpack` needs them
        self._room = Room()
        self._unnumbered: set[Series] = set()  # of late, for want of room

    def __missing__(self, name: Name) -> int:
        number = self[name] = len(self.names)
        self.names.append(name)
        return number

    def _numbers(self, series: list[Series]) -> tuple[list[int], list[Series]]:
        """Those that are spelled out count down from -1."""
        if len(self) < self._room.size:
            return list(map(self.__getitem__, series)), []
        spelled: dict[Series, int] = {}
        numbers = [
            self[each] if each in self else spelled.setdefault(each, ~len(spelled))
            for each in series
        ]
        self._unnumbered.update(spelled)
        if len(self._unnumbered) >= AT_FIRST:
            self._room.grows_for(self._unnumbered)
            self._unnumbered.clear()
        return numbers, list(spelled)

    def pack(self, ticks: Ticks[Record]) -> bytes:
        samples: list[Sample] = []
        events: list[JobEvent] = []
        others: list[Record] = []
        ends = []  # of each tick, in each of those
        for tick, records in ticks:
            for record in records:
                if type(record) is Sample:
                    samples.append(record)
                elif type(record) is JobEvent:
                    events.append(record)
                else:
                    others.append(record)
            ends.append((tick, len(samples), len(events), len(others)))
        times, values = [each.ts for each in samples], [each.value for each in samples]
        numbers, spelled = self._numbers([each.series for each in samples])
        rows = [
            (e.ts, self[e.subject], e.job, e.event, e.kind, e.worker, e.attempt, e.error, e.run_at)
            for e in events
        ]
        return msgpack.encode((ends, times, numbers, values, rows, others, spelled))


def unpack(packed: bytes, names: list[Any]) -> Ticks[Record]:
    ends, times, numbers, values, rows, others, spelled = _decode(packed)
    if spelled:
        series: Iterator[Series] = (names[n] if n >= 0 else spelled[~n] for n in numbers)
    else:
        series = map(names.__getitem__, numbers)
    samples: list[Record] = list(map(Sample, times, series, values))
    events: list[Record] = []
    if rows:
        times, numbers, *fields = zip(*rows, strict=True)
        events += map(JobEvent, times, map(names.__getitem__, numbers), *fields)
    ticks = []
    sample = event = other = 0
    for tick, last_sample, last_event, last_other in ends:
        records = samples[sample:last_sample] + events[event:last_event] + others[other:last_other]
        ticks.append((tick, records))
        sample, event, other = last_sample, last_event, last_other
    return ticks
