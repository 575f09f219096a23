"""Reads the sources of a replay, and says what they cover."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.intake.reader_pool import read_together
from stallwatch.intake.segments import Segment, segments_in
from stallwatch.intake.spool import Spool
from stallwatch.io.urls import is_path
from stallwatch.replay.progress import Progress
from stallwatch.schemas.records import Action, Batch, Subject
from stallwatch.schemas.settings import Settings
from stallwatch.sources.finite import read_all


class Past(NamedTuple):
    """What a recording covers."""

    subjects: Collection[Subject]
    first: float
    last: float
    markers: Sequence[Action] = ()  # of deploys


def recorded_run(sources: Sequence[str]) -> list[Segment]:
    """The segments of the one source, if it is a folder of `run --record`."""
    only, *others = sources
    found = [] if others or not is_path(only) else segments_in(Path(only))
    # A segment whose checkpoint was never saved was cut short before it published anything.
    return [segment for segment in found if segment.checkpoint.exists()]


def spooled(
    sources: Sequence[str],
    settings: Settings,
    tally: Tally,
    since: float | None,
    may_fork: bool = False,
) -> Spool:
    progress, records = Progress(), 0

    def count_in(more: int) -> None:
        nonlocal records
        records += more
        progress.show(f"Reading: {records:,} records")

    def shown(batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            count_in(batch.size)
            yield batch

    try:
        if may_fork and (read := read_together(sources, settings, tally, since, count_in)):
            return read
        spool, records = Spool(settings.time.tick), 0
        decoder = Decoder(settings.input, tally, in_bulk=True)
        read_all(sources, settings, decoder, since, lambda b, file: spool.add(shown(b), file))
        return spool
    finally:
        progress.clear()
