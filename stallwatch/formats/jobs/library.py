"""How a job library is described: its tables, its joins and what its states mean."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from stallwatch.formats.mapping.labels import plain
from stallwatch.schemas.input import JobField, JobState

Field = JobField | Literal["max_attempts", "held", "locked", "lost", "dead_letter_of"]
"""Beyond what users may name, three flags: `held` back on purpose, `locked` by a worker with no
time of starting, and `lost` with a worker that has stopped its heartbeat."""


@dataclass(frozen=True)
class SideTable:
    """A table whose rows belong to a job: those whose `key` equals the job's column `on`."""

    name: str
    signature: str
    """Columns by which a dump or change is known to be this table's."""
    columns: Mapping[Field, str]
    key: str = "job_id"
    on: str = "id"
    types: Mapping[Field, tuple[str, ...]] = field(default_factory=dict)
    """For a log of the job's changes: the values of `type` whose latest row gives each field."""
    required: bool = True
    """Whether a dump would be misread without it."""


@dataclass(frozen=True)
class Library:
    name: str
    table: str
    signature: str
    """Columns that together are this library's alone, and few, since dumps leave others out."""
    columns: Mapping[Field, str]
    states: Mapping[str, JobState] = field(default_factory=dict)
    uncounted: tuple[JobState, ...] = ()
    """The states in which the column of attempts leaves out the latest."""
    side_tables: tuple[SideTable, ...] = ()
    sql: Mapping[Field, str] = field(default_factory=dict)
    """What only a live table can tell. `j` is the job, `{column}` its own column for the field,
    `{schema}` goes before a table's name, and a heartbeat before the time `{stale}` is too old."""
    stale_after: float = 0
    last_worker: int = 0
    """Which item of a list of workers names the latest."""
    keeps_finished: bool = False
    """Always, so that deleting a waiting row cancels its job."""
    reinserts: bool = False
    """It records a failure by deleting the row and inserting it again."""
    caveat: str = ""
    """What its dumps and change streams cannot show."""


def has_signature(table: Library | SideTable, columns: Iterable[str]) -> bool:
    return set(map(plain, table.signature.split())) <= set(map(plain, columns))
