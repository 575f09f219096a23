"""Ticks of rows and records as bytes, for a temporary file or another process.

Subjects and names are spelled out once, and then go by number.
"""

from functools import lru_cache
from operator import attrgetter
from typing import Any

from msgspec import msgpack

from stallwatch.schemas.columns import Numbered
from stallwatch.schemas.micro_batch import Ticks
from stallwatch.schemas.records import (
    Element,
    JobEvent,
    Name,
    Record,
    Row,
    Sample,
    Series,
    Subject,
    interned,
    name_of,
)

_Ends = list[tuple[float, int, int, int, int]]
_Spelled = tuple[list[Subject], list[bytes], list[list[int]], list[tuple[int, int]]]
_decode = msgpack.Decoder(tuple[_Ends, _Spelled, Any, Any, Any, list[Record]]).decode
_encode = msgpack.Encoder().encode
# The object that was made before is quicker to compare, as well as to get.
_name = lru_cache(20_000)(msgpack.Decoder(Name).decode)
_of_event = attrgetter(*(name for name in JobEvent.__struct_fields__ if name != "subject"))


def pack(ticks: Ticks[Element]) -> bytes:
    rows: list[Row] = []
    samples: list[Sample] = []
    events: list[JobEvent] = []
    others: list[Element] = []
    ends = []  # of each tick, in each of those
    for tick, elements in ticks:
        for element in elements:
            if type(element) is Row:
                rows.append(element)
            elif type(element) is JobEvent:
                events.append(element)
            elif type(element) is Sample:
                samples.append(element)
            else:
                others.append(element)
        ends.append((tick, len(rows), len(samples), len(events), len(others)))
    subjects, series = Numbered[Subject](), Numbered[Series]()
    headers = {id(row.names): row.names for row in rows}  # far quicker than to hash them
    places = {key: place for place, key in enumerate(headers)}
    fields = (
        [(r.ts, subjects[r.subject], places[id(r.names)], r.packed) for r in rows],
        [(s.ts, series[s.series], s.value) for s in samples],
        [(subjects[event.subject], *_of_event(event)) for event in events],
    )
    names = Numbered[Name]()
    numbered = (
        [list(map(names.__getitem__, header)) for header in headers.values()],
        [(subjects[each.subject], names[name_of(each)]) for each in series],
    )
    spelled = (subjects.by_number, list(map(_encode, names)), *numbered)
    return _encode((ends, spelled, *fields, others))


def unpack(packed: bytes) -> Ticks[Element]:
    ends, spelled, rows, samples, events, others = _decode(packed)
    subjects, names = list(map(interned, spelled[0])), list(map(_name, spelled[1]))
    headers = [tuple(map(names.__getitem__, header)) for header in spelled[2]]
    series = [Series(subjects[subject], *names[name]) for subject, name in spelled[3]]
    rows = [Row(ts, subjects[of], headers[header], values) for ts, of, header, values in rows]
    samples = [Sample(ts, series[number], value) for ts, number, value in samples]
    if events:
        numbers, times, *fields = zip(*events, strict=True)
        events = list(map(JobEvent, times, map(subjects.__getitem__, numbers), *fields))
    ticks = []
    row = sample = event = other = 0
    for tick, *last in ends:
        elements = rows[row : last[0]] + samples[sample : last[1]] + events[event : last[2]]
        ticks.append((tick, elements + others[other : last[3]]))
        row, sample, event, other = last
    return ticks
