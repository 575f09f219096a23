"""Opens sources to be followed, for `run` and `record`."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.intake.spool import Spool
from stallwatch.io.urls import is_path, public_name
from stallwatch.replay.loading import spooled
from stallwatch.replay.totals import report_problems
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.phrases import count, listing
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.settings import Settings
from stallwatch.service.backfill import backfill_start
from stallwatch.sources.feed import Feed
from stallwatch.sources.files.source import STDIN
from stallwatch.sources.finite import what_was_seen
from stallwatch.sources.opening import module_for

log = logging.getLogger(__name__)

REJECTS_A_MINUTE = 10


def is_live(source: str) -> bool:
    return source == STDIN or not is_path(source)


class ThrottledWarning:
    """Counts something that may happen all the time, and says so at most once a minute."""

    def __init__(self, wording: str) -> None:
        self.total = 0
        self._wording, self._unsaid, self._due = wording, 0, 0.0

    def add(self, records: int, at_last: bool = False) -> None:
        self.total += records
        self._unsaid += records
        if self._unsaid and (at_last or time.monotonic() >= self._due):
            log.warning(self._wording, count(self._unsaid, "record"))
            self._unsaid, self._due = 0, time.monotonic() + MINUTE


class LiveSources:
    def __init__(self, settings: Settings, since: float | None, in_bulk: bool = False) -> None:
        self._settings, self._since, self._in_bulk = settings, since, in_bulk
        self._live = [source for source in dict.fromkeys(settings.sources) if is_live(source)]
        self.tallies: dict[str, Tally] = {}
        self.on_reject: Callable[[str, str, str], None] = lambda source, place, reason: None
        self._minute, self._rejects = 0.0, 0
        self._unshown = ThrottledWarning("rejected %s more")
        self._check_due = time.monotonic() + MINUTE
        names = [public_name(source) for source in self._live]
        if twice := [name for name in names if names.count(name) > 1]:
            raise UserError(f"{twice[0]} is named twice; tell the two apart with ?cluster=NAME")

    def open(self, positions: dict[str, Any], backfill: bool = False) -> list[Feed]:
        """With `backfill`, and no time to start at, each begins as early as there is time for."""
        feeds: list[Feed] = []
        if files := [source for source in self._settings.sources if not is_live(source)]:
            feeds.append(self._files(files, positions.get(Spool.name)))
        for source in self._live:
            name = "stdin" if source == STDIN else public_name(source)
            # A decoder each, since pollers use theirs on threads of their own.
            tally = self.tallies[name] = Tally(partial(self._reject, name), partial(log.info, "%s"))
            decoder = Decoder(self._settings.input, tally, self._in_bulk)
            since, position = self._since, positions.get(name)
            if backfill and since is None:
                since = backfill_start(source, self._settings, tally)
            feeds.append(
                module_for(source).follow(source, self._settings, decoder, since, position)
            )
        return feeds

    def _files(self, files: list[str], position: float | None) -> Spool:
        tally = self.tallies[Spool.name] = Tally()
        spool = spooled(files, self._settings, tally, self._since)
        spool.rewind(position)
        report_problems(tally, spool.strays, spool.from_the_future)
        if position is not None and spool.first <= position:
            log.warning("passing over what is older than the saved state; use `replay` for that")
        return spool

    def _reject(self, source: str, place: str, reason: str) -> None:
        self.on_reject(source, place, reason)
        if (minute := time.monotonic() // MINUTE) != self._minute:
            self._minute, self._rejects = minute, 0
        self._rejects += 1
        if self._rejects <= REJECTS_A_MINUTE:
            log.warning("rejected %s: %s", place, reason, extra={"place": place, "reason": reason})
        else:
            self._unshown.add(1)

    def check(self) -> None:
        """A service outlasts bad input, but says so if that is all it gets."""
        self._unshown.add(0)
        if time.monotonic() >= self._check_due:
            self._check_due = time.monotonic() + 10 * MINUTE
            for name, tally in self.tallies.items():
                if not _is_usable(tally):
                    log.warning("%s: nothing usable yet: %s", name, what_was_seen(tally))

    def total(self) -> Tally:
        self._unshown.add(0, at_last=True)
        total = Tally()
        for tally in self.tallies.values():
            total.join(tally)
        return total

    def insist_on_input(self) -> None:
        if not _is_usable(total := self.total()):
            names = listing(list(self.tallies))
            raise UserError(f"{names}: nothing usable: {what_was_seen(total)}")


def _is_usable(tally: Tally) -> bool:
    return tally.samples + tally.job_events > tally.unknown.copy().total()
