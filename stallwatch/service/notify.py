"""`stallwatch notify`."""

import logging
import math
import threading
import time
from collections.abc import Iterable

from stallwatch.destinations.destination import Destination
from stallwatch.destinations.heartbeat import heartbeat
from stallwatch.destinations.journal import Journal
from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.notifier import Route
from stallwatch.destinations.opening import open_destinations, refuse_loops
from stallwatch.destinations.outbox import Outbox
from stallwatch.io.signals import stop_on_signals
from stallwatch.reader import log_reject, read
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import count
from stallwatch.schemas.settings import Settings
from stallwatch.service.reload import HangupSignal

log = logging.getLogger(__name__)

REJECTS_SHOWN = 10
STOP_SECONDS = 6.0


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
    hangups = HangupSignal(control)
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
    for notifier in outbox.notifiers if total else ():
        log.info("%s took %s of %s", notifier.name, f"{notifier.sent:,}", count(total, "message"))
    if failures:
        raise failures[0]
    pending = [
        f"{name} has not received {count(n, 'message')}" for name, n in journal.backlog().items()
    ]
    if problems := "; ".join(filter(None, [outbox.refusals(), *pending])):
        raise UserError(problems)
