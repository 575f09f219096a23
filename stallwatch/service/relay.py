"""From the alerts topic to one destination, with a reader, offsets and a journal of its own."""

import logging
import time
from contextlib import closing
from pathlib import Path

from stallwatch.destinations.destination import Destination
from stallwatch.destinations.journal import Journal
from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.notifier import Route
from stallwatch.destinations.outbox import PATIENCE_WHEN_STOPPED, Outbox
from stallwatch.flows.control import Control
from stallwatch.folders import claim, digest, state_home
from stallwatch.io.kafka.alerts_topic import AlertsReader, Offsets, TopicRecord
from stallwatch.io.urls import public_name
from stallwatch.reader import Sieve
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.settings import Settings
from stallwatch.service.api.remote import RemoteIncidents

log = logging.getLogger(__name__)

COMMIT_AGAIN = HOUR  # brokers forget the offsets of a group that has no members and is quiet


class Relay:
    def __init__(
        self, destination: Destination | Route, settings: Settings, control: Control
    ) -> None:
        self._name, self._control, self._sieve = destination.name, control, Sieve()
        source = settings.sources[0]
        home = Path(settings.state) if settings.state else state_home()
        folder = home / "notify" / digest([public_name(source), self._name])
        prefix = settings.connect.kafka.get("group.id", "stallwatch")
        self._group = f"{prefix}-notify-{digest([self._name])}"
        self._topic = AlertsReader(source, settings, self._group)
        self._claim = claim(folder)
        self._journal = Journal(folder / "journal.sqlite3", [self._name])
        self._outbox = Outbox(self._journal, [destination], control.fail, Mutes(settings.state))
        for notifier in self._outbox.notifiers if settings.public_url else ():
            notifier.fresh = RemoteIncidents(settings).fresh
        self._is_current = False
        self._committed: Offsets = {}
        self._commit_due = 0.0
        self._commit_problem: str | None = None

    def trouble(self) -> str | None:
        if not self._is_current:
            return "starting"
        if problem := self._topic.problem:
            return f"{self._topic.name}: {problem}"
        return self._outbox.trouble()

    def run(self) -> None:
        try:
            with closing(self._topic):
                self._catch_up()
                self._follow()
        except Exception as error:
            self._control.fail(error)

    def _catch_up(self) -> None:
        """The whole topic is read, so that what is open is known even if the journal was lost."""
        found = [(at, message) for at in self._topic.backlog() if (message := self._decoded(at))]
        latest = {message.id: message for _, message in found}
        self._committed = self._topic.committed()
        if self._committed:
            due = [(at, m) for at, m in found if at.offset >= self._committed.get(at.partition, 0)]
        else:  # a first start, for which what is over is history
            due = [(at, m) for at, m in found if latest[m.id].status != "resolved"]
            self._commit(self._topic.position | {at.partition: at.offset for at, _ in due[::-1]})
        pending = {(message.id, message.seq) for _, message in due}
        past = {m.id: m for _, m in found if (m.id, m.seq) not in pending}
        for message in self._journal.append(list(past.values()), is_pending=False):
            for notifier in self._outbox.notifiers if message.status != "resolved" else ():
                notifier.suppose_shown(message)
        self._outbox.post([message for _, message in due])
        self._outbox.begin(is_live=True)
        self._is_current = True
        log.info("Delivering %s to %s, as group %s", self._topic.name, self._name, self._group)

    def _follow(self) -> None:
        problem = None
        while not self._control.stopping:
            if messages := [m for record in self._topic.news() if (m := self._decoded(record))]:
                self._outbox.post(messages)
            if problem != (problem := self._topic.problem):
                say = log.warning if problem else log.info
                say("%s: %s", self._topic.name, f"{problem}; retrying" if problem else "it answers")
            self._commit_if_delivered()
        self._outbox.close(PATIENCE_WHEN_STOPPED)
        self._commit_if_delivered()

    def _decoded(self, record: TopicRecord) -> Incident | None:
        return self._sieve.take(record.value, self._topic.place(record))

    def _commit_if_delivered(self) -> None:
        has_moved = self._topic.position != self._committed and not self._commit_problem
        is_due = has_moved or time.monotonic() >= self._commit_due
        if is_due and not self._topic.problem and not self._journal.backlog():
            self._commit(dict(self._topic.position))

    def _commit(self, offsets: Offsets) -> None:
        """A failure costs little, since the journal knows what was delivered."""
        try:
            self._topic.commit(offsets)
        except ConnectionError as error:
            if self._commit_problem != str(error):
                log.warning("%s: cannot commit offsets: %s", self._topic.name, error)
            self._commit_problem, self._commit_due = str(error), time.monotonic() + 30
        else:
            self._committed, self._commit_problem = offsets, None
            self._commit_due = time.monotonic() + COMMIT_AGAIN
