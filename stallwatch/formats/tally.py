"""An account of what was read, what was not understood and what was refused."""

from collections import Counter
from collections.abc import Callable
from copy import copy
from typing import NamedTuple

KEPT_REJECTS = 100
KEPT_NOTES = 100
KEPT_NAMES = 5000
FURTHER_NAMES = "(further names)"


class Reject(NamedTuple):
    place: str
    reason: str


class Tally:
    def __init__(
        self,
        on_reject: Callable[[str, str], object] | None = None,
        on_note: Callable[[str], object] | None = None,
    ) -> None:
        self.samples = 0  # numeric points, understood or not
        self.job_events = 0
        self.rejected = 0
        self.formats: Counter[str] = Counter()  # lines, messages or documents of each
        self.unknown: Counter[str] = Counter()  # points of each name that no row explains
        self.rejects: list[Reject] = []  # the first few
        self.notes: list[str] = []  # what a person should know about how the input was read
        self._asides = 0
        self._on_reject = on_reject
        self._on_note = on_note

    def reject(self, place: str, reason: str) -> None:
        self.rejected += 1
        if len(self.rejects) < KEPT_REJECTS:
            self.rejects.append(Reject(place, reason))
        if self._on_reject:
            self._on_reject(place, reason)

    def note(self, text: str, *, aside: bool = False) -> None:
        """An aside states an assumption, and comes after the notes that say what is missing."""
        if text not in self.notes and len(self.notes) < KEPT_NOTES:
            self.notes.insert(len(self.notes) - (0 if aside else self._asides), text)
            self._asides += aside
            if self._on_note:
                self._on_note(text)

    def take(self) -> "Tally":
        """All that it holds. It starts afresh."""
        taken = copy(self)
        vars(self).update(vars(Tally(self._on_reject, self._on_note)))
        return taken

    def join(self, later: "Tally", lines_before: int = 0) -> None:
        """`lines_before` is for an account of part of a file, which numbered its lines from 1."""
        self.samples += later.samples
        self.job_events += later.job_events
        self.rejected += later.rejected
        self.formats += later.formats.copy()  # another thread may be adding to it
        for name, points in later.unknown.copy().items():
            self.not_understood(name, points)
        for place, reason in later.rejects[: KEPT_REJECTS - len(self.rejects)]:
            file, _, line = place.rpartition(":")
            moved = f"{file}:{int(line) + lines_before}" if lines_before else place
            self.rejects.append(Reject(moved, reason))
        for number, text in enumerate(notes := later.notes.copy()):
            self.note(text, aside=number >= len(notes) - later._asides)

    def not_understood(self, name: str, points: int = 1) -> None:
        has_room = name in self.unknown or len(self.unknown) < KEPT_NAMES
        self.unknown[name if has_room else FURTHER_NAMES] += points
