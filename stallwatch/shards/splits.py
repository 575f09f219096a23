"""Which part of a split subject each reporter's samples belong to."""

import re
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from math import log1p

from msgspec import Struct

from stallwatch.schemas.policy import DAY
from stallwatch.schemas.records import Sample, Subject, part_of
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.rivals import Reporter, Sides, are_apart
from stallwatch.shards.entry import Entry
from stallwatch.shards.subject_state import SubjectState

_FIRST_WORD = re.compile(r"[^\W\d_]*")  # of a pod's name; an address has none


class Split(Struct):
    by: str  # the label that tells the parts apart
    parts: list[Subject]
    members: dict[str, tuple[int, float]]  # by that label's value: its part, and when last heard
    levels: dict[int, float] = {}  # each part's latest depth or commit

    @classmethod
    def between(cls, sides: Sides, subject: Subject, now: float) -> "Split":
        parts = [part_of(subject, keys[0] or "the rest") for keys in sides.keys]
        members = {key: (part, now) for part, keys in enumerate(sides.keys) for key in keys}
        return cls(sides.by, parts, members)

    def hand_over(self, whole: SubjectState, entry: Entry, now: float) -> None:
        """A part starts from the recent past, so that a fault under way pages on time."""
        state, part = entry.state, self.parts.index(entry.subject)

        @cache
        def is_own(reporter: Reporter) -> bool:
            key = reporter.key(self.by)
            return part == (self.members[key][0] if key in self.members else self._most_alike(key))

        state.labels, state.broker_queue = whole.labels, whole.broker_queue
        state.aligner = whole.aligner.only(lambda name: is_own(Reporter(name[2], name[4])))
        state.relabel(entry)
        for piece in whole.rivals.slices(is_own) if whole.rivals else ():
            state.absorb(piece, now, entry)
        state.judge(now, entry)

    def route(self, samples: list[Sample], now: float) -> dict[Subject, list[Sample]] | None:
        """None if a new reporter could be of any part, so that they must be one again."""
        by_key: dict[str, list[Sample]] = {}
        for sample in samples:
            key = Reporter(sample.series.instance, sample.series.origin).key(self.by)
            by_key.setdefault(key, []).append(sample)
        routed: dict[Subject, list[Sample]] = {}
        for key in sorted(by_key, key=lambda key: (key not in self.members, key)):
            level = _level(by_key[key])
            part = self.members[key][0] if key in self.members else self._place(key, level, now)
            if part is None:
                return None
            self.members[key] = part, now
            if level is not None:
                self.levels[part] = level[1]
            routed.setdefault(self.parts[part], []).extend(by_key[key])
        return routed

    def _place(self, key: str, level: tuple[str, float] | None, now: float) -> int | None:
        """A new reporter, such as a pod after a deploy."""
        latest = max(heard for _, heard in self.members.values())
        self.members = {k: own for k, own in self.members.items() if own[1] > latest - DAY}
        word = _first_word(key)
        namesakes = {part for k, (part, _) in self.members.items() if _first_word(k) == word}
        if word and len(namesakes) == 1:
            return namesakes.pop()
        if level is None:
            return self._most_alike(key)
        signal, value = level
        known = sorted(self.levels.values())
        if len(known) > 1 and all(are_apart(low, high, signal) for low, high in pairwise(known)):
            return min(self.levels, key=lambda part: abs(log1p(self.levels[part]) - log1p(value)))
        return None if self.by == "instance" else self._most_alike(key)

    def _most_alike(self, key: str) -> int:
        alike = max(sorted(self.members), key=lambda k: SequenceMatcher(None, key, k).ratio())
        return self.members[alike][0]


def _first_word(key: str) -> str:
    found = _FIRST_WORD.match(key)
    return found[0] if found else ""


def _level(samples: list[Sample]) -> tuple[str, float] | None:
    for signal in (Queue.COMMITTED_OFFSET, Queue.WAITING):
        if values := [sample.value for sample in samples if sample.series.signal == signal]:
            return signal, max(values)
    return None
