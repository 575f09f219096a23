"""`stallwatch mute`."""

import getpass
import logging
import os
import time
from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec import json

from stallwatch.destinations.mutes import LONGEST, Mutes
from stallwatch.destinations.text import moment_words
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.phrases import duration, printable
from stallwatch.schemas.receivers import Silence
from stallwatch.schemas.records import Subject

log = logging.getLogger(__name__)


def mute(
    state: str | None,
    name: str | None,
    system: str,
    cluster: str,
    length: float | None,
    reason: str | None,
    end: bool,
    as_json: bool,
) -> None:
    if state and not Path(state).is_dir():
        raise UserError(f"{state} is not there: name the state directory of `run` or `notify`")
    mutes, now = Mutes(state), time.time()
    subject = Subject(printable(system), printable(cluster), printable(name or ""))
    if not name:
        if length or reason or end:
            raise click.UsageError("name a subject, or '*' for all")
    elif end:
        if not mutes.end(subject, now):
            raise UserError(f"there is no mute of {_words(subject)}; `stallwatch mute` lists them")
    elif not length or not reason or not reason.strip():
        raise click.UsageError("say how long and why, with --for and --reason")
    elif length > LONGEST:
        raise UserError(f"a mute lasts up to {duration(LONGEST)}; for good, set `ignore`")
    else:
        at, until = (datetime.fromtimestamp(each, UTC) for each in (now, round(now + length)))
        mutes.add(
            Silence(subject=subject, until=until, reason=printable(reason), by=_user(), at=at), now
        )
        whose = f"state is {state}" if state else f"user is {_user()}"
        log.info("Muted for each `run` and `notify` on this machine whose %s", whose)
    current = sorted(mutes.current(now), key=lambda silence: silence.until)
    for silence in current:
        click.echo(json.encode(silence) if as_json else printable(_line(silence, now)))
    if not current:
        log.info("Nothing is muted")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


def _words(subject: Subject) -> str:
    parts = {"system": subject.system, "cluster": subject.cluster}
    return subject.name + "".join(f" --{part} {v}" for part, v in parts.items() if v != "*")


def _line(silence: Silence, now: float) -> str:
    until = f"until {moment_words(silence.until)} ({duration(silence.until.timestamp() - now)})"
    return f"{_words(silence.subject)}  {until}, by {silence.by}: {silence.reason}"
