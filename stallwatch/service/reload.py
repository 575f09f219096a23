"""SIGHUP as a request to read the settings again."""

import logging
import os
import signal
from collections.abc import Callable

from msgspec.structs import fields, replace

from stallwatch.io.signals import Stoppable
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.phrases import listing
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)


class HangupSignal:
    def __init__(self, work: Stoppable) -> None:
        self._work = work
        self._asked, self._had_terminal = False, os.isatty(2)
        signal.signal(signal.SIGHUP, self._hear)

    def _hear(self, *_: object) -> None:
        if self._had_terminal and not os.isatty(2):  # the signal's first meaning
            self._work.stopping = True
        self._asked = True

    def heard(self) -> bool:
        """True once after each signal."""
        if asked := self._asked:
            self._asked = False
        return asked


class Reloader:
    def __init__(self, load: Callable[[], Settings], work: Stoppable) -> None:
        self._load, self._hangups = load, HangupSignal(work)
        self.settings = load()

    def news(self) -> Settings | None:
        """The settings with their new policies, once after each signal."""
        if not self._hangups.heard():
            return None
        try:
            new = self._load()
        except UserError as error:
            log.error("%s; the old settings stay", error)
            return None
        self.settings = kept = replace(self.settings, defaults=new.defaults, subjects=new.subjects)
        log.info("Reloaded [defaults] and [[subjects]]")
        if rest := [f.name for f in fields(new) if getattr(new, f.name) != getattr(kept, f.name)]:
            log.warning("a change of %s in the settings takes a restart", listing(rest, len(rest)))
        return kept
