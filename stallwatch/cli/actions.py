"""The commands of whoever is on call. Each is one call to the service's API."""

import getpass
import logging
import os
import sys
import time
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import click

from stallwatch.cli.client import Service, service_options
from stallwatch.cli.durations import parse_duration
from stallwatch.schemas.phrases import printable

log = logging.getLogger(__name__)

_note = click.option("--note", default="", metavar="TEXT", help="For whoever looks later.")


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


def _moment(text: str) -> datetime:
    """A time, in UTC unless it says otherwise, or how long ago."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return datetime.fromtimestamp(time.time() - parse_duration(text), UTC)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _act(where: dict[str, Any], path: str, **body: object) -> dict[str, Any]:
    taken: dict[str, Any] = Service(**where).ask("POST", path, body | {"by": user()})
    return taken


def _say(words: str, taken: dict[str, Any]) -> None:
    click.echo(printable(f"{words} To take it back: stallwatch undo {taken['id']}"))


@click.command()
@click.argument("incident")
@_note
@service_options
def ack(incident: str, note: str, **where: Any) -> None:
    """Acknowledge an incident: it notifies nobody until it gets worse or resolves.

    \b
    Example:
      stallwatch ack 3f2a9c1e5b7d4a60
    """
    taken = _act(where, f"/incidents/{quote(incident, safe='')}/ack", note=note)
    _say(f"Acknowledged {taken['cause']} on {taken['subject']['name']}.", taken)


@click.command()
@click.argument("incident")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@_note
@service_options
def normal(incident: str, dry_run: bool, note: str, **where: Any) -> None:
    """Say that an incident was normal here, so that its like does not page.

    \b
    Example:
      stallwatch normal 3f2a9c1e5b7d4a60 --dry-run
    """
    path = f"/incidents/{quote(incident, safe='')}/normal"
    taken = _act(where, path, note=note, dry_run=dry_run)
    if taken["id"]:
        _say(taken["effect"], taken)
    else:
        click.echo(printable(f"Nothing has changed. Without --dry-run, {taken['effect']}"))


@click.command()
@click.argument("name", metavar="SUBJECT")
@click.option(
    "--from", "start", type=_moment, required=True, metavar="TIME", help="Or 2h, for ago."
)
@click.option("--until", "end", type=_moment, metavar="TIME", help="[default: now]")
@click.option("--cause", default="", metavar="CAUSE", help="If you know it.")
@click.option("--system", default="", metavar="NAME", help="If the name is in several.")
@click.option("--cluster", default="", metavar="NAME", help="If the name is in several.")
@_note
@service_options
def missed(server: str | None, state: str | None, config: Any, **body: Any) -> None:
    """Note a fault that should have paged, as a label for `replay` and `tune`.

    \b
    Example:
      stallwatch missed exports --from 2h --until 90m
    """
    taken = _act({"server": server, "state": state, "config": config}, "/missed", **body)
    _say(f"Noted a missed fault of {body['name']}.", taken)


@click.command()
@click.argument("version")
@click.option("--service", default="", metavar="NAME", help="What was deployed.")
@click.option("--subject", "name", default="*", metavar="GLOB", help="What it may affect.")
@click.option("--system", default="*", metavar="GLOB", help="Only in this system.")
@click.option("--cluster", default="*", metavar="GLOB", help="Only in this cluster.")
@click.option("--at", type=_moment, metavar="TIME", help="Or 5m, for ago. [default: now]")
@_note
@service_options
def deploy(server: str | None, state: str | None, config: Any, **body: Any) -> None:
    """Mark a deploy, so that an incident which begins just after it names it.

    \b
    Example:
      stallwatch deploy v2.4.1 --service billing --subject 'billing*'
    """
    taken = _act({"server": server, "state": state, "config": config}, "/markers", **body)
    _say(f"Marked the deploy of {body['version']}.", taken)


@click.command()
@click.argument("action", required=False)
@service_options
def undo(action: str | None, **where: Any) -> None:
    """Take back an action. With none named, list the verdicts.

    \b
    Example:
      stallwatch undo 9b1c07d2e4f6a835
    """
    service = Service(**where)
    if action:
        taken = service.ask("DELETE", f"/actions/{quote(action, safe='')}")
        click.echo(printable(f"Undid: {_line(taken)}"))
        return
    for taken in (verdicts := service.get("/verdicts")):
        click.echo(printable(f"{taken['id']}  {_line(taken)}"))
    if not verdicts:
        log.info("There are no verdicts")


def _line(taken: dict[str, Any]) -> str:
    what = f"{taken['kind']} on {taken['subject']['name']}"
    return f"{what}, by {taken['by']} at {taken['at'][:19]}Z. {taken.get('effect', '')}".strip()


@click.command()
@service_options
def labels(**where: Any) -> None:
    """Print the service's pages and verdicts as a labels file.

    \b
    Example:
      stallwatch labels > faults.csv
    """
    sys.stdout.buffer.write(Service(**where).fetch("GET", "/labels"))


COMMANDS = (ack, normal, missed, deploy, undo, labels)
