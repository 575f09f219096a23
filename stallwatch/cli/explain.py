"""`stallwatch explain`."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from math import inf
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import click

from stallwatch.cli import options

if TYPE_CHECKING:
    from stallwatch.web.explanation import Explanation

LAST_TIME = 1e11


@click.command()
@click.argument("name")
@click.option("--at", type=options.moment, metavar="WHEN", help="2h ago, say, or a date (UTC).")
@options.as_json
@options.since
@options.server
@click.option("--state", metavar="DIR", help="That of the service on this machine.")
@options.reading
def explain(
    name: str,
    at: float | None,
    as_json: bool,
    since: float | None,
    server: str | None,
    state: str | None,
    **flags: Any,
) -> None:
    """Say why a subject pages, or does not. With no source, ask the running service.

    \b
    Examples:
      stallwatch explain mail
      stallwatch explain mail --at 2h
      stallwatch explain mail last-week.jsonl.gz --at 2026-03-05T03:10
    """
    from msgspec import convert, json

    from stallwatch.cli.client import Service
    from stallwatch.replay.explain import explain_replay
    from stallwatch.schemas.phrases import printable
    from stallwatch.web.explanation import Explanation

    if at is not None and not 0 <= at < LAST_TIME:
        raise click.UsageError("--at: that is before 1970, or too far ahead")
    before = "before that time"
    if flags["sources"]:
        own_policies, settings = flags["config"] is not None, options.settings_from(**flags)
        found = explain_replay(name, inf if at is None else at, settings, since, own_policies)
    else:
        query = {"name": name} | {
            part: flags[part] for part in ("system", "cluster") if flags[part]
        }
        query |= {} if at is None else {"at": datetime.fromtimestamp(at, UTC).isoformat()}
        answer = Service(server, state, flags["config"]).get(f"/explanation?{urlencode(query)}")
        found = convert(answer, list[Explanation])
        at, before = (time.time(), "ago") if at is None else (at, before)
    if as_json:
        click.echo(b"\n".join(json.encode(each, enc_hook=float) for each in found))
    else:
        click.echo(
            "\n\n".join("\n".join(map(printable, _lines(each, at, before))) for each in found)
        )


def _lines(found: "Explanation", asked: float | None, before: str) -> Iterator[str]:
    from stallwatch.destinations.text import facts_words, moment_words, subject_words
    from stallwatch.schemas.phrases import duration
    from stallwatch.series.aligner import FURTHEST_BEHIND

    heading = f"{subject_words(found.subject)}, as judged at {moment_words(found.at)}"
    silent = (asked or 0) - found.at.timestamp()
    yield heading + (f", {duration(silent)} {before}" if silent > FURTHEST_BEHIND else "")
    incident = ["None was open."]
    if told := found.incident:
        incident = [f"{told.id}, {told.severity}, {told.cause}: {told.summary}"]
        incident.append(facts_words(told.facts))
    sections = {
        "Usual": [found.usual],
        "Seen": found.seen,
        "Symptoms": found.symptoms,
        "Nearest": found.nearest,
        "Notes": [*found.silenced, *found.caveats],
        "Incident": incident,
        "Overall": found.overall,
    }
    for label, lines in sections.items():
        for n, line in enumerate(filter(None, lines)):
            yield f"  {'' if n else label:<10}{line}"
