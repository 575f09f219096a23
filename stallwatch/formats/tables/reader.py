"""Tells the kinds of table apart."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from stallwatch.formats.context import Context
from stallwatch.formats.framing.compression import CHUNK
from stallwatch.formats.jobs import csv_tables
from stallwatch.formats.tables import consumer_groups
from stallwatch.formats.tables.grid import HEADER_WITHIN, rows_of, separator_of
from stallwatch.formats.tables.layout import layout_of
from stallwatch.formats.tables.series import SeriesTable
from stallwatch.schemas.records import Batch

_RECORDS_A_BATCH = 5000


def read_table(text: str, context: Context) -> Iterator[Batch]:
    name, reading = _reader(text, context)
    context.tally.formats[name] += 1
    for _ in reading:
        if len(context.out) >= _RECORDS_A_BATCH:
            yield from context.take_batches()


def _reader(text: str, context: Context) -> tuple[str, Iterator[None]]:
    if consumer_groups.HEADER.search(text, 0, CHUNK):
        return consumer_groups.FORMAT, consumer_groups.read(text, context)
    separator = separator_of(text)
    rows = partial(rows_of, text, separator, context)
    for row in islice(rows(), HEADER_WITHIN):
        if csv_tables.is_event_header(row):
            return "job events CSV", csv_tables.read_events(row, rows, context)
        if csv_tables.is_dump_header(row, context):
            return "job table CSV", csv_tables.read_dump(row, rows, context)
    layout_of(list(islice(rows(), 1000)))  # what is no table is refused before all of it is held
    return "CSV", SeriesTable(layout_of(list(rows())), separator, context).read()
