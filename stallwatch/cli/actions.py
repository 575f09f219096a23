"""The commands of whoever is on call. Each is one call to the service's API."""

import getpass
import logging
import os
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from stallwatch.cli import options

if TYPE_CHECKING:
    from stallwatch.cli.client import Service

log = logging.getLogger(__name__)

_note = click.option("--note", default="", metavar="TEXT", help="For whoever looks later.")


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


def _moment(text: str) -> datetime:
    return datetime.fromtimestamp(options.moment(text), UTC)


def _service(flags: dict[str, Any]) -> "Service":
    """Takes its own out of the flags."""
    from stallwatch.cli.client import Service

    return Service(flags.pop("server"), flags.pop("state"), flags.pop("config"))


def _act(path: str, flags: dict[str, Any]) -> Any:
    return _service(flags).ask("POST", path, flags | {"by": user()})


def _echo(text: str) -> None:
    from stallwatch.schemas.phrases import printable

    click.echo(printable(text))


def _say(words: str, taken: dict[str, Any]) -> None:
    _echo(f"{words} To take it back: stallwatch undo {taken['id']}")


@click.command()
@click.argument("incident")
@_note
@options.service
def ack(incident: str, **flags: Any) -> None:
    """Acknowledge an incident: it notifies nobody until it gets worse or resolves.

    \b
    Example:
      stallwatch ack 3f2a9c1e5b7d4a60
    """
    taken = _act(f"/incidents/{quote(incident, safe='')}/ack", flags)
    _say(f"Acknowledged {taken['cause']} on {taken['subject']['name']}.", taken)


@click.command()
@click.argument("incident")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@_note
@options.service
def normal(incident: str, **flags: Any) -> None:
    """Say that an incident was normal here, so that its like does not page.

    \b
    Example:
      stallwatch normal 3f2a9c1e5b7d4a60 --dry-run
    """
    path = f"/incidents/{quote(incident, safe='')}/normal"
    taken = _act(path, flags)
    if taken["id"]:
        _say(taken["effect"], taken)
    else:
        _echo(f"Nothing has changed. Without --dry-run, {taken['effect']}")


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
@options.service
def missed(**flags: Any) -> None:
    """Note a fault that should have paged, as a label for `replay` and `tune`.

    \b
    Example:
      stallwatch missed exports --from 2h --until 90m
    """
    taken = _act("/missed", flags)
    _say(f"Noted a missed fault of {flags['name']}.", taken)


@click.command()
@click.argument("version")
@click.option("--service", default="", metavar="NAME", help="What was deployed.")
@click.option("--subject", "name", default="*", metavar="GLOB", help="What it may affect.")
@click.option("--system", default="*", metavar="GLOB", help="Only in this system.")
@click.option("--cluster", default="*", metavar="GLOB", help="Only in this cluster.")
@click.option("--at", type=_moment, metavar="TIME", help="Or 5m, for ago. [default: now]")
@_note
@options.service
def deploy(**flags: Any) -> None:
    """Mark a deploy, so that an incident which begins just after it names it.

    \b
    Example:
      stallwatch deploy v2.4.1 --service billing --subject 'billing*'
    """
    taken = _act("/markers", flags)
    _say(f"Marked the deploy of {flags['version']}.", taken)


@click.command()
@click.argument("action", required=False)
@options.service
def undo(action: str | None, **flags: Any) -> None:
    """Take back an action. With none named, list the verdicts.

    \b
    Example:
      stallwatch undo 9b1c07d2e4f6a835
    """
    service = _service(flags)
    if action:
        taken = service.ask("DELETE", f"/actions/{quote(action, safe='')}")
        _echo(f"Undid: {_line(taken)}")
        return
    for taken in (verdicts := service.get("/verdicts")):
        _echo(f"{taken['id']}  {_line(taken)}")
    if not verdicts:
        log.info("There are no verdicts")


def _line(taken: dict[str, Any]) -> str:
    what = f"{taken['kind']} on {taken['subject']['name']}"
    return f"{what}, by {taken['by']} at {taken['at'][:19]}Z. {taken.get('effect', '')}".strip()


@click.command()
@options.service
def labels(**flags: Any) -> None:
    """Print the service's pages and verdicts as a labels file.

    \b
    Example:
      stallwatch labels > faults.csv
    """
    sys.stdout.buffer.write(_service(flags).fetch("GET", "/labels"))


COMMANDS = (ack, normal, missed, deploy, undo, labels)
