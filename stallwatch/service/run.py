"""`stallwatch run`."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from pathlib import Path

from starlette.routing import Route

from stallwatch.destinations.heartbeat import heartbeat
from stallwatch.destinations.journal import check_journal
from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.opening import refuse_loops
from stallwatch.destinations.outbox import PATIENCE_WHEN_STOPPED
from stallwatch.destinations.reconciler import View
from stallwatch.destinations.rejects import RejectsTopic
from stallwatch.flows.control import Control, States
from stallwatch.flows.dataflow import run_dataflow
from stallwatch.flows.handshake import token_from_environment
from stallwatch.flows.processes import start_early
from stallwatch.flows.state import State
from stallwatch.intake.actions import ActionLog
from stallwatch.intake.input_log import InputLog
from stallwatch.intake.live import Intake
from stallwatch.intake.rolling import RollingRecorder
from stallwatch.intake.segments import judging
from stallwatch.io.signals import stop_on_signals
from stallwatch.io.urls import public_name
from stallwatch.replay.totals import reading_words
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.phrases import count, listing
from stallwatch.schemas.settings import Settings
from stallwatch.service.api.access import Access
from stallwatch.service.api.actions import ActionEndpoints
from stallwatch.service.api.current import CurrentIncidents
from stallwatch.service.api.incidents import IncidentEndpoints
from stallwatch.service.api.local import announcing, service_token
from stallwatch.service.api.routes import routes as api_routes
from stallwatch.service.api.subjects import SubjectEndpoints
from stallwatch.service.default_state import default_directory, note_owner
from stallwatch.service.health import Health
from stallwatch.service.pair.client import PartnerClient
from stallwatch.service.pair.link import Link
from stallwatch.service.pair.seed import Terms, partners_checkpoint
from stallwatch.service.publisher import Publisher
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
        self._client = _partner_client(settings, self._is_live) if settings.partner else None
        self._state = state = _open_state(settings, self._is_live)
        is_new = state is None or state.is_new
        self._seed: States = {}
        if self._client and state and not state.has_checkpoint():
            self._seed = partners_checkpoint(self._client, settings)

        self._sources = LiveSources(settings, since, in_bulk=True)
        self._rejects = None
        if settings.rejects:
            refuse_loops([*settings.sources, *settings.to], [settings.rejects])
            self._rejects = RejectsTopic(settings.rejects, settings)
            self._sources.on_reject = self._rejects.add
        feeds = self._sources.open({}, backfill=True) if is_new and not self._seed else None
        self._intake = Intake(lambda saved: feeds or self._sources.open(saved), settings.time)
        self._intake.new_policies = lambda: (new := reloader.news()) and judging(new)
        self._rolling = RollingRecorder(self._intake, record, settings) if record else None
        self._ping = heartbeat(settings.ping, settings.ping_every, self._trouble)
        # Before the manifest is written, so that a state always has its journal.
        journal, actions = (state.journal, state.actions) if state else (None, None)
        self._actions = self._intake.actions = ActionLog(actions, time.time())
        self._current = CurrentIncidents(self._actions)
        self._publisher = publisher = Publisher(
            settings, as_json, journal, control, self._actions, is_new=is_new, is_live=self._is_live
        )
        if state:
            state.begin(self._publish_from)
            self._publish_from = state.publish_from
            self._intake.input_log = InputLog(state.input_log) if self._is_live else None
            if not settings.state:
                note_owner(state.folder, settings)
        if self._rolling:
            self._rolling.publish_from = self._publish_from

        self._journal, self._outbox = publisher.journal, publisher.outbox
        for notifier in self._outbox.notifiers:
            notifier.fresh = self._current.fresh
        self._health = Health(
            settings.time, self._sources, self._intake, self._journal, self._is_live, publisher.pair
        )
        self._started = time.monotonic()
        if is_new or not self._is_live:
            self._outbox.begin(self._is_live)

    def run(self) -> None:
        state, control, tls = self._state, self._control, self._settings.tls
        sources = listing([public_name(source) for source in self._settings.sources])
        kept = f"; {'new state' if state.is_new else 'resuming'} in {state.folder}" if state else ""
        log.info("Watching %s%s", sources, kept)
        listen = self._settings.listen or (None if self._is_live else OFF)
        with ExitStack() as stack:
            routes, link = [] if listen == OFF else self._routes(), self._link()
            routes += link.routes() if link else []
            if (url := stack.enter_context(serving(listen, routes, tls))) and state:
                stack.enter_context(announcing(state.folder, url))
            if link:
                stack.enter_context(link.gossiping())
            if self._rejects:
                stack.callback(self._rejects.close)
            stack.callback(self._outbox.close, PATIENCE_WHEN_STOPPED)
            with self._ping, state.blaming_a_full_disk() if state else nullcontext():
                run_dataflow(
                    self._rolling or self._intake,
                    self._take,
                    self._settings,
                    control,
                    publish_from=self._publish_from,
                    recovery=state.recovery if state else None,
                    observer=None if listen == OFF else self._health.status,
                    initial=self._seed,
                    is_live=self._is_live,
                )
            if not control.stopping:
                self._outbox.begin(self._is_live)
                self._outbox.drain(PATIENCE_AT_THE_END, lambda: control.stopping)
        if control.failure:
            raise control.failure
        self._sum_up()

    def _routes(self) -> list[Route]:
        access = Access(service_token(self._state.folder if self._state else None), self._settings)
        endpoints = [
            *IncidentEndpoints(self._journal, self._current, self._actions).endpoints(),
            *SubjectEndpoints(self._health.status, self._journal).endpoints(),
            *ActionEndpoints(self._actions, Mutes(self._settings.state)).endpoints(),
        ]
        own = [
            route if route.path in ("/healthz", "/readyz") else access.guarding(route)
            for route in self._health.routes(self._current, self._actions)
        ]
        return own + api_routes(endpoints, access)

    def _link(self) -> Link | None:
        pair, client = self._publisher.pair, self._client
        if pair is None or client is None:
            return None
        return Link(pair, client, Terms.of(self._settings), self._control)

    def _take(self, batch: MicroBatch[Incident]) -> None:
        if batch.save and self._rolling:
            self._rolling.keep(batch.save)
        health, published = self._health, []
        if batch.clock > -math.inf:
            self._seed.clear()  # it has been restored, and may be large
            sees_all = health.caught_up and not self._intake.out_of_reach
            view = View(
                batch.held, batch.clock, health.caught_up, sees_all, self._reloader.settings
            )
            published = self._publisher.publish(batch.items(), view)
        self._current.take(batch, published)
        health.take(batch, published)
        if health.caught_up or time.monotonic() - self._started > LONGEST_CATCH_UP:
            self._outbox.begin(self._is_live)

    def _trouble(self) -> str | None:
        return self._health.trouble() or self._outbox.trouble()

    def _sum_up(self) -> None:
        self._health.sum_up()
        if not self._control.stopping:
            self._sources.insist_on_input()
        outcome = self._publisher.outcome.words()
        log.info("Read %s. %s", reading_words(self._sources.total()), outcome)
        if refusals := self._outbox.refusals():
            if not self._is_live:
                raise UserError(refusals)
            log.warning("%s", refusals)
        for name, pending in self._journal.backlog().items():
            problem = f"{name} has not received {count(pending, 'message')}"
            is_due = name in self._journal.destinations and not self._control.stopping
            if self._state is None or is_due:
                raise UserError(problem)
            log.warning("%s; the state keeps them for its next run", problem)


def _open_state(settings: Settings, is_live: bool) -> State | None:
    if not (settings.state or settings.peers or is_live):
        return None
    state = State(Path(settings.state) if settings.state else default_directory(settings), settings)
    if not state.is_new:
        check_journal(state.journal)
    return state


def _partner_client(settings: Settings, is_live: bool) -> PartnerClient:
    if not is_live:
        raise UserError("--partner is for a service that follows a live source, not files alone")
    if settings.listen in (None, OFF):
        raise UserError("--partner needs --listen HOST:PORT, where the partner reaches this copy")
    return PartnerClient(settings)
