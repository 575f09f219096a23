"""CSV of jobs: a dump with a row for each job, or our own job events as columns."""

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from stallwatch.formats import native
from stallwatch.formats.context import Context, Json
from stallwatch.formats.jobs.columns import TIME_FIELDS, match_columns
from stallwatch.formats.jobs.dumps import read_dumped
from stallwatch.formats.jobs.libraries import library_of, side_table_of
from stallwatch.formats.jobs.library import SideTable
from stallwatch.formats.jobs.rows import is_null
from stallwatch.formats.jobs.tables import open_table
from stallwatch.formats.limits import MALFORMED, BadRecordError, why
from stallwatch.formats.mapping.labels import plain
from stallwatch.formats.tables.dates import Dates
from stallwatch.formats.tables.grid import Row
from stallwatch.schemas.input import Input

Rows = Callable[[], Iterator[Row]]

_EVENT_TITLES = {"timestamp": "ts", "time": "ts", "jobid": "job", "runat": "run_at"}
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")
_LINE = "(line)"


def is_dump_header(row: Row, context: Context) -> bool:
    """Two of a job's times are enough to be sure, so that a third can be asked for by name."""
    chosen = context.settings.job_columns
    found = match_columns(row.cells, chosen)
    times = [column for field, column in found.items() if field in TIME_FIELDS]
    # `started` and `finished` are also counts, in a table of series.
    spelled_out = [column for column in times if plain(column).endswith(("at", "on", "time"))]
    return (
        len(spelled_out) >= 2
        or (len(times) >= 2 and "id" in found)
        or bool(found.keys() & chosen.keys() or library_of(row.cells) or side_table_of(row.cells))
    )


def is_event_header(row: Row) -> bool:
    return {"ts", "job", "event"} <= set(_event_titles(row))


def read_dump(header: Row, rows: Rows, context: Context) -> Iterator[None]:
    settings, titles = context.settings, header.cells
    context.line = header.line
    has_id = "id" in settings.job_columns or "id" in match_columns(titles, settings.job_columns)
    if has_id or side_table_of(titles):
        table = open_table(titles, settings, context)
    else:
        table = open_table([*titles, _LINE], _with_line_as_id(context), context)
    if isinstance(table, SideTable):
        context.jobs.split_dump.side_tables.add(table.name)  # even if it has no rows
    dated = {plain(column) for field, column in table.columns.items() if field in TIME_FIELDS}
    times = [title for title in dict.fromkeys(titles) if plain(title) in dated]
    id_title = table.key if isinstance(table, SideTable) else table.columns["id"]

    def read(row: Json) -> None:
        if _ROUNDED_ID.fullmatch(job := row.get(id_title) or ""):
            raise BadRecordError(f"a spreadsheet has rounded the id {job}: export it again")
        read_dumped(row, table, context)

    return _read_rows(header, titles, times, rows, read, context)


def read_events(header: Row, rows: Rows, context: Context) -> Iterator[None]:
    titles = _event_titles(header)
    times: list[str] = [title for title in ("ts", "run_at") if title in titles]
    return _read_rows(
        header, titles, times, rows, lambda row: native.read_event(row, context), context
    )


def _read_rows(
    header: Row,
    titles: list[str],
    times: list[str],
    rows: Rows,
    read: Callable[[Json], None],
    context: Context,
) -> Iterator[None]:
    """Goes through the text twice, which costs less than holding a million rows."""
    places = [titles.index(title) for title in times]
    dates = Dates(((row.line, row.cell(place)) for row in rows() for place in places), context)
    width = max(index for index, title in enumerate(titles, 1) if title)
    for row in rows():
        if row.line <= header.line or row.cells == header.cells:
            continue
        context.line = row.line
        try:
            row.check_width(len(titles))
            if len(row.cells) < width:
                raise BadRecordError(f"only {len(row.cells)} cells under {width} columns")
            named: Json = dict(zip(titles, row.cells, strict=False)) | {_LINE: str(row.line)}
            for title in times:
                named[title] = None if is_null(named[title]) else dates.read(named[title])
            read(named)
        except MALFORMED as error:
            if not (row.is_footer() and not any(":" in row.cell(place) for place in places)):
                context.reject(why(error))
        yield


def _event_titles(header: Row) -> list[str]:
    return [_EVENT_TITLES.get(title, title) for title in map(plain, header.cells)]


def _with_line_as_id(context: Context) -> Input:
    return replace(context.settings, job_columns={**context.settings.job_columns, "id": _LINE})
