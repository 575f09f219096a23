"""Finds the job table of a database whose URL names none."""

from collections.abc import Callable

from stallwatch.formats.jobs.columns import is_job_table
from stallwatch.formats.jobs.libraries import GRAPHILE_WORKER_PRIVATE, LIBRARIES, library_of
from stallwatch.schemas.input import Input
from stallwatch.sources.sql.servers import Server

USUAL_TABLE = "jobs"


def find_table(server: Server, settings: Input, note: Callable[[str], object]) -> str:
    found = {
        table: library.name
        for library in LIBRARIES
        if library is not GRAPHILE_WORKER_PRIVATE  # its view is found
        for table in server.tables(library.table)
        if library_of(server.columns(table)) is library
    }
    choices = " or ".join(f"table={table} ({name})" for table, name in found.items())
    has_usual = USUAL_TABLE in server.tables(USUAL_TABLE) and USUAL_TABLE not in found
    if has_usual and (not found or is_job_table(server.columns(USUAL_TABLE), settings.job_columns)):
        if found:
            note(f"the table {USUAL_TABLE!r} is read; to read another, add {choices}")
        return USUAL_TABLE
    if not found:
        raise server.address.mistake(
            f"there is no table {USUAL_TABLE!r}, nor one of a job library; name yours with table="
        )
    if len(found) > 1:
        raise server.address.mistake(f"it has several job tables; give a URL with {choices}")
    return next(iter(found))
