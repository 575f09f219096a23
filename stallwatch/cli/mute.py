"""`stallwatch mute`."""

import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec import convert, json
from msgspec.structs import asdict

from stallwatch.cli.actions import user
from stallwatch.cli.client import Service
from stallwatch.destinations.mutes import LONGEST, Mutes
from stallwatch.destinations.text import moment_words
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.phrases import duration, printable
from stallwatch.schemas.receivers import Silence
from stallwatch.schemas.records import Subject
from stallwatch.service.api.local import running_services

log = logging.getLogger(__name__)


def mute(
    state: str | None,
    config: Path | None,
    name: str | None,
    system: str,
    cluster: str,
    length: float | None,
    reason: str | None,
    end: bool,
    maintenance: bool,
    server: str | None,
    as_json: bool,
) -> None:
    """A plain mute is a file, which needs no service. Those of the API are listed and ended too."""
    if state and not Path(state).is_dir():
        raise UserError(f"{state} is not there: name the state directory of `run` or `notify`")
    files, now = None if server else Mutes(state), time.time()
    urls = [server] if server else list(running_services(state))
    subject = Subject(printable(system), printable(cluster), printable(name or ""))
    if not name:
        if length or reason or end or maintenance:
            raise click.UsageError("name a subject, or '*' for all")
    elif end:
        has_ended = files is not None and files.end(subject, now)
        for service, action, silence in _served(urls, state, config, bool(server)):
            if silence.subject == subject:
                has_ended = bool(service.ask("DELETE", f"/actions/{action}"))
        if not has_ended:
            raise UserError(f"there is no mute of {_words(subject)}; `stallwatch mute` lists them")
    elif not length or not reason or not reason.strip():
        raise click.UsageError("say how long and why, with --for and --reason")
    elif length > LONGEST:
        raise UserError(f"a mute lasts up to {duration(LONGEST)}; for good, set `ignore`")
    elif files is None or maintenance:
        body = {"seconds": length, "reason": reason, "maintenance": maintenance, "by": user()}
        Service(server, state, config).ask("POST", "/mutes", asdict(subject) | body)
    else:
        at, until = (datetime.fromtimestamp(each, UTC) for each in (now, round(now + length)))
        files.add(
            Silence(subject=subject, until=until, reason=printable(reason), by=user(), at=at), now
        )
        whose = f"state is {state}" if state else f"user is {user()}"
        log.info("Muted for each `run` and `notify` on this machine whose %s", whose)
    served = [silence for *_, silence in _served(urls, state, config, bool(server))]
    current = {(s.until, s.subject): s for s in (*served, *(files.current(now) if files else ()))}
    for _, silence in sorted(current.items()):
        click.echo(json.encode(silence) if as_json else printable(_line(silence, now)))
    if not current:
        log.info("Nothing is muted")


def _served(
    urls: list[str], state: str | None, config: Path | None, is_required: bool
) -> Iterator[tuple[Service, str, Silence]]:
    for url in urls:
        try:
            service = Service(url, state, config)
            mutes = service.get("/mutes")
        except UserError as error:
            if is_required:
                raise
            log.warning("cannot see the service's own mutes: %s", error)
            continue
        for each in mutes:
            renamed = each | {"until": each["end"], "reason": each.get("note", "")}
            yield service, each["id"], convert(renamed, Silence)


def _words(subject: Subject) -> str:
    parts = {"system": subject.system, "cluster": subject.cluster}
    return subject.name + "".join(f" --{part} {v}" for part, v in parts.items() if v != "*")


def _line(silence: Silence, now: float) -> str:
    until = f"until {moment_words(silence.until)} ({duration(silence.until.timestamp() - now)})"
    return f"{_words(silence.subject)}  {until}, by {silence.by}: {silence.reason}"
