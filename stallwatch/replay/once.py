"""Reads a recording once, for commands that replay it several times."""

import gc
import logging
from collections.abc import Callable, Sequence

from stallwatch.formats.tally import Tally
from stallwatch.intake.recorded_run import RecordedRun
from stallwatch.intake.spool import Playback
from stallwatch.replay.loading import Past, recorded_run, spooled
from stallwatch.replay.progress import Progress
from stallwatch.replay.totals import reading_words, report_problems, span_words, subjects_words
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Element
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)

Takers = Sequence[Callable[[MicroBatch[Element]], None]]


def read_once(settings: Settings, since: float | None, takers: Takers) -> Past:
    tally = Tally()
    if segments := recorded_run(settings.sources):
        if since is not None:
            raise UserError("--since: a folder of `run --record` is tuned and compared as a whole")
        rerun = RecordedRun(segments, tally, settings)
        feed(rerun, takers)
        report_problems(tally)
        past = Past(rerun.subjects, rerun.first, rerun.last)
        if past.first > past.last:
            raise UserError(f"{segments[0].folder}: nothing has been recorded yet")
    else:
        spool = spooled(settings.sources, settings, tally, since)
        feed(Playback(spool), takers)
        report_problems(tally, spool.strays, spool.from_the_future)
        past = Past(spool.subjects, spool.first, spool.last)
    subjects, span = subjects_words(past.subjects), span_words(past.first, past.last)
    log.info("Read %s about %s, over %s.", reading_words(tally), subjects, span)
    return past


def feed(source: Playback | RecordedRun, takers: Takers) -> None:
    progress = Progress()
    gc.freeze()  # what has been read lives on, and need not be searched for garbage again
    source.open(None)
    try:
        while not source.ended:
            if batch := source.next():
                for take in takers:
                    take(batch)
            progress.show(f"Replaying: {min(source.share_done, 1):.0%}")
    finally:
        progress.clear()
        source.close()
