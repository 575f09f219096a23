"""Tight loops for common JSON lines, one at a time.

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
from stallwatch.formats.limits import MALFORMED, MAX_ATTEMPT, MAX_TEXT
from stallwatch.formats.mapping.mapper import Named
from stallwatch.schemas.records import JobEvent, JobStep, System

ADAPTER, STREAMS = kafka_adapter.FORMAT, cloudwatch.METRIC_STREAMS
EVENTS, SAMPLES = native.JOB_EVENTS, native.SAMPLES
FORMATS = (ADAPTER, EVENTS, STREAMS, SAMPLES)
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


_read_event, _read_point = json.Decoder(_Event).decode, json.Decoder(_Point).decode


def read_lines(lines: Iterable[Line], context: Context) -> Iterator[Line]:
    """Reads what it can, and yields each other line in its turn."""
    rest = iter(lines)
    line = next(rest, None)
    while line:
        for read in (_events, _by_labels) if line[1][:1] == b"{" else ():
            if (unread := read(chain([line], rest), context)) is not line:
                line = unread
                break
        else:
            yield line
            line = next(rest, None)


def format_of(line: bytes) -> str:
    return _read_point(line).identity()[0]


def lookup(kind: str, raw: bytes, context: Context) -> Named:
    """Names a new series as the general reader would, and leaves it to the caller to cache."""
    name = {ADAPTER: kafka_adapter.lookup, STREAMS: cloudwatch.lookup_stream}.get(kind)
    named = (name or native.lookup)(orjson.loads(raw), context)
    context.forget(named)
    return named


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
            named = context.named.get(key) or context.remember(key, lookup(kind, line[1], context))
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
