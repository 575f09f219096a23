"""Which table a row of JSON belongs to."""

from collections.abc import Collection

from stallwatch.formats.context import Context, Json
from stallwatch.formats.jobs.columns import is_job_table
from stallwatch.formats.jobs.libraries import side_table_of
from stallwatch.formats.jobs.library import SideTable
from stallwatch.formats.jobs.rows import JobRows
from stallwatch.formats.limits import shown
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input

MOST_TABLES = 1000


def is_known_table(columns: Collection[str], context: Context) -> bool:
    return bool(
        context.jobs.tables.get(tuple(columns))
        or is_job_table(columns, context.settings.job_columns)
        or side_table_of(columns)
    )


def open_table(columns: Collection[str], settings: Input, context: Context) -> JobRows | SideTable:
    if not is_job_table(columns, settings.job_columns) and (side := side_table_of(columns)):
        return side
    table = JobRows(columns, settings, context.note)
    if table.library and table.library.caveat:
        context.note(table.library.caveat)
    return table


def table_of(
    row: Json, name: object, context: Context, is_whole: bool = True
) -> JobRows | SideTable | None:
    """A deleted row may be cut down to its key, and is then known by its table's name."""
    tables, columns = context.jobs.tables, tuple(row)
    if not is_whole and name and (known := tables.get(str(name))):
        return known
    if columns not in tables:
        if len(tables) >= MOST_TABLES:
            tables.clear()
        try:
            tables[columns] = open_table(columns, context.settings, context)
        except UserError as error:
            # A connector often carries other tables too, and their rows are not at fault.
            tables[columns] = None
            context.note(f"table {shown(name)}: {error}" if name else str(error))
    if name and len(tables) < MOST_TABLES:
        tables[str(name)] = tables[columns]
    return tables[columns]
