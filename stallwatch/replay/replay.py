"""`stallwatch replay`."""

import gc
import logging
from collections.abc import Callable

from stallwatch.destinations.journal import Journal
from stallwatch.destinations.opening import printer
from stallwatch.destinations.reconciler import Reconciler, drafts
from stallwatch.flows.control import Control
from stallwatch.flows.dataflow import run_dataflow
from stallwatch.flows.observer import Observer
from stallwatch.flows.processes import start_early
from stallwatch.formats.tally import Tally
from stallwatch.intake.recorded_run import RecordedRun
from stallwatch.intake.segments import Segment
from stallwatch.intake.spool import Playback, Spool
from stallwatch.io.signals import stop_on_signals
from stallwatch.replay.loading import Past, recorded_run, spooled
from stallwatch.replay.progress import Progress
from stallwatch.replay.totals import (
    Outcome,
    reading_words,
    report_idle_rules,
    report_problems,
    report_unmatched,
    span_words,
    spool_words,
)
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.phrases import count
from stallwatch.schemas.records import MOST_SUBJECTS, Action
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)


def replay(
    settings: Settings,
    as_json: bool | None,
    since: float | None,
    own_policies: bool,
    observer: Observer | None = None,
) -> tuple[list[Incident], Past]:
    """With None for `as_json`, it prints no message."""
    start_early(settings.workers)
    if segments := recorded_run(settings.sources):
        return _rerun(segments, settings, as_json, since, own_policies, observer)
    tally = Tally()
    spool = spooled(settings.sources, settings, tally, since, settings.workers > 1)
    report_unmatched(settings.subjects, spool.subjects)
    report_idle_rules(settings, spool.subjects)
    return replay_spool(spool, settings, tally, as_json, observer)


def replay_spool(
    spool: Spool,
    settings: Settings,
    tally: Tally,
    as_json: bool | None,
    observer: Observer | None = None,
) -> tuple[list[Incident], Past]:
    outcome, told, markers = _play(Playback(spool), settings, as_json, observer)
    report_problems(tally, spool.strays, spool.from_the_future)
    log.info("Read %s about %s. %s", reading_words(tally), spool_words(spool), outcome.words())
    return told, Past(spool.subjects, spool.first, spool.last, markers)


def _rerun(
    segments: list[Segment],
    settings: Settings,
    as_json: bool | None,
    since: float | None,
    own_policies: bool,
    observer: Observer | None,
) -> tuple[list[Incident], Past]:
    tally, reconciler = Tally(), Reconciler(Journal(None))  # for what a crash made it do twice
    rerun = RecordedRun(segments, tally, settings if own_policies else None)

    def published(batch: MicroBatch[Incident]) -> list[Incident]:
        messages = reconciler.publish(drafts(batch.items(), batch.held))
        return [each for each in messages if since is None or each.at.timestamp() >= since]

    outcome, told, markers = _play(rerun, settings, as_json, observer, published)
    report_problems(tally)
    if rerun.first > rerun.last:
        raise UserError(f"{segments[0].folder}: nothing has been recorded yet")
    policies = "the settings given" if own_policies else "its own settings"
    span = span_words(rerun.first, rerun.last)
    log.info("Replayed a run of %s, with %s. %s", span, policies, outcome.words())
    return told, Past(rerun.subjects, max(rerun.first, since or rerun.first), rerun.last, markers)


def _play(
    source: Playback | RecordedRun,
    settings: Settings,
    as_json: bool | None,
    observer: Observer | None,
    published: Callable[[MicroBatch[Incident]], list[Incident]] = MicroBatch.items,
) -> tuple[Outcome, list[Incident], list[Action]]:
    told: list[Incident] = []
    markers: dict[str, Action] = {}
    destination = None if as_json is None else printer(as_json)
    progress, outcome = Progress(), Outcome()
    late = refused = 0

    def outlet(batch: MicroBatch[Incident]) -> None:
        nonlocal late, refused
        late, refused = late + batch.late, refused + batch.refused
        for action in batch.actions:
            markers.update({action.id: action} if action.kind == "marker" else {})
            markers.pop(action.undoes, None)
        if messages := published(batch):
            if destination:
                progress.clear()
                destination.send(messages)
            outcome.add(messages)
            told.extend(messages)
        progress.show(f"Replaying: {min(source.share_done, 1):.0%}, {count(outcome.pages, 'page')}")

    control = Control()
    gc.freeze()  # what has been read lives on, and need not be searched for garbage again
    try:
        with stop_on_signals(control):
            run_dataflow(source, outlet, settings, control, observer=observer)
    finally:
        progress.clear()
    if control.stopping:
        raise KeyboardInterrupt
    if late:
        log.warning("%s arrived too late to be used", count(late, "record"))
    if refused:
        raise UserError(
            f"the input has more subjects than the limit of {MOST_SUBJECTS:,}, so some were not"
            " judged: replay it in parts"
        )
    return outcome, told, list(markers.values())
