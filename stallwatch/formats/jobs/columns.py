"""Which column of a job table holds what."""

import re
from collections.abc import Collection, Iterable, Mapping

from stallwatch.formats.jobs.libraries import library_of
from stallwatch.formats.jobs.library import Field, Library
from stallwatch.formats.limits import shown
from stallwatch.formats.mapping.labels import plain
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import JobField

# The first name that is present wins. The worker is placed before the kind, since `worker` is a
# class in a table that has another column for the process.
_USUAL: dict[JobField, str] = {
    "id": "id job_id jid uuid task_id job",
    "queued_at": "queued_at enqueued_at created_at inserted_at created_on queued enqueued created",
    "started_at": "started_at locked_at claimed_at attempted_at performed_at reserved_at "
    "picked_up_at started_on start_time started",
    "finished_at": "finished_at completed_at finalized_at ended_at done_at completed_on "
    "end_time finished completed",
    "failed_at": "failed_at discarded_at dead_at",
    "cancelled_at": "cancelled_at canceled_at",
    "run_at": "run_at scheduled_at available_at run_after start_after not_before",
    "updated_at": "updated_at modified_at",
    "queue": "queue queue_name",
    "worker": "locked_by claimed_by attempted_by worker_id worker",
    "kind": "kind job_class class_name task_name job_type task class type worker",
    "attempt": "attempt attempts executions_count",
    "error": "error_class error exception last_error error_message",
    "status": "status state",
}
USUAL = {field: tuple(names.split()) for field, names in _USUAL.items()}
TIME_FIELDS: tuple[JobField, ...] = tuple(field for field in USUAL if field.endswith("_at"))
NEEDED: tuple[JobField, ...] = ("id", "queued_at", "started_at")


# Columns that say nothing of which workers take a job.
_NO_QUEUE = re.compile(
    r"arg|param|payload|data|body|input|output|result|meta|handler|message|error|trace|priority"
    r"|(^|_)(max|count|retries|timeout|limit|seconds|duration|lock|version|id|key|at|on|time)(_|$)",
    re.IGNORECASE,
)


def match_columns(
    names: Iterable[str], chosen: Mapping[JobField, str], library: Library | None = None
) -> dict[Field, str]:
    """The column of each field that the table has, as the table spells it.

    The user's choice comes first, then the library's name, then the usual ones.
    """
    present = {plain(name): name for name in reversed(list(names))}
    found: dict[Field, str] = {}
    for field, name in (library.columns if library else {}).items():
        if field not in chosen and plain(name) in present:
            found[field] = present[plain(name)]
    found |= {
        field: present[plain(name)] for field, name in chosen.items() if plain(name) in present
    }
    free = {key: name for key, name in present.items() if name not in found.values()}
    for field, usual in USUAL.items():
        key = next((key for key in map(plain, usual) if key in free), None)
        if key and field not in chosen and field not in found:
            found[field] = free.pop(key)
    return found


def job_columns(
    names: Iterable[str], chosen: Mapping[JobField, str], library: Library | None
) -> dict[Field, str]:
    """As `match_columns`, but a table that cannot be read as jobs is an error."""
    found = match_columns(names, chosen, library)
    for field, name in chosen.items():
        if name and field not in found:
            raise UserError(f"--job-column {field}={name}: the table has no column {shown(name)}")
    elsewhere: set[Field] = set()
    if library:  # which may keep a time in a side table, or no start at all
        elsewhere = {"started_at", *(f for side in library.side_tables for f in side.columns)}
    if missing := [field for field in NEEDED if field not in {*found, *elsewhere}]:
        raise UserError(
            f"this is no job table: it has no column for {', '.join(missing)}; "
            f"if it is one, name each with --job-column {missing[0]}=COLUMN"
        )
    return found


def is_job_table(names: Collection[str], chosen: Mapping[JobField, str]) -> bool:
    return bool(library_of(names)) or match_columns(names, chosen).keys() >= set(NEEDED)


def possible_queues(names: Iterable[str], found: Mapping[Field, str]) -> list[str]:
    """The unused columns that may name a job's queue."""
    unused = (name for name in names if plain(name) and name not in found.values())
    return [name for name in unused if "queue" in name.lower() or not _NO_QUEUE.search(name)]
