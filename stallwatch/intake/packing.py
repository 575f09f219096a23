"""Ticks of records as bytes, for a temporary file or another process.

Series and subjects go by number, which is smaller and far quicker to read.
"""

from typing import Any

from msgspec import msgpack

from stallwatch.schemas.micro_batch import Ticks
from stallwatch.schemas.records import Freeze, JobEvent, Record, Registry, Sample, Series, Subject

Name = Series | Subject
_Packed = tuple[list[tuple[float, int, int, int]], Any, Any, Any, Any, list[Registry | Freeze]]
_decode = msgpack.Decoder(_Packed).decode


class Packer(dict[Name, int]):
    def __init__(self) -> None:
        self.names: list[Name] = []  # by number, as `unpack` needs them

    def __missing__(self, name: Name) -> int:
        number = self[name] = len(self.names)
        self.names.append(name)
        return number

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
        numbers = list(map(self.__getitem__, [each.series for each in samples]))
        rows = [
            (e.ts, self[e.subject], e.job, e.event, e.kind, e.worker, e.attempt, e.error, e.run_at)
            for e in events
        ]
        return msgpack.encode((ends, times, numbers, values, rows, others))


def unpack(packed: bytes, names: list[Any]) -> Ticks[Record]:
    ends, times, numbers, values, rows, others = _decode(packed)
    samples: list[Record] = list(map(Sample, times, map(names.__getitem__, numbers), values))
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
