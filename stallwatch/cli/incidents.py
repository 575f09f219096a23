"""`stallwatch incidents`."""

import logging
import sys
from collections.abc import Iterator
from math import inf

from stallwatch.cli.scoring import table, when
from stallwatch.destinations.text import lasted, subject_words
from stallwatch.destinations.wire import as_json as json_of
from stallwatch.formats.tally import Tally
from stallwatch.io.urls import public_name
from stallwatch.reader import read
from stallwatch.replay.totals import report_problems
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)

HEADINGS = ("Began (UTC)", "Status", "Severity", "Cause", "Subject", "Incident", "Summary")


def incidents(
    source: str, settings: Settings, as_json: bool, only_open: bool, since: float | None
) -> None:
    tally = Tally()
    latest: dict[str, Incident] = {}
    told: dict[str, Incident] = {}  # a resolution does not say what was wrong
    for message in read(source, settings, on_reject=tally.reject):
        latest[message.id] = message
        if message.status != "resolved":
            told[message.id] = message
    if tally.rejected and not latest:
        place, reason = tally.rejects[0]
        raise UserError(f"{public_name(source)} holds no incidents; {place}: {reason}")
    report_problems(tally)

    earliest = inf if only_open else -inf if since is None else since
    chosen = [m for m in latest.values() if _is_open(m) or m.at.timestamp() >= earliest]
    # The open ones come last, where a terminal leaves them in sight.
    chosen.sort(key=lambda message: (_is_open(message), message.started_at, message.id))
    if as_json:
        sys.stdout.buffer.writelines(json_of(message) + b"\n" for message in chosen)
    elif chosen:
        print(*table([HEADINGS, *_rows(chosen, told)]), sep="\n")
    sys.stdout.flush()
    still_open = sum(map(_is_open, chosen))
    past = "" if only_open else f", {len(chosen) - still_open:,} resolved"
    log.info("%s%s.", count(still_open, "open incident"), past)


def _is_open(message: Incident) -> bool:
    return message.status != "resolved"


def _rows(messages: list[Incident], told: dict[str, Incident]) -> Iterator[tuple[str, ...]]:
    for last in messages:
        ending = str(last.facts.get("resolution", "recovered")).replace("recovered", "resolved")
        yield (
            when(last.started_at.timestamp()),
            "OPEN" if _is_open(last) else f"{ending} after {duration(lasted(last))}",
            last.severity,
            last.cause,
            subject_words(last.subject),
            last.id,
            told.get(last.id, last).summary,
        )
