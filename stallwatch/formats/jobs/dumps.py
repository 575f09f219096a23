"""A dump of a job table, in which each row stands for its job's whole life so far."""

from stallwatch.formats.context import Context
from stallwatch.formats.jobs.libraries import OWNERS
from stallwatch.formats.jobs.library import SideTable
from stallwatch.formats.jobs.memory import Dump, SplitDump, job_row, side_row
from stallwatch.formats.jobs.rows import Cells, JobRows, Row
from stallwatch.formats.limits import MALFORMED, why
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import DAY
from stallwatch.schemas.records import Form, Sample, Series
from stallwatch.schemas.vocabulary import Queue


def read_dumped(row: Row, table: JobRows | SideTable, context: Context) -> None:
    split = context.jobs.split_dump
    if isinstance(table, SideTable):
        key, cells = side_row(table, row)
        known = split.sides.setdefault(key, {})
        for field, cell in cells.items():  # of a log's rows, in any order, the latest counts
            earlier = known.get(field) if table.types else None
            if earlier is None or context.times[cell] > context.times[earlier]:
                known[field] = cell
        split.side_tables.add(table.name)
        split.row_count += 1
    elif table.side_tables:
        split.rows.append((job_row(table, row), context.place, context.now))
        split.row_count += 1
    else:
        _emit(table, table.cells(row), context.now, context)


def end_dump(context: Context) -> None:
    """Say that the table was whole at its latest time stamp."""
    if context.stem in OWNERS:  # an empty dump in JSON has only its name to go by
        context.jobs.split_dump.side_tables.add(context.stem)
    dump, context.jobs.dump = context.jobs.dump, Dump()
    for subject, (table, first) in sorted(dump.queues.items()):
        context.out += table.describe(subject, first)
        context.out.append(Sample(dump.end[1], Series(subject, Queue.SNAPSHOT, Form.LEVEL), 1.0))


def join_dumps(context: Context) -> None:
    """After the last file: the jobs whose starts or failures are in side tables."""
    split, context.jobs.split_dump = context.jobs.split_dump, SplitDump()
    if split.row_count and not split.rows:
        names = ", ".join(sorted(split.side_tables))
        raise UserError(f"{names}: this says nothing by itself; give the dump of the jobs with it")
    for table, place in {row.table: place for row, place, _ in reversed(split.rows)}.items():
        missing = [side for side in table.side_tables if side.name not in split.side_tables]
        what = f"{table.library and table.library.name} keeps part of each job in other tables"
        what += f": add a dump of {' and one of '.join(side.name for side in missing)}"
        if any(side.required for side in missing):
            raise UserError(f"{place}: {what}, or read the live database")
        if missing:
            context.tally.note(f"{what}, unless that is empty")
    for row, place, modified in split.rows:
        try:
            _emit(row.table, row.joined(split.sides), modified, context)
        except MALFORMED as error:
            context.tally.reject(place, why(error))
    end_dump(context)


def _emit(table: JobRows, cells: Cells, modified: float, context: Context) -> None:
    events, dump = table.events(cells, modified), context.jobs.dump
    context.emit(events)
    subject, first, latest = events[0].subject, events[0].ts, events[-1].ts
    if subject not in dump.queues or first < dump.queues[subject][1]:
        dump.queues[subject] = table, first
    # One mistyped year must not carry the end of the dump away with it. Nor may a job that is
    # dated by its file, for want of a time of its own.
    is_credible = latest < modified + 365 * DAY and not (table.library and latest == modified)
    dump.end = max(dump.end, (is_credible, latest))
