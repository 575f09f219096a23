"""A table with a column of times: Grafana's and CloudWatch's exports, and `timestamp,value`."""

from collections.abc import Iterator

from stallwatch.formats.collectors.titles import name_titled
from stallwatch.formats.context import Context
from stallwatch.formats.jobs.rows import is_null
from stallwatch.formats.limits import MALFORMED, BadRecordError, shown, why
from stallwatch.formats.mapping.labels import plain
from stallwatch.formats.mapping.mapper import Named
from stallwatch.formats.tables.dates import Dates, looks_like_time
from stallwatch.formats.tables.grid import Row
from stallwatch.formats.tables.layout import Layout
from stallwatch.formats.tables.numbers import Unit, decimal_mark, read_number
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Series, System


class SeriesTable:
    def __init__(self, layout: Layout, separator: str, context: Context) -> None:
        self._layout, self._context = layout, context
        self._rows = [
            row
            for row in layout.rows
            if looks_like_time(layout.time_of(row)) or not self._is_aside(row)
        ]
        if self._rows and not layout.values:
            context.note("no column holds numbers")
        self._dates = Dates(((row.line, layout.time_of(row)) for row in self._rows), context)
        numbers = ((row.line, row.cell(c)) for row in self._rows for c in layout.values)
        self._mark = decimal_mark(numbers, separator, context)
        self._named: dict[tuple[object, ...], Named] = {}
        self._columns: dict[Series, int] = {}
        self._previous: list[float] = []

    def _is_aside(self, row: Row) -> bool:
        """A line of totals, or the header again where two exports were joined."""
        return row.is_footer() or row.cells[: len(self._layout.titles)] == self._layout.titles

    def read(self) -> Iterator[None]:
        """Yields after each row."""
        for row in self._rows:
            self._context.line = row.line
            try:
                row.check_width(len(self._layout.titles))
                self._read_row(row, self._time(row))
            except MALFORMED as error:
                self._context.reject(why(error))
            yield

    def _time(self, row: Row) -> float:
        """In the hour that clocks repeat, the reading that keeps the rows' order."""
        earlier, later = self._dates.readings(self._layout.time_of(row))
        ts = earlier
        if earlier != later and self._previous:
            first, last = self._previous
            ts = (
                (later if later <= last else earlier)
                if last < first
                else (earlier if earlier >= last else later)
            )
        self._previous = [self._previous[0] if self._previous else ts, ts]
        return ts

    def _read_row(self, row: Row, ts: float) -> None:
        layout, context = self._layout, self._context
        about = tuple(map(row.cell, layout.labels))
        metric = "" if layout.metric is None else row.cell(layout.metric)
        for column in layout.values:
            if is_null(cell := row.cell(column)):
                continue
            key = (column, metric, about)
            if (named := self._named.get(key)) is None:
                named = self._named[key] = self._name(column, metric, about)
            try:
                value, unit = read_number(cell, self._mark)
            except BadRecordError as error:
                context.reject(f"column {shown(layout.titles[column] or column + 1)}: {error}")
            else:
                context.add(named, ts, _converted(value, unit or layout.units[column], named))

    def _name(self, column: int, metric: str, about: tuple[str, ...]) -> Named:
        layout, context = self._layout, self._context
        labels = {layout.titles[c]: value for c, value in zip(layout.labels, about, strict=True)}
        is_only = len(layout.values) == 1
        title = layout.titles[column] or ("" if is_only else f"column {column + 1}")
        if metric:
            title = metric if is_only or plain(title) == "value" else f"{metric} {title}"
        alone = is_only and not metric
        named = name_titled(title, labels, context, alone)
        other = self._columns.setdefault(named.series, column)
        if other != column and named.unknown:
            named = named.copied_by(f"column {column + 1}")
        elif other != column:
            raise UserError(
                f"columns {other + 1} and {column + 1} both hold {named.series.signal} of "
                f"{shown(named.series.subject.name)}: put the queue's name in each title"
            )
        return context.watch_if_wanted(named, alone)


def _converted(value: float, unit: Unit | None, named: Named) -> float:
    """A stated unit overrules the one that the metric usually has."""
    if unit is None or (unit.measures == "share" and named.series.subject.system == System.METRIC):
        return value
    if not unit.measures or not named.scale:
        return value * unit.factor
    is_in_ms = unit.measures == "time" and named.series.signal.endswith("_ms")
    return value * unit.factor * (1000 if is_in_ms else 1) / named.scale
