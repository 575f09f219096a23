"""`stallwatch notify`."""

import logging
import math
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stallwatch.cli.config import load_settings, suggestion
from stallwatch.destinations.destination import Destination
from stallwatch.destinations.heartbeat import heartbeat
from stallwatch.destinations.journal import Journal
from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.notifier import Route
from stallwatch.destinations.opening import open_destinations, refuse_loops
from stallwatch.destinations.outbox import Outbox
from stallwatch.reader import log_reject, read
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Cause, Incident
from stallwatch.schemas.phrases import count
from stallwatch.schemas.settings import Settings
from stallwatch.service.reload import Hangups
from stallwatch.service.stopping import stop_on_signals

log = logging.getLogger(__name__)

REJECTS_SHOWN = 10
STOP_SECONDS = 6.0


def notify_settings(
    source: str | None,
    config: Path | None,
    severity: str | None,
    causes: Sequence[str],
    labels: Sequence[str],
    **flags: Any,
) -> Settings:
    settings = load_settings(config)
    chosen: dict[str, Any] = {
        "severity": severity,
        "causes": tuple(_cause(word.strip()) for words in causes for word in words.split(",")),
        "labels": dict(map(_label, labels)),
    }
    flags["filter"] = replace(settings.filter, **{k: v for k, v in chosen.items() if v})
    flags["sources"] = source and (source,)
    settings = replace(settings, **{name: value for name, value in flags.items() if value})
    if not settings.to:
        raise UserError("say where to deliver, with --to (see --help)")
    return settings


def _cause(word: str) -> Cause:
    try:
        return Cause(word.lower())
    except ValueError:
        hint = suggestion(word, [cause.value for cause in Cause])
        raise UserError(f"--cause: {word!r} is unknown; {hint}") from None


def _label(text: str) -> tuple[str, str]:
    name, equals, glob = text.partition("=")
    if not name or not equals:
        raise UserError(f"--label: write {text!r} as NAME=VALUE")
    return name, glob


def notify(settings: Settings) -> None:
    if len(settings.sources) != 1:
        raise UserError("name one source of incidents: kafka://HOST:PORT/TOPIC, a file or -")
    refuse_loops(settings.sources, settings.to)
    destinations = open_destinations(settings.to, settings)
    if settings.filter != Settings().filter and not any(isinstance(d, Route) for d in destinations):
        raise UserError("filters apply to receivers; a file, a topic or - gets every message")
    if settings.sources[0].startswith("kafka://"):
        _follow(destinations, settings)
    else:
        _from_file(destinations, settings)


def _follow(destinations: list[Destination | Route], settings: Settings) -> None:
    from stallwatch.flows.control import Control
    from stallwatch.service.relay import Relay

    control = Control()
    hangups = Hangups(control)
    relays = [Relay(destination, settings, control) for destination in destinations]
    threads = [threading.Thread(target=relay.run, daemon=True) for relay in relays]

    def trouble() -> str | None:
        return next(filter(None, (relay.trouble() for relay in relays)), None)

    with heartbeat(settings.ping, settings.ping_every, trouble), stop_on_signals(control):
        for thread in threads:
            thread.start()
        while not control.stopping:
            time.sleep(0.1)
            if hangups.heard():
                log.warning("notify has no policies to reload; other settings take a restart")
        deadline = time.monotonic() + STOP_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
    if control.failure:
        raise control.failure


def _from_file(destinations: list[Destination | Route], settings: Settings) -> None:
    source, rejected = settings.sources[0], 0

    def reject(place: str, reason: str) -> None:
        nonlocal rejected
        if (rejected := rejected + 1) <= REJECTS_SHOWN:
            log_reject(place, reason)

    messages = read(source, settings, on_reject=reject)
    deliver_all(messages, destinations, Mutes(settings.state), math.inf)
    if rejected:
        raise UserError(f"{count(rejected, 'line')} could not be read as incident messages")


def deliver_all(
    messages: Iterable[Incident],
    destinations: list[Destination | Route],
    mutes: Mutes | None,
    patience: float,
) -> None:
    """Every message in order. A destination that fails for good stops no other."""
    for destination in destinations:
        if not isinstance(destination, Route):
            try:
                destination.send([])
            except OSError as error:
                raise UserError(f"{destination.name}: {error.strerror or error}") from None
    journal, total = Journal(None, [each.name for each in destinations]), 0
    failures: list[Exception] = []

    def fail(error: Exception) -> None:
        if isinstance(error, UserError):  # said at once; what it lacks is counted at the end
            log.error("%s", error)
        else:
            failures.append(error)

    outbox = Outbox(journal, destinations, fail, mutes)
    outbox.begin(is_live=False)
    try:
        for message in messages:
            total += len(outbox.post([message]))
    except UserError as error:  # what was read before the fault is still sent
        failures.append(error)
    outbox.drain(patience, lambda: False)
    for courier in outbox.couriers if total else ():
        log.info("%s took %s of %s", courier.name, f"{courier.sent:,}", count(total, "message"))
    if failures:
        raise failures[0]
    owed = [f"{name} has not received {count(n, 'message')}" for name, n in journal.debts().items()]
    if problems := "; ".join(filter(None, [outbox.refusals(), *owed])):
        raise UserError(problems)
