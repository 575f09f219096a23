"""Debezium's changes to a job table and to its side tables."""

from stallwatch.formats.context import Context, Json
from stallwatch.formats.jobs.dumps import read_dumped
from stallwatch.formats.jobs.libraries import OWNERS
from stallwatch.formats.jobs.library import SideTable
from stallwatch.formats.jobs.memory import JobRow, Key, cell_of, job_row, remember, side_row
from stallwatch.formats.jobs.progress import deletion, news, progress_of
from stallwatch.formats.jobs.rows import JobRows
from stallwatch.formats.jobs.states import ENDINGS
from stallwatch.formats.jobs.tables import table_of
from stallwatch.formats.limits import BadRecordError
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.records import JobEvent


def read_change(change: Json, context: Context) -> None:
    source = change.get("source") or {}
    if change["op"] in ("c", "u", "d", "r"):
        ts = context.time(source.get("ts_ms") or change.get("ts_ms"))  # 0 in some snapshots
        before, after = change.get("before"), change.get("after")
        _read(before, after, ts, source.get("table"), change["op"] == "r", context)


def read_row(row: Json, context: Context) -> None:
    """A row by itself: from Debezium's unwrap transform, or from a JSON dump."""
    if context.stem and "__op" not in row and "__deleted" not in row:
        if table := table_of(row, None, context):
            read_dumped(row, table, context)
        return
    is_deleted = row.get("__op") == "d" or str(row.get("__deleted")).lower() == "true"
    before, after = (row, None) if is_deleted else (None, row)
    ts = context.time(row.get("__source_ts_ms") or row.get("__ts_ms"))
    _read(before, after, ts, row.get("__table"), row.get("__op") == "r", context)


def _read(
    before: Json | None,
    after: Json | None,
    ts: float,
    name: object,
    is_snapshot: bool,
    context: Context,
) -> None:
    if not (row := after or before):
        raise BadRecordError("the change has neither `before` nor `after`")
    table, stream = table_of(row, name, context, is_whole=after is not None), context.jobs.stream
    if isinstance(table, SideTable):
        if not table.types:  # a log only repeats the changes to the job's own row
            _side_changed(table, row, after is None, ts, context)
    elif table:
        job = job_row(table, row)
        key = (table.library.name if table.library else str(name), str(job.cells.get("id")))
        # Of the old row, PostgreSQL sends only the key by default, and null or 1970 for its times.
        queued = before and before.get(table.columns.get("queued_at", ""))
        if key not in stream.open and before and queued and context.times[queued]:
            old = job_row(table, before)
            events = table.events(old.joined(stream.sides), ts)
            if events[-1].event not in ENDINGS or after:
                remember(stream.open, key, (old, progress_of(events)))
        if after is None:
            _deleted(key, table, ts, context)
        else:
            _changed(key, job, ts, is_snapshot, context)


def _changed(key: Key, job: JobRow, ts: float, is_snapshot: bool, context: Context) -> None:
    stream, table = context.jobs.stream, job.table
    events = table.events(job.joined(stream.sides), ts, is_news=not is_snapshot)
    progress = progress_of(events)
    if key in stream.open:
        before = stream.open.pop(key)[1]
        for event in events if table.side_tables else ():  # its queue's name may come late
            event.subject = before.last.subject
        events, progress = news(before, events, ts)
    elif is_snapshot and progress.last.event in ENDINGS and events[0].ts == ts:
        return  # it has no times, and may have ended long ago
    _emit(table, events, context)
    if progress.last.event == "succeeded":
        stream.keeps_finished.add(table)
    # A side table can bring back a job that was given up on.
    if progress.last.event not in ENDINGS or (progress.last.event == "dead" and table.side_tables):
        remember(stream.open, key, (job, progress))


def _deleted(key: Key, table: JobRows, ts: float, context: Context) -> None:
    stream, library = context.jobs.stream, table.library
    if key not in stream.open:
        return  # an old row is being cleared away
    last = stream.open[key][1].last
    if library and library.reinserts and last.event == "started":
        return
    del stream.open[key]
    if last.event not in ENDINGS:
        keeps_finished = table in stream.keeps_finished or bool(library and library.keeps_finished)
        _emit(table, [deletion(last, ts, keeps_finished)], context)


def _side_changed(side: SideTable, row: Json, is_gone: bool, ts: float, context: Context) -> None:
    stream, own = context.jobs.stream, (side.name, str(cell_of(row, "id")))
    link, cells = side_row(side, row)
    if is_gone:
        link = stream.side_keys.pop(own, link)
        stream.sides.pop(link, None)
    else:
        remember(stream.side_keys, own, link)
        remember(stream.sides, link, cells)
    if side.on == "id" and (key := (OWNERS[side.name].name, link[1])) in stream.open:
        _changed(key, stream.open[key][0], ts, False, context)


def _emit(table: JobRows, events: list[JobEvent], context: Context) -> None:
    context.emit(events)
    described = context.jobs.stream.described
    for event in events[:1]:
        # Again each hour, so that any stretch of a recording holds it.
        if event.ts >= described.get(event.subject, 0) + HOUR:
            remember(described, event.subject, event.ts)
            context.out += table.describe(event.subject, event.ts)
