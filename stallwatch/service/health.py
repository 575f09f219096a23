"""How the service itself is doing: for its log, its probes and Prometheus."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import Metric
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from stallwatch.destinations.journal import Journal
from stallwatch.intake.actions import ActionLog
from stallwatch.intake.live import Intake
from stallwatch.replay.totals import reading_words
from stallwatch.schemas import plugin_errors
from stallwatch.schemas.incident import SEVERITIES, Incident
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.phrases import duration, listing
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import MOST_SUBJECTS, Subject
from stallwatch.schemas.settings import Time
from stallwatch.service.api.current import CurrentIncidents
from stallwatch.service.backfill import CatchUpProgress
from stallwatch.service.pair.pair import Pair
from stallwatch.service.pair.partner import Role
from stallwatch.service.queue_metrics import queue_metrics
from stallwatch.service.server import probe
from stallwatch.service.sources import LiveSources, ThrottledWarning
from stallwatch.web.status import MOST_RESOLVED, Status

log = logging.getLogger(__name__)


class Health:
    """The dataflow feeds it, and any thread may ask."""

    def __init__(
        self,
        timing: Time,
        sources: LiveSources,
        intake: Intake,
        journal: Journal,
        is_live: bool,
        pair: Pair | None = None,
    ) -> None:
        self.status = Status([*journal.resolved(MOST_RESOLVED)[::-1], *journal.still_open()])
        self.clock, self.caught_up = -math.inf, not is_live
        self._sources, self._intake, self._journal = sources, intake, journal
        self._pair = pair
        self._usual_lag = timing.grace + 2 * timing.tick
        self._longest_wait = self._usual_lag + timing.blind_after  # for a source out of reach
        self._advanced = time.monotonic()
        self._late = ThrottledWarning(
            "%s came too late to be used; to judge old data, use `stallwatch replay`"
        )
        self._early = ThrottledWarning(
            "left out %s stamped far ahead of arrival; check the sender's clock"
        )
        self._refused = ThrottledWarning(
            f"refused %s of new subjects, past the limit of {MOST_SUBJECTS:,}"
        )
        self._progress = CatchUpProgress()
        self._faults = 0
        self._plugin_errors_logged = {(p, what): n for p, what, n in plugin_errors.totals()}
        self._fault_logged: dict[str, float] = {}  # by place in our code

    def take(self, batch: MicroBatch[Incident], news: list[Incident]) -> None:
        self.status.take(news, batch.clock)
        self._late.add(batch.late)
        self._refused.add(batch.refused)
        for subject, fault in batch.faults:
            self._note_fault(subject, fault)
        self._log_plugin_errors()
        self._early.add(self._intake.buffer.from_the_future - self._early.total)
        self._sources.check()
        if batch.clock > self.clock:
            self.clock, self._advanced = batch.clock, time.monotonic()
        if not self.caught_up and self.clock >= time.time() - self._usual_lag:
            self.caught_up = True
            log.info("Up to date, having read %s", reading_words(self._sources.total()))
        elif not self.caught_up:
            self._progress.show(self.clock)

    def _note_fault(self, subject: Subject, fault: str) -> None:
        self._faults += 1
        if time.monotonic() >= self._fault_logged.get(fault, -math.inf) + MINUTE:
            self._fault_logged[fault] = time.monotonic()
            wording = "there was a bug in judging %s, and the other subjects go on: %s"
            log.error(wording, subject.name, fault, extra={"subject": subject.name})

    def _log_plugin_errors(self) -> None:
        """Again at ten times as many, since a broken detector fails at each step of each queue."""
        for plugin, what, times in plugin_errors.totals():
            if times >= 10 * self._plugin_errors_logged.get((plugin, what), 0):
                self._plugin_errors_logged[plugin, what] = times
                log.error("%s; all else goes on", plugin_errors.words(plugin, what, times))

    def sum_up(self) -> None:
        self._refused.add(0, at_last=True)
        self._late.add(0, at_last=True)
        self._early.add(self._intake.buffer.from_the_future - self._early.total, at_last=True)

    def stalled(self) -> str | None:
        """What a restart might mend. A source or destination that is down is no such thing."""
        still = time.monotonic() - self._advanced
        is_stalled = still > self._longest_wait + MINUTE
        return f"no tick has closed for {duration(still)}" if is_stalled else None

    def behind(self) -> str | None:
        if not self.caught_up:
            return "catching up with the sources"
        is_behind = time.time() - self.clock > self._longest_wait
        return "detection is not keeping up with the clock" if is_behind else None

    def trouble(self) -> str | None:
        blind = self._intake.out_of_reach
        return f"{listing(blind)} cannot be reached" if blind else self.behind()

    def routes(self, current: CurrentIncidents, actions: ActionLog) -> list[Route]:
        def status(request: Request) -> Response:
            warning = self.stalled() or self.behind() or self._partner_problem()
            asked = self._journal.latest(request.query_params.get("incident", ""))
            html = self.status.render(
                self._intake.problems,
                warning,
                self._intake.cut_off(),
                actions.standing("marker"),
                current.shown,
                asked[1] if asked else None,
            )
            return Response(html, media_type="text/html")

        def metrics(_: Request) -> Response:
            return Response(generate_latest(self), media_type=CONTENT_TYPE_PLAIN_0_0_4)

        return [
            Route("/", status),
            probe("/healthz", self.stalled, self._partner_problem),
            probe("/readyz", lambda: self.stalled() or self.behind(), self._partner_problem),
            Route("/metrics", metrics),
        ]

    def _partner_problem(self) -> str | None:
        return self._pair.problem() if self._pair else None

    def collect(self) -> Iterator[Metric]:
        tallies = self._sources.tallies.copy()
        severities = Counter(each.severity for each in self._journal.still_open())
        pending = dict.fromkeys(self._journal.destinations, 0) | self._journal.backlog()
        up = {name: problem is None for name, problem in self._intake.problems.items()}
        if self.clock > -math.inf:
            lag = time.time() - self.clock
            yield _metric("lag_seconds", "How far the last closed tick is behind now.", lag)
        yield _metric("source_up", "Whether the source answers.", up, "source")
        for name, field, words in (
            ("samples_total", "samples", "Numeric points read, understood or not."),
            ("job_events_total", "job_events", "Job events read."),
            ("rejects_total", "rejected", "Records that could not be read."),
        ):
            yield _metric(name, words, {s: getattr(t, field) for s, t in tallies.items()}, "source")
        yield _metric("late_records_total", "Records too old to be used.", self._late.total)
        yield _metric("early_records_total", "Records stamped far ahead.", self._early.total)
        yield _metric("refused_records_total", "Of subjects past the limit.", self._refused.total)
        yield _metric("faults_total", "Times that a bug left a subject unjudged.", self._faults)
        failed = Counter[str]()
        for plugin, _, times in plugin_errors.totals():
            failed[plugin] += times
        yield _metric("plugin_errors_total", "Times that a plugin failed.", failed, "plugin")
        open_now: dict[str, int] = {severity: severities[severity] for severity in SEVERITIES}
        yield _metric("open_incidents", "Published and not resolved.", open_now, "severity")
        yield _metric("undelivered_messages", "Kept until confirmed.", pending, "destination")
        current = self.status.current(self._intake.cut_off())
        yield from queue_metrics(current, self._journal.still_open())
        if self._pair:
            role = self._pair.role
            is_up = role in (Role.PRIMARY, Role.STANDBY)
            yield _metric("partner_up", "Whether the other copy of the pair answers.", is_up)
            is_primary = role in (Role.PRIMARY, Role.ALONE)
            yield _metric("primary", "Whether this copy is the one that publishes.", is_primary)


def _metric(name: str, words: str, values: float | Mapping[str, float], label: str = "") -> Metric:
    name = f"stallwatch_{name}"
    metric = Metric(name.removesuffix("_total"), words, "counter" if "_total" in name else "gauge")
    for key, value in values.items() if isinstance(values, Mapping) else [("", values)]:
        metric.add_sample(name, {label: key} if label else {}, value)
    return metric
