"""`stallwatch run`."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from stallwatch.destinations.destination import Archive, Destination
from stallwatch.destinations.heartbeat import heartbeat
from stallwatch.destinations.journal import Journal
from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.notifier import Route
from stallwatch.destinations.opening import open_destinations, printer, refuse_loops
from stallwatch.destinations.outbox import PATIENCE_WHEN_STOPPED, Outbox
from stallwatch.destinations.reconciler import Reconciler
from stallwatch.destinations.rejects import RejectsTopic
from stallwatch.flows.control import Control
from stallwatch.flows.dataflow import run_dataflow
from stallwatch.flows.handshake import token_from_environment
from stallwatch.flows.processes import start_early
from stallwatch.flows.state import State, default_directory
from stallwatch.intake.input_log import InputLog
from stallwatch.intake.live import Intake
from stallwatch.intake.rolling import RollingRecorder
from stallwatch.intake.segments import judging
from stallwatch.io.signals import stop_on_signals
from stallwatch.io.urls import public_name
from stallwatch.replay.totals import Outcome, reading_words
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.phrases import count, listing
from stallwatch.schemas.settings import Settings
from stallwatch.service.health import Health
from stallwatch.service.reload import Reloader
from stallwatch.service.server import OFF, serving
from stallwatch.service.sources import LiveSources, is_live

log = logging.getLogger(__name__)

PATIENCE_AT_THE_END = 30.0  # seconds without a delivery, once the input has ended
LONGEST_CATCH_UP = 300.0  # after a restart, pages wait this long for what may resolve them


def run(
    load: Callable[[], Settings], as_json: bool, since: float | None, record: Path | None
) -> None:
    control = Control()
    with stop_on_signals(control):
        Service(Reloader(load, control), as_json, since, record, control).run()


class Service:
    def __init__(
        self,
        reloader: Reloader,
        as_json: bool,
        since: float | None,
        record: Path | None,
        control: Control,
    ) -> None:
        settings = reloader.settings
        self._settings, self._reloader, self._control = settings, reloader, control
        refuse_loops(settings.sources, settings.to)
        if settings.peers:
            token_from_environment()  # before anything is read or made
        else:
            start_early(settings.workers)
        # Files alone have no present to catch up with, and read the same every time.
        self._is_live = any(map(is_live, settings.sources))
        self._publish_from = time.time() if self._is_live else -math.inf
        self._state = None
        if settings.state or settings.peers or self._is_live:
            folder = Path(settings.state) if settings.state else default_directory(settings.sources)
            self._state = State(folder, settings)
        self._is_new = self._state is None or self._state.is_new

        self._sources = LiveSources(settings, since)
        self._rejects = None
        if settings.rejects:
            refuse_loops([*settings.sources, *settings.to], [settings.rejects])
            self._rejects = RejectsTopic(settings.rejects, settings)
            self._sources.on_reject = self._rejects.add
        feeds = self._sources.open({}, backfill=True) if self._is_new else None
        self._intake = Intake(lambda saved: feeds or self._sources.open(saved), settings.time)
        self._intake.new_policies = lambda: (new := reloader.news()) and judging(new)
        self._rolling = RollingRecorder(self._intake, record, settings) if record else None
        destinations = self._open_destinations(as_json)
        if self._state:
            self._state.begin(self._publish_from)
            self._publish_from = self._state.publish_from
            self._intake.input_log = InputLog(self._state.input_log) if self._is_live else None
        if self._rolling:
            self._rolling.publish_from = self._publish_from

        self._names = [destination.name for destination in destinations]
        self._journal = Journal(self._state.journal if self._state else None, self._names)
        self._journal.inherit(self._published)
        self._published.clear()
        self._reconciler = Reconciler(self._journal)
        self._outcome = Outcome(self._journal.still_open())
        self._outbox = Outbox(self._journal, destinations, control.fail, Mutes(settings.state))
        self._health = Health(
            settings.time, self._sources, self._intake, self._journal, self._is_live
        )
        self._started = time.monotonic()
        if self._is_new or not self._is_live:
            self._outbox.begin(self._is_live)

    def _open_destinations(self, as_json: bool) -> list[Destination | Route]:
        places = dict.fromkeys([*self._settings.to, *["-"] * as_json])
        destinations = open_destinations(places, self._settings)
        self._ping = heartbeat(self._settings.ping, self._settings.ping_every, self._trouble)
        self._published: list[Incident] = []
        for destination in (each for each in destinations if not isinstance(each, Route)):
            try:
                destination.send([])
            except OSError as error:
                problem = f"{destination.name}: {error.strerror or error}"
                if self._is_new:  # probably a typo; but a restart must not wait for an outage
                    raise UserError(problem) from None
                log.warning("%s; messages will be kept for it", problem)
            else:
                self._read_back(destination)
        return destinations or [printer(as_json)]

    def _read_back(self, destination: Destination) -> None:
        try:
            if self._is_live and isinstance(destination, Archive):
                self._published += destination.published()
        except UserError as error:
            log.warning("%s; so an incident that only this topic knows of would stay open", error)

    def run(self) -> None:
        state, control = self._state, self._control
        sources = listing([public_name(source) for source in self._settings.sources])
        kept = f"; {'new state' if state.is_new else 'resuming'} in {state.folder}" if state else ""
        log.info("Watching %s%s", sources, kept)
        listen = self._settings.listen or (None if self._is_live else OFF)
        try:
            disk = state.blaming_a_full_disk() if state else nullcontext()
            with serving(listen, self._health.pages()), self._ping, disk:
                run_dataflow(
                    self._rolling or self._intake,
                    self._take,
                    self._settings,
                    control,
                    publish_from=self._publish_from,
                    recovery=state.recovery if state else None,
                    observer=None if listen == OFF else self._health.status,
                )
            if not control.stopping:
                self._outbox.begin(self._is_live)
                self._outbox.drain(PATIENCE_AT_THE_END, lambda: control.stopping)
        finally:
            self._outbox.close(PATIENCE_WHEN_STOPPED)
            if self._rejects:
                self._rejects.close()
        if control.failure:
            raise control.failure
        self._sum_up()

    def _take(self, batch: MicroBatch[Incident]) -> None:
        if batch.save and self._rolling:
            self._rolling.keep(batch.save)
        health, reconciler = self._health, self._reconciler
        news = self._publish(reconciler.continued(batch.items()))
        if batch.clock > -math.inf:
            sees_all = health.caught_up and not self._intake.out_of_reach
            lost = reconciler.lost(batch.held) if sees_all else []
            news += self._publish(reconciler.endings(lost, batch.clock, self._reloader.settings))
        health.take(batch, news)
        if health.caught_up or time.monotonic() - self._started > LONGEST_CATCH_UP:
            self._outbox.begin(self._is_live)

    def _trouble(self) -> str | None:
        return self._health.trouble() or self._outbox.trouble()

    def _publish(self, messages: list[Incident]) -> list[Incident]:
        news = self._outbox.post(messages) if messages else []
        self._outcome.add(news)
        for each in news if self._settings.to and "stdout" not in self._names else ():
            said = {"status": each.status, "cause": each.cause, "subject": each.subject.name}
            said |= {"severity": each.severity}
            wording = "%(status)s %(cause)s on %(subject)s (%(severity)s)"
            log.info(wording, said, extra=said | {"id": each.id, "seq": each.seq})
        return news

    def _sum_up(self) -> None:
        self._health.sum_up()
        if not self._control.stopping:
            self._sources.insist_on_input()
        log.info("Read %s. %s", reading_words(self._sources.total()), self._outcome.words())
        if refusals := self._outbox.refusals():
            if not self._is_live:
                raise UserError(refusals)
            log.warning("%s", refusals)
        for name, owed in self._journal.debts().items():
            problem = f"{name} has not received {count(owed, 'message')}"
            if self._state is None or (name in self._names and not self._control.stopping):
                raise UserError(problem)
            log.warning("%s; the state keeps them for its next run", problem)
