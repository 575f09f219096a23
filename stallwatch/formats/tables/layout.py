"""Finds the header, the times and the values in a table of series."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from stallwatch.formats.jobs.rows import is_null
from stallwatch.formats.limits import BadRecordError
from stallwatch.formats.mapping.labels import BROKER, CLUSTER, PROCESS, SUBJECT, mentioned, plain
from stallwatch.formats.names.vocabulary import meaning
from stallwatch.formats.tables.dates import looks_like_time
from stallwatch.formats.tables.grid import HEADER_WITHIN, Row
from stallwatch.formats.tables.numbers import UNITS, Unit, looks_like_number

# "Label" heads the times in an export from the CloudWatch console.
_TIME_TITLES = ("timestamp", "time", "ts", "datetime", "date", "epoch", "label")
_LABEL_TITLES = mentioned(
    CLUSTER + PROCESS + BROKER + SUBJECT + "{system|topic|partition|kind|request|quantile|error}"
)
_METRIC_TITLES = frozenset({"metric", "metricname", "name", "series"})
_ROW_NUMBERS = frozenset({"", "id", "index", "row", "no", "unnamed0"})
_BRACKETED = re.compile(r"(.{0,200}?) ?[(\[]([^()\[\]]{0,20})[)\]]")
_CLOCK = re.compile(r"\d\d?:\d\d.{0,20}")
_SAMPLED = 200


@dataclass
class Layout:
    titles: list[str]
    units: list[Unit | None]
    time: int
    clock: int | None  # where the time of day has a column of its own
    rows: list[Row]

    def time_of(self, row: Row) -> str:
        date = row.cell(self.time)
        return date if self.clock is None else f"{date} {row.cell(self.clock)}"

    @cached_property
    def values(self) -> list[int]:
        return [
            column
            for column in self._others
            if plain(self.titles[column]) not in _LABEL_TITLES and self._is_numeric(column)
        ]

    @cached_property
    def metric(self) -> int | None:
        """In a long table, the column that names each row's series."""
        words = (c for c in self._others if c not in self.values)
        return next((c for c in words if plain(self.titles[c]) in _METRIC_TITLES), None)

    @cached_property
    def labels(self) -> list[int]:
        """A column of remarks is no label, unless rows need it to be told apart."""
        words = [
            c for c in self._others if c not in self.values and c != self.metric and self.titles[c]
        ]
        known = [column for column in words if plain(self.titles[column]) in _LABEL_TITLES]
        keyed = known if self.metric is None else [*known, self.metric]
        distinct = {(self.time_of(row), *map(row.cell, keyed)) for row in self.rows}
        return known if len(distinct) > 0.6 * len(self.rows) else words

    @property
    def _others(self) -> list[int]:
        has_header = any(self.titles)
        return [
            column
            for column, title in enumerate(self.titles)
            if column not in (self.time, self.clock)
            and not (has_header and plain(title) in _ROW_NUMBERS and (title or column < self.time))
        ]

    def _is_numeric(self, column: int) -> bool:
        if meaning(title := self.titles[column]) or plain(title) == "value":
            return True  # so that its bad cells are reported, however many they are
        filled = (cell for row in self.rows if not is_null(cell := row.cell(column)))
        cells = list(islice(filled, _SAMPLED))
        return bool(cells) and 2 * sum(map(looks_like_number, cells)) >= len(cells)


def layout_of(rows: list[Row]) -> Layout:
    time, start = _titled_times(rows) or _untitled_times(rows)
    above, rows = rows[:start], rows[start:]
    width = max(len(row.cells) for row in rows[:1] + above[-1:])
    if above and len(above[-1].cells) > 1:
        full = [row for row in above if row.cell(time) == "Full label"]
        titles = (full or above)[-1].cells
    else:
        titles = [""] * width
    units: list[Unit | None] = [None] * len(titles)
    if above and rows and not any(map(str.isdigit, "".join(rows[0].cells))):
        units = [_unit(rows[0].cell(column).strip("()[]")) for column in range(len(titles))]
        rows = rows[1:]
    for column, title in enumerate(titles):
        if (parts := _BRACKETED.fullmatch(title)) and (unit := _unit(parts[2])):
            titles[column], units[column] = parts[1], unit
    clock = None
    if rows and ":" not in rows[0].cell(time):
        clock = next(
            (
                c
                for c, cell in enumerate(rows[0].cells)
                if _CLOCK.fullmatch(cell) and plain(titles[c % len(titles)]) == "time"
            ),
            None,
        )
    return Layout(titles, units, time, clock, rows)


def _unit(word: str) -> Unit | None:
    return UNITS.get(word) or UNITS.get(word.lower())


def _titled_times(rows: list[Row]) -> tuple[int, int] | None:
    """The column and the first row of the times, going by a title above them."""
    for index, row in enumerate(rows[:HEADER_WITHIN]):
        if any(map(looks_like_time, row.cells)) or len(row.cells) < 2:
            continue
        titles = [plain(_BRACKETED.sub(r"\1", cell[:100])) for cell in row.cells]
        for column in (titles.index(title) for title in _TIME_TITLES if title in titles):
            below = [later.cell(column) for later in rows[index + 1 : index + 4]]
            if not below or any(looks_like_time(c) or looks_like_number(c) for c in below):
                return column, index + 1
    return None


def _untitled_times(rows: list[Row]) -> tuple[int, int]:
    sample = rows[:_SAMPLED]
    for column in range(min(max((len(row.cells) for row in sample), default=0), _SAMPLED)):
        timed = [looks_like_time(row.cell(column)) and len(row.cells) > 1 for row in sample]
        if any(timed) and 2 * sum(timed[timed.index(True) :]) > len(timed) - timed.index(True):
            return column, timed.index(True)
    raise BadRecordError(
        "not in a known format: neither JSON, Prometheus text, line protocol, a Sidekiq log, "
        "nor a table with a column of times"
    )
