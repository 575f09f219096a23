"""Options that several commands share. Nothing here is slow to import, so --help is instant."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from stallwatch.cli.durations import parse_duration
from stallwatch.cli.input_options import input_options, with_flags
from stallwatch.schemas.errors import UserError
from stallwatch.service.logs import FORMATS, log_as

if TYPE_CHECKING:
    from stallwatch.schemas.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
MOST_WORKERS = 16


def moment(text: str) -> float:
    """So long ago, or a date."""
    try:
        return time.time() - parse_duration(text)
    except ValueError:
        pass
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is neither like 7d nor like 2026-03-05T10:00") from None
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
since = click.option(
    "--since", type=moment, metavar="WHEN", help="Start 7d or 12h ago, say, or at a date (UTC)."
)
report = click.option(
    "--report", type=Path, metavar="FILE", help="Write charts and findings as one HTML file."
)
workers = click.option(
    "--workers", type=click.IntRange(1, MOST_WORKERS), metavar="N", help="Processes to use."
)
config = click.option(
    "--config",
    type=Path,
    metavar="FILE",
    help="Settings. [default: ./stallwatch.toml, if there is one]",
)
state = click.option("--state", metavar="DIR", help="[default: under ~/.local/state/stallwatch]")
ping = click.option(
    "--ping",
    envvar="STALLWATCH_PING",
    metavar="URL|FILE",
    help="Fetch or touch this each minute, for as long as all is well.",
)
log_format = click.option(
    "--log",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    default="text",
    envvar="STALLWATCH_LOG",
    expose_value=False,
    is_eager=True,
    callback=lambda _context, _option, name: log_as(name),
    help="The form of the log.",
)
labels = click.option(
    "--labels", type=Path, metavar="FILE", help="Known faults: a CSV of start, end and subject."
)
_TLS = {
    "cert": "Serve HTTPS with this certificate.",
    "key": "The certificate's key.",
    "ca": "The CA to trust for the partner.",
}
ALLOWANCE: dict[str, Any] = {"type": click.IntRange(0), "default": 0, "metavar": "N"}


def tls(command: F) -> F:
    for part, words in reversed(_TLS.items()):
        command = click.option(f"--tls-{part}", metavar="FILE", help=words)(command)
    return command


def reading(command: F) -> F:
    """The sources, and all that bears on how they are read. `settings_from` takes these."""
    command = input_options(command)
    return click.argument("sources", nargs=-1, metavar="SOURCE...")(config(command))


def settings_from(config: Path | None, **flags: Any) -> "Settings":
    """The settings file, with whatever the command line says in its place."""
    from msgspec.structs import replace

    from stallwatch.cli.config import load_settings
    from stallwatch.sources.opening import refuse_merging

    given = {name: value for name, value in flags.items() if value}
    settings = load_settings(config)
    about_input = with_flags(settings.input, given)
    files = {f"{part}_file": path for part in _TLS if (path := given.pop(f"tls_{part}", None))}
    settings = replace(settings, input=about_input, tls=replace(settings.tls, **files), **given)
    if not settings.sources:
        raise UserError("name a source, such as a file or kafka://HOST:PORT/TOPIC (see --help)")
    refuse_merging(settings.sources)
    return settings


server = click.option(
    "--server",
    envvar="STALLWATCH_SERVER",
    metavar="URL",
    help="The service, with STALLWATCH_TOKEN. [default: the one on this machine]",
)


def service(command: Callable[..., Any]) -> Callable[..., Any]:
    """Those that `client.Service` takes."""
    local = click.option("--state", metavar="DIR", help="That of the service on this machine.")
    wrapped: Callable[..., Any] = server(local(config(command)))
    return wrapped
