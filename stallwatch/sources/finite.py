"""Reads finite sources one file or URL at a time, and objects to those that yield nothing."""

import logging
from collections.abc import Callable, Iterator, Sequence

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.mapping.catalogue import suggestion
from stallwatch.formats.tally import Tally
from stallwatch.io.urls import is_path, public_name
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.phrases import count, listing
from stallwatch.schemas.records import Batch
from stallwatch.schemas.settings import Settings
from stallwatch.sources.files.source import files_in, newer
from stallwatch.sources.opening import module_for

log = logging.getLogger(__name__)

Take = Callable[[Iterator[Batch], bool], int]
"""Consumes one file (true) or URL (false), and returns how many of its records are of use."""


class NothingUsableError(UserError):
    """The sources could be opened, but held nothing of use."""


def read_all(
    sources: Sequence[str], settings: Settings, decoder: Decoder, since: float | None, take: Take
) -> None:
    """One empty file among good ones is only a warning, since a glob easily catches one."""
    plan = [(source, files_in(source) if is_path(source) else [source]) for source in sources]
    tally, useless, seen = decoder.tally, [], set()
    for source, parts in plan:
        usable, unjoined = 0, decoder.unjoined_rows
        for part in parts:
            if part in seen:
                continue
            seen.add(part)
            try:
                batches = module_for(part).history(part, settings, decoder, since)
                usable += take(batches, is_path(part))
            except UserError as error:
                if len(parts) == 1:
                    raise
                tally.reject(part, str(error).removeprefix(f"{part}: "))
        if not usable and decoder.unjoined_rows == unjoined:
            useless.append(public_name(source))
    if decoder.unjoined_rows:
        take(newer(decoder.joined(), since), True)
    if len(useless) == len(plan):
        raise NothingUsableError(
            f"{listing(useless)}: nothing usable: {what_was_seen(tally, since)}"
        )
    for name in useless:
        log.warning("%s: nothing usable", name)


def what_was_seen(tally: Tally, since: float | None = None) -> str:
    seen = list(tally.notes[:1])
    unknown = tally.unknown.total()
    if since is not None and tally.samples + tally.job_events > unknown:
        seen.append("all that was understood is older than --since")
    if unknown:
        names = [name for name, _ in tally.unknown.most_common()]
        fix = "say what they are with --metric or [[input.metrics]], or pick some with input.watch"
        seen.append(
            f"{count(unknown, 'sample')} with names that are not understood ({listing(names)}); "
            + (suggestion(names[0], fix) if len(names) == 1 else fix)
        )
    if tally.rejected:
        place, reason = tally.rejects[0]
        seen.append(f"{count(tally.rejected, 'record')} rejected, the first at {place}: {reason}")
    return "; ".join(seen) or "no records"
