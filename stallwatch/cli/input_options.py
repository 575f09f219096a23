"""Flags for input that does not say what it holds. Each is also a setting under [input]."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click

from stallwatch.schemas.errors import UserError

if TYPE_CHECKING:
    from stallwatch.schemas.input import Input

F = TypeVar("F", bound=Callable[..., Any])

_FLAGS: dict[str, dict[str, Any]] = {
    "metric": {"metavar": "NAME", "help": "What a file holds that does not say, such as waiting."},
    "subject": {"metavar": "NAME", "help": "The queue or other subject of input that names none."},
    "system": {"metavar": "NAME", "help": "The system of input that names none, such as sqs."},
    "cluster": {"metavar": "NAME", "help": "The cluster of input that names none."},
    "timezone": {"metavar": "ZONE", "help": "The zone of times that state none. [default: UTC]"},
    "date_order": {"type": click.Choice(["dmy", "mdy"]), "help": "How to read 01/02/2026."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark of a CSV file."},
    "job_column": {
        "multiple": True,
        "metavar": "FIELD=COLUMN",
        "help": "A job table's own name for a column, such as started_at=grabbed. May be repeated.",
    },
    "job_state": {
        "multiple": True,
        "metavar": "WORD=STATE",
        "help": "What a job table's own status means, such as staged=held. May be repeated.",
    },
}


def input_options(command: F) -> F:
    for name, details in reversed(_FLAGS.items()):
        command = click.option(f"--{name.replace('_', '-')}", **details)(command)
    return command


def with_flags(settings: "Input", flags: dict[str, Any]) -> "Input":
    """The settings, overruled by these options, which are taken out of `flags`."""
    from msgspec.structs import replace

    from stallwatch.formats.times import zone_named
    from stallwatch.schemas.input import JobField, JobState

    given = {name: value for name in _FLAGS if (value := flags.pop(name, None))}
    zone_named(given.get("timezone"))
    columns = dict(settings.job_columns)
    for pair in given.pop("job_column", ()):
        field, equals, column = pair.partition("=")
        if not equals or field not in get_args(JobField):
            fields = ", ".join(get_args(JobField))
            raise UserError(f"--job-column {pair}: write FIELD=COLUMN; the fields are {fields}")
        columns[field] = column
    states = dict(settings.job_states)
    for pair in given.pop("job_state", ()):
        word, _, state = pair.rpartition("=")
        if not word or state not in get_args(JobState):
            known = ", ".join(get_args(JobState))
            raise UserError(f"--job-state {pair}: write WORD=STATE; the states are {known}")
        states[word] = state
    return replace(settings, job_columns=columns, job_states=states, **given)
