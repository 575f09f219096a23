"""Delivers to one receiver, through its filter and the mutes, and notes what it may be showing."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from stallwatch.destinations.destination import Clock, MisdirectedError, RefusedError
from stallwatch.destinations.journal import Journal, Notified
from stallwatch.destinations.mutes import Mutes, muting
from stallwatch.destinations.receivers.kind import THREAD, Kind, Notice
from stallwatch.destinations.sender import Sender
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import ACKNOWLEDGED_BY, MUTED_BY, Incident, page_url
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.receivers import Filter, Silence

log = logging.getLogger(__name__)

RESOLVES_REPEATED_FOR = 5 * MINUTE  # in case Alertmanager restarts before it has passed one on


class Route(NamedTuple):
    name: str
    kind: Kind
    sender: Sender
    secret: str
    filter: Filter
    sources: str
    """See `source_marks`."""
    public_url: str = ""
    channel: str = ""


class Notifier:
    """A destination that sends nothing until `begin`, since a backlog may hold its own resolves."""

    def __init__(self, route: Route, journal: Journal, mutes: Mutes | None, clock: Clock = time):
        self.name = route.name
        self.sent = self.refused = 0
        self.fresh: Callable[[Incident], Incident] = lambda message: message  # for repeats
        self._route, self._journal, self._mutes, self._clock = route, journal, mutes, clock
        self._begun = threading.Event()
        self._is_live, self._backlog_end = False, 0
        self._synced_for: list[Silence] | None = None
        self._repeat_due = 0.0
        self._ended: list[tuple[float, Incident, Sequence[Incident]]] = []

    def begin(self, is_live: bool) -> None:
        """Of a live stream only the present matters. Otherwise every message is sent."""
        if not self._begun.is_set():
            self._is_live, self._backlog_end = is_live, self._journal.position()
            self._begun.set()

    def suppose_shown(self, message: Incident) -> None:
        """For a message that a run whose state is lost may have sent, so that it gets resolved."""
        if self._route.filter.passes(message):
            self._journal.note(self.name, message.id, Notified(-1, [message]))

    def resync(self) -> None:
        """Has `send_due` compare all that is open with what the receiver was told."""
        self._synced_for = None

    def send(self, messages: list[Incident]) -> None:
        for message in messages:
            self._begun.wait()
            self._route.sender.wait_for_turn()
            self._offer(message)

    def send_due(self) -> None:
        """Sends what is due though no message has come: what a mute held back, and repeats."""
        if not self._begun.is_set():
            return
        silences = self._silences()
        if silences != self._synced_for and (due := self._journal.current(self.name)) is not None:
            self.send(due)
            self._synced_for = silences
        every, now = self._route.kind.repeat_every, self._clock.monotonic()
        if every and now >= self._repeat_due:
            self._ended = [each for each in self._ended if each[0] > now - RESOLVES_REPEATED_FOR]
            known = self._journal.notified(self.name).values()
            taken = [each for each in known if each.shown and each.shown[0].seq <= each.seq]
            repeats = [(self.fresh(each.shown[-1]), each.shown[:-1]) for each in taken]
            for message, earlier in [*repeats, *(each[1:] for each in self._ended)]:
                self._route.sender.wait_for_turn()
                self._request(message, earlier)
            self._repeat_due = now + every

    def close(self) -> None:
        """Nothing stays open."""

    def _silences(self) -> list[Silence]:
        return self._mutes.current(self._clock.time()) if self._mutes else []

    def _offer(self, message: Incident) -> None:
        known = self._journal.notified(self.name, message.id).get(message.id)
        is_end = message.status == "resolved"
        if (message.seq <= known.seq) if known else not self._is_wanted(message):
            return
        if not (known and is_end) and self._is_muted(message):
            return
        kind, known = self._route.kind, known or Notified(-1, [])
        if ACKNOWLEDGED_BY in message.facts and not kind.repeat_every:
            return
        earlier = [each for each in known.shown if each.seq != message.seq]
        has_taken_any = bool(earlier) and earlier[0].seq <= known.seq
        if has_taken_any and not is_end and not kind.wants(message, earlier[0]):
            self._journal.note(self.name, message.id, Notified(message.seq, earlier))
            return
        # Noted first: a request that times out, or that a crash cuts short, may have arrived.
        after = Notified(known.seq, [*earlier, message])
        self._journal.note(self.name, message.id, after)
        if self._is_overtaken(message):
            return
        if shown := self._request(message, earlier if has_taken_any or kind.shows_state else []):
            self.sent, after = self.sent + 1, Notified(message.seq, [shown])
        else:
            after = Notified(message.seq, earlier if has_taken_any else [])
        self._journal.note(self.name, message.id, None if is_end else after)
        if is_end and kind.repeat_every:
            self._ended.append((self._clock.monotonic(), message, earlier))

    def _is_wanted(self, message: Incident) -> bool:
        """Of an incident that it has not heard of. Nobody need hear of a duplicate."""
        route, found = self._route, self._journal.latest(message.id) if self._is_live else None
        is_duplicate = found is not None and "duplicate_of" in found[1].facts
        is_silent = message.status == "resolved" and route.kind.shows_state  # and so does no harm
        return route.filter.passes(message) and (is_silent or not is_duplicate)

    def _is_muted(self, message: Incident) -> bool:
        if MUTED_BY in message.facts:  # the end of that mute comes as a message too
            return True
        silences = self._silences()
        if (silence := muting(silences, message)) is None:
            return False
        if silences != self._synced_for:  # it may end before `send_due` has seen it
            self.resync()
        what = f"{message.cause} on {message.subject.name}"
        log.info("%s: not sending %s, which is muted: %s", self.name, what, silence.reason)
        return True

    def _is_overtaken(self, message: Incident) -> bool:
        if not self._is_live or not (found := self._journal.latest(message.id)):
            return False
        n, latest = found
        if self._route.kind.keeps_history:
            return (
                latest.seq > message.seq and latest.status == "resolved" and n <= self._backlog_end
            )
        return latest.seq > message.seq

    def _request(self, message: Incident, earlier: Sequence[Incident]) -> Incident | None:
        """Returns the message as it is to be remembered, unless it was refused."""
        route, now = self._route, datetime.fromtimestamp(self._clock.time(), UTC)
        linked = _with_links(message, route.public_url)
        notice = Notice(linked, earlier, now, route.secret, route.sources, route.channel)
        try:
            if route.kind.thread_of:
                thread = route.kind.thread_of(notice, route.sender.ask(route.kind.request(notice)))
                return replace(message, facts=message.facts | {THREAD: thread})
            route.sender.send(route.kind.request(notice))
        except RefusedError as error:
            self.refused += 1
            log.error("%s refused message %s of %s: %s", self.name, message.seq, message.id, error)
            return None
        except MisdirectedError as error:
            if not self._is_live:  # someone is waiting for the command to end
                raise UserError(f"{self.name}: {error}; check the URL and the login") from None
            raise
        return message


def _with_links(message: Incident, public_url: str) -> Incident:
    """Its page, and there the cause's own runbook if the settings name none."""
    url = page_url(public_url, message.id) if public_url else message.url
    if url is None:
        return message
    runbook = message.runbook or f"{url.partition('#')[0]}runbooks/{message.cause}"
    return replace(message, url=url, runbook=runbook)
