"""Tight loops for the JSON lines that make up nearly all of a busy stream.

Each reads on for as long as the lines are of its kind, and returns the first that is not. They take
only well-formed lines, and must give the same records as the general reader. The labels of a known
series are not even parsed: their bytes are the key to the cache.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated

import orjson
from msgspec import Meta, Raw, Struct, json, msgpack

from stallwatch.formats import native
from stallwatch.formats.collectors import cloudwatch, kafka_adapter
from stallwatch.formats.context import Context
from stallwatch.formats.jobs.errors import error_of
from stallwatch.formats.limits import MALFORMED, MAX_ATTEMPT, MAX_TEXT, MAX_VALUE
from stallwatch.formats.mapping.mapper import Named
from stallwatch.schemas.records import JobEvent, JobStep, Sample, System

ADAPTER, STREAMS = kafka_adapter.FORMAT, cloudwatch.METRIC_STREAMS
EVENTS, SAMPLES = native.JOB_EVENTS, native.SAMPLES
FORMATS = (ADAPTER, EVENTS, STREAMS, SAMPLES)
_TIMESTAMP = b'"timestamp":'
_SUFFIX_START = b"{" + _TIMESTAMP
_FIELDS = {"maximum": "max", "minimum": "min", "sum": "sum"}
_ABSENT = Raw(b"")
_as_key = msgpack.Encoder().encode  # a quarter of the memory of the tuple
_JOBS = System.JOBS.value

Line = tuple[int, bytes]  # with its index
_Text = Annotated[str, Meta(max_length=MAX_TEXT)]


class _Event(Struct, gc=False, forbid_unknown_fields=True):
    ts: str | float | int
    event: JobStep
    job: Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)] | Annotated[int, Meta(lt=1 << 62)]
    cluster: str = ""
    queue: str = ""
    kind: _Text = ""
    attempt: Annotated[int, Meta(ge=0, lt=MAX_ATTEMPT)] = 0
    worker: _Text = ""
    error: str = ""
    run_at: str | float | int | None = None
    system: str = ""
    arrived: float | int | None = None


class _Point(Struct, gc=False, forbid_unknown_fields=True):
    """Has the fields of three formats."""

    labels: Raw = _ABSENT
    name: str = ""
    timestamp: str | int | None = None
    value: str | float | dict[str, float] | None = None
    metric_stream_name: Raw = _ABSENT
    account_id: str = ""
    region: str = ""
    namespace: str = ""
    metric_name: str = ""
    dimensions: Raw = _ABSENT
    unit: Raw = _ABSENT
    ts: str | float | int | None = None
    system: str = ""
    cluster: str = ""
    entity: str = ""
    metric: str = ""
    form: str | None = None
    instance: str = ""
    origin: Raw = _ABSENT
    arrived: float | int | None = None

    def identity(self) -> tuple[str, bytes]:
        """Its format, and what names its series."""
        if self.name and self.labels is not _ABSENT:
            return ADAPTER, _as_key((self.name, self.labels))
        if self.metric_name:
            place = (self.namespace, self.account_id, self.region)
            return STREAMS, _as_key((self.metric_name, place, self.dimensions))
        about = (self.entity, self.system, self.cluster, self.form, self.instance)
        return SAMPLES, _as_key((self.metric, about, self.labels, self.origin))


class _Statistics(Struct, gc=False):
    max: float | None = None
    min: float | None = None
    sum: float | None = None


class _Suffix(Struct, gc=False, forbid_unknown_fields=True):
    timestamp: str | int
    value: str | float | _Statistics
    unit: str = ""


_read_event, _read_point = json.Decoder(_Event).decode, json.Decoder(_Point).decode
_read_suffix = json.Decoder(_Suffix).decode


def read_lines(lines: list[bytes], context: Context) -> Iterator[Line]:
    """Reads what it can, and yields each other line in its turn, with its index."""
    rest = enumerate(lines)
    line = next(rest, None)
    while line:
        for read in (_by_prefix, _events, _by_labels) if line[1][:1] == b"{" else ():
            if (unread := read(chain([line], rest), context)) is not line:
                line = unread
                break
        else:
            yield line
            line = next(rest, None)


def _lookup(kind: str, raw: bytes, context: Context) -> Named:
    """Names a new series as the general reader would, and leaves it to the caller to cache."""
    lookup = {ADAPTER: kafka_adapter.lookup, STREAMS: cloudwatch.lookup_stream}.get(kind)
    named = (lookup or native.lookup)(orjson.loads(raw), context)
    context.forget(named)
    return named


def _learn_prefix(raw: bytes, prefix: bytes, suffix: _Suffix, context: Context) -> Named | None:
    point = _read_point(raw)
    if (kind := point.identity()[0]) == SAMPLES or point.arrived is not None:
        return None
    named = _lookup(kind, raw, context)
    field = _FIELDS.get(named.statistics[0]) if kind == STREAMS else ""
    if field is None or (field and getattr(suffix.value, field, None) is None):
        return None
    context.by_prefix.make_room()
    # A hash takes a seventh of the prefix's memory. It has 64 bits and a random key.
    context.by_prefix[hash(prefix)], named.field = named, field
    return named


def _by_prefix(lines: Iterable[Line], context: Context) -> Line | None:
    """Lines that begin with their series, the same bytes each time, and end with time and value.

    Only that suffix is parsed. After a known prefix, any that is an object alone is valid JSON.
    """
    named_by, times, append = context.by_prefix.get, context.times, context.out.append
    if context.arrived is not None:
        return next(iter(lines))
    adapted = streamed = unusual = 0
    line = None
    try:
        for line in lines:
            prefix, _, suffix = line[1].rpartition(_TIMESTAMP)
            if not prefix:
                return line
            point = _read_suffix(_SUFFIX_START + suffix)
            named = named_by(hash(prefix)) or _learn_prefix(line[1], prefix, point, context)
            if named is None:
                return line
            ts = times[point.timestamp]
            if named.field:
                value = float(getattr(point.value, named.field))
                streamed += 1
            else:
                value = float(point.value)  # type: ignore[arg-type]
                adapted += 1
            if 0.0 <= value < MAX_VALUE and not (
                named.unknown or named.outranked or named.skip_zero
            ):
                append(Sample(ts, named.series, value * named.scale))
            else:
                context.add(named, ts, value)
                unusual += 1
    except MALFORMED:
        return line
    finally:
        context.tally.samples += adapted + streamed - unusual
        if adapted:
            context.tally.formats[ADAPTER] += adapted
        if streamed:
            context.tally.formats[STREAMS] += streamed
    return None


def _events(lines: Iterable[Line], context: Context) -> Line | None:
    times, subjects, read, line = context.times, context.subjects, 0, None
    try:
        for line in lines:
            event = _read_event(line[1])
            if event.arrived != context.arrived:
                context.arrive(None if event.arrived is None else times[event.arrived])
            about = (event.system or _JOBS, event.cluster, event.queue or context.default_queue)
            context.out.append(
                JobEvent(
                    times[event.ts],
                    subjects.get(about) or context.subject(*about),
                    f"{event.job}",
                    event.event,
                    event.kind,
                    event.worker,
                    event.attempt,
                    event.error and error_of(event.error, context.settings.error_text),
                    None if event.run_at is None else times[event.run_at],
                )
            )
            read += 1
    except MALFORMED:
        return line
    finally:
        if read:
            context.tally.job_events += read
            context.tally.formats[EVENTS] += read
    return None


def _by_labels(lines: Iterable[Line], context: Context) -> Line | None:
    times, formats, line = context.times, context.tally.formats, None
    try:
        for line in lines:
            point = _read_point(line[1])
            kind, key = point.identity()
            if (kind == STREAMS) != (type(point.value) is dict):
                return line
            named = context.named.get(key) or context.remember(key, _lookup(kind, line[1], context))
            if point.arrived != context.arrived:
                context.arrive(None if point.arrived is None else times[point.arrived])
            ts = times[point.ts if kind == SAMPLES else point.timestamp]
            if type(point.value) is dict:
                cloudwatch.read_statistics(named, ts, point.value, context)
            else:
                context.add(named, ts, float(point.value))  # type: ignore[arg-type]
            formats[kind] += 1
    except MALFORMED:
        return line
    return None
