"""Short cuts for the JSON lines that make up nearly all of a busy stream.

Each reads on for as long as the lines are of its kind, and returns the first that is not. They take
only well-formed lines, and must give the same records as the ordinary reader. The labels of a known
series are not even parsed: their bytes are the key to the cache.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Annotated

import orjson
from msgspec import Meta, Raw, Struct, json, msgpack

from stallwatch.formats.collectors import cloudwatch
from stallwatch.formats.context import Context
from stallwatch.formats.framing.prefixes import OPENING, SEAM, Tail, read_tail
from stallwatch.formats.jobs.errors import error_of
from stallwatch.formats.limits import MALFORMED, MAX_ATTEMPT, MAX_TEXT, MAX_VALUE
from stallwatch.formats.mapping.mapper import Named
from stallwatch.schemas.records import JobEvent, JobStep, Sample, System

ADAPTER, EVENTS = "prometheus-kafka-adapter", "job events"
STREAMS, SAMPLES = "CloudWatch Metric Streams", "samples"
FORMATS = (ADAPTER, EVENTS, STREAMS, SAMPLES)
_ABSENT = Raw(b"")
_as_key = msgpack.Encoder().encode  # a quarter of the memory of the tuple
_JOBS = System.JOBS.value

Line = tuple[int, bytes]  # with its number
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
    arrived: float | int | None = None

    def identity(self) -> tuple[str, bytes]:
        """Its format, and what names its series."""
        if self.name and self.labels is not _ABSENT:
            return ADAPTER, _as_key((self.name, self.labels))
        if self.metric_name:
            place = (self.namespace, self.account_id, self.region)
            return STREAMS, _as_key((self.metric_name, place, self.dimensions))
        about = (self.entity, self.system, self.cluster, self.form, self.instance)
        return SAMPLES, _as_key((self.metric, about, self.labels))


_read_event, _read_point = json.Decoder(_Event).decode, json.Decoder(_Point).decode


def read_lines(
    lines: list[bytes], first: int, context: Context, ordinary: Callable[[bytes, Context], None]
) -> None:
    """`first` is the number of the first line, or 0 where a place needs no line number."""
    rest = enumerate(lines, first)
    line = next(rest, None)
    while line:
        number, raw = line
        for short_cut in (_by_head, _events, _by_labels) if raw[:1] == b"{" else ():
            if (misfit := short_cut(chain([line], rest), context)) is not line:
                line = misfit
                break
        else:
            context.line, context.last = first and number, None
            ordinary(raw, context)
            if context.last:
                with suppress(*MALFORMED):
                    _, key = _read_point(raw).identity()
                    context.forget(context.last)
                    context.remember(key, context.last)
            line = next(rest, None)


def _introduce(raw: bytes, head: bytes, tail: Tail, context: Context) -> Named | None:
    """Names the series of a collector's line, if its head will do to know it by."""
    point = _read_point(raw)
    if point.arrived is not None:
        return None
    if point.name and point.labels is not _ABSENT:
        named = context.lookup(point.name, orjson.loads(bytes(point.labels)) or {})
    elif point.metric_name and point.namespace and point.dimensions is not _ABSENT:
        dimensions = orjson.loads(bytes(point.dimensions)) or {}
        cluster = cloudwatch.cluster_of(point.account_id, point.region)
        named = cloudwatch.lookup(
            f"{point.namespace} {point.metric_name}", dimensions, cluster, context
        )
    else:
        return None
    if not context.heads.learn(head, tail, named, has_statistics=not point.name):
        return None
    context.forget(named)
    return named


def _by_head(lines: Iterable[Line], context: Context) -> Line | None:
    named_by, times, append = context.heads.get, context.times, context.out.append
    if context.arrived is not None:
        return next(iter(lines))
    adapted = streamed = unusual = 0
    line = None
    try:
        for line in lines:
            head, _, tail = line[1].rpartition(SEAM)
            if not head:
                return line
            point = read_tail(OPENING + tail)
            named = named_by(hash(head)) or _introduce(line[1], head, point, context)
            if named is None:
                return line
            ts = times[point.timestamp]
            if named.field:
                value = float(getattr(point.value, named.field))
                streamed += 1
            else:
                value = float(point.value)  # type: ignore[arg-type]
                adapted += 1
            if 0.0 <= value < MAX_VALUE and not (named.unknown or named.outranked):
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
            named = context.named.get(key)
            if named is None or (kind == STREAMS) != (type(point.value) is dict):
                return line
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
