"""Job-table rows as JSON or in a dump, and Debezium's changes to them."""

from collections.abc import Iterable

from stallwatch.formats.context import Context, Json
from stallwatch.formats.jobs.columns import NEEDED, match_columns
from stallwatch.formats.jobs.rows import ENDINGS, JobRows, Row
from stallwatch.formats.limits import BadRecordError, shown
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import DAY
from stallwatch.schemas.records import Form, JobEvent, Sample, Series
from stallwatch.schemas.vocabulary import Queue


def is_job_table(columns: Iterable[str], context: Context) -> bool:
    return match_columns(columns, context.settings.job_columns).keys() >= set(NEEDED)


def read_dumped(row: Row, table: JobRows, context: Context) -> None:
    events = table.events(row)
    context.emit(events)
    context.dumped.add(events[0].subject)
    latest = events[-1].ts
    # One mistyped year must not carry the end of the dump away with it.
    context.dump_end = max(context.dump_end, (latest < context.now + 365 * DAY, latest))


def end_dump(context: Context) -> None:
    """Say that the table was whole at its latest time stamp."""
    _, end = context.dump_end
    for subject in sorted(context.dumped):
        context.out.append(Sample(end, Series(subject, Queue.SNAPSHOT, Form.LEVEL), 1.0))


def read_row(row: Json, context: Context) -> None:
    """A row by itself: from a JSON dump, or from Debezium's unwrap transform."""
    if "__op" in row or "__deleted" in row or not context.stem:
        is_deleted = row.get("__op") == "d" or str(row.get("__deleted")).lower() == "true"
        before, after = (row, None) if is_deleted else (None, row)
        ts = context.time(row.get("__source_ts_ms") or row.get("__ts_ms"))
        _change(before, after, ts, row.get("__table"), context)
    elif table := _table(row, None, context):
        read_dumped(row, table, context)


def read_change(change: Json, context: Context) -> None:
    source = change.get("source") or {}
    if change["op"] in ("c", "u", "d", "r"):
        ts = context.time(source.get("ts_ms") or change.get("ts_ms"))  # 0 in some snapshots
        _change(change.get("before"), change.get("after"), ts, source.get("table"), context)


def _change(
    before: Json | None, after: Json | None, ts: float, name: object, context: Context
) -> None:
    if not (row := after or before):
        raise BadRecordError("the change has neither `before` nor `after`")
    if not (table := _table(row, name, context)):
        return
    key = (name, str(row[table.columns["id"]]))
    # PostgreSQL sends only the key of the old row by default, so open jobs are remembered.
    last = context.open_jobs.pop(key, None)
    if last is None and before and before.get(table.columns["queued_at"]):
        last = table.events(before, ts)[-1]
    if after is None:
        if last and last.event not in ENDINGS:  # else an old row is being cleared away
            ending = table.deleted(row, ts)
            ending.subject, ending.kind = last.subject, last.kind
            context.emit([ending])
        return
    events = table.events(after, ts)
    context.emit(_since(last, events))
    if events[-1].event not in ENDINGS:
        context.hold(key, events[-1])


def _since(last: JobEvent | None, events: list[JobEvent]) -> list[JobEvent]:
    if last is None:
        return events
    step = (last.event, last.attempt, last.run_at)
    if (
        step == (events[-1].event, events[-1].attempt, events[-1].run_at)
        and last.event != "started"
    ):
        return []
    return [event for event in events[1:] if event.ts >= last.ts and event != last] or (
        [] if events[-1] == last else events[-1:]
    )


def _table(row: Json, name: object, context: Context) -> JobRows | None:
    columns = tuple(row)
    if columns not in context.tables:
        if len(context.tables) >= 1000:
            context.tables.clear()
        try:
            context.tables[columns] = JobRows(columns, context.settings)
        except UserError as error:
            # A connector often carries other tables too, and their rows are not at fault.
            context.tables[columns] = None
            context.note(f"table {shown(name)}: {error}" if name else str(error))
    return context.tables[columns]
