"""What is remembered of job tables from one row of a dump or change stream to the next."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from stallwatch.formats.jobs.library import SideTable
from stallwatch.formats.jobs.progress import Progress
from stallwatch.formats.jobs.rows import Cells, JobRows, Row, held_in
from stallwatch.formats.limits import MAX_CACHED
from stallwatch.formats.mapping.labels import plain
from stallwatch.schemas.records import Subject

K = TypeVar("K")
V = TypeVar("V")
Key = tuple[str, str]  # a table's or library's name, and an id


class JobRow(NamedTuple):
    table: JobRows
    cells: Cells
    links: tuple[Key, ...]  # to its rows in side tables

    def joined(self, sides: dict[Key, Cells]) -> Cells:
        return self.cells | {f: c for key in self.links for f, c in sides.get(key, {}).items()}


@dataclass
class Dump:
    """Job tables as they were at one moment."""

    queues: dict[Subject, tuple[JobRows, float]] = field(default_factory=dict)
    """With the time of each one's first event."""
    end: tuple[bool, float] = (False, 0.0)
    """The latest time, with whether that is credible."""


@dataclass
class SplitDump:
    """A library's tables in several files, which can be joined only when all have been read."""

    rows: list[tuple[JobRow, str, float]] = field(default_factory=list)
    """With each one's place, and the time of its file."""
    sides: dict[Key, Cells] = field(default_factory=dict)
    side_tables: set[str] = field(default_factory=set)
    row_count: int = 0


@dataclass
class ChangeStream:
    open: OrderedDict[Key, tuple[JobRow, Progress]] = field(default_factory=OrderedDict)
    sides: OrderedDict[Key, Cells] = field(default_factory=OrderedDict)
    side_keys: OrderedDict[Key, Key] = field(default_factory=OrderedDict)
    """By a side row's own id, which is all that its deletion may state."""
    described: OrderedDict[Subject, float] = field(default_factory=OrderedDict)
    keeps_finished: set[JobRows] = field(default_factory=set)


class JobMemory:
    def __init__(self) -> None:
        self.tables: dict[Hashable, JobRows | SideTable | None] = {}
        """By their columns, and by their names in a change stream."""
        self.dump, self.split_dump, self.stream = Dump(), SplitDump(), ChangeStream()


def remember(cache: OrderedDict[K, V], key: K, value: V) -> None:
    cache[key] = value
    if len(cache) > MAX_CACHED:
        cache.popitem(last=False)


def job_row(table: JobRows, row: Row) -> JobRow:
    links = tuple((side.name, str(cell_of(row, side.on))) for side in table.side_tables)
    return JobRow(table, table.cells(row), links)


def side_row(side: SideTable, row: Row) -> tuple[Key, Cells]:
    kind = cell_of(row, "type") if side.types else None
    cells = {
        field: cell
        for field, column in side.columns.items()
        if (not side.types or kind in side.types[field])
        and (cell := cell_of(row, column)) is not None
    }
    return (side.name, str(cell_of(row, side.key))), cells


def cell_of(row: Row, column: str) -> object:
    """However the column is spelled."""
    if column not in row:
        column = next((name for name in row if plain(name) == plain(column)), column)
    return held_in(row.get(column))
