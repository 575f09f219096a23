"""What the detectors said of one subject, with like steps joined."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from stallwatch.detectors.near_miss import NearMiss

NEAR = 0.25  # of a limit: a call that is worth a closer look
MOST_NEAR_MISSES = 100  # a queue may have one at every other step


class Judgement(Struct, frozen=True, gc=False):
    """What the detectors made of one step."""

    findings: tuple[tuple[str, str], ...] = ()  # each detector, with its text
    near_misses: tuple[NearMiss, ...] = ()  # the nearest first
    caveats: tuple[str, ...] = ()  # on data that was not believed

    @property
    def symptoms(self) -> list[str]:
        return [text for _, text in self.findings]


CALM = Judgement()
Kind = Literal["found", "held back", "noted"]


class Episode(Struct, gc=False):
    """Steps in a row in which one detector found its symptom, one rule held it back, or one
    caveat stood."""

    kind: Kind
    start: float
    end: float
    text: str  # of a symptom, at its start; of a near miss, at its nearest
    test: str
    share: float = 1  # of its limit, for a near miss


class Episodes:
    def __init__(self) -> None:
        self.found: list[Episode] = []
        self.held: list[Episode] = []
        self._ongoing: dict[tuple[str, str], Episode] = {}

    def add(self, at: float, judgement: Judgement) -> None:
        before, self._ongoing = self._ongoing, {}

        def extend(kind: Kind, test: str, rule: str, text: str) -> Episode:
            if (episode := before.get((test, rule))) is None:
                episode = Episode(kind, at, at, text, test)
                (self.found if kind == "found" else self.held).append(episode)
            episode.end, self._ongoing[test, rule] = at, episode
            return episode

        for detector, text in judgement.findings:
            extend("found", detector, "", text)
        for text in judgement.caveats:
            extend("noted", re.split(r"\d", text)[0], "", text)
        for miss in judgement.near_misses:
            if (share := round(miss.share, 3)) >= NEAR:
                episode = extend("held back", miss.test, miss.rule, "")
                if not episode.text or share > episode.share:
                    episode.text, episode.share = miss.text, share
        if len(self.held) > 2 * MOST_NEAR_MISSES:
            self.held.sort(key=lambda each: (each.end < at, -each.share))
            del self.held[MOST_NEAR_MISSES:]

    def telling(self, start: float, end: float) -> Iterator[Episode]:
        """Of that time: what each detector last found, and then each test's nearest miss."""
        found, held = (
            [each for each in episodes if each.start <= end and each.end >= start]
            for episodes in (self.found, self.held)
        )
        yield from sorted({each.test: each for each in found}.values(), key=lambda e: e.start)
        nearest = {each.test: each for each in sorted(held, key=_nearness)}
        yield from sorted(nearest.values(), key=_nearness, reverse=True)

    def greatest(self, most: int) -> list[Episode]:
        """The latest symptoms and the nearest misses, so many of each."""
        return [*self.found[::-1][:most], *sorted(self.held, key=_nearness, reverse=True)[:most]]


def _nearness(episode: Episode) -> float:
    return episode.share
