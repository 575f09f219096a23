"""A running service's memory of each subject's steps: all of the latest, and fewer of the old."""

from collections.abc import Iterator
from math import frexp

from msgspec import Struct

from stallwatch.schemas.packed import Packed
from stallwatch.schemas.policy import WEEK
from stallwatch.web.episodes import Episodes, Judgement
from stallwatch.web.summary import SubjectSummary

MOST_MOMENTS = 100_000  # over all subjects
MOST_OF_ONE = 800
DOUBLINGS = 12  # of a step's length, in a week

Series = dict[str, list[tuple[float, float | None]]]


def most_moments(subjects: int) -> int:
    """That each of so many keeps."""
    return max(2, min(MOST_OF_ONE, MOST_MOMENTS // subjects))


class Moment(Struct, gc=False):
    """One step, as the detectors judged it."""

    at: float
    known: Packed
    habits: str
    judgement: Judgement
    after_gap: bool = False

    @classmethod
    def of(cls, summary: SubjectSummary) -> "Moment":
        known = summary.latest
        if summary.parts.names:
            known = Packed.of(known.unpacked() | summary.parts.unpacked())
        return cls(summary.at, known, summary.habits, summary.judgement)

    @property
    def readings(self) -> dict[str, float]:
        return self.known.unpacked()

    @property
    def interest(self) -> tuple[bool, float]:
        misses = self.judgement.near_misses
        return bool(self.judgement.findings), misses[0].share if misses else 0


class Moments:
    """One thread adds, and any may read: the list only grows, or is replaced."""

    __slots__ = ("_kept",)

    def __init__(self) -> None:
        self._kept: list[Moment] = []

    def add(self, summary: SubjectSummary, subjects: int) -> None:
        moment, kept = Moment.of(summary), self._kept
        if kept:
            if moment.at <= (last := kept[-1]).at:
                return
            moment.after_gap = summary.resumed > last.at
            moment.habits = last.habits if moment.habits == last.habits else moment.habits
        kept.append(moment)
        if len(kept) > (most := most_moments(subjects)):
            self._kept = _thinned(kept, most)

    def as_of(self, at: float) -> Moment | None:
        return next((each for each in reversed(self._kept) if each.at <= at), None)

    def episodes(self) -> Episodes:
        episodes = Episodes()
        for each in self._kept.copy():
            episodes.add(each.at, each.judgement)
        return episodes

    def series(self) -> Series:
        """All have the same times. A gap in the data is a time with no values."""
        rows = list(_rows(self._kept.copy()))
        names = dict.fromkeys(name for _, readings in rows for name in readings)
        return {name: [(at, readings.get(name)) for at, readings in rows] for name in names}


def _rows(moments: list[Moment]) -> Iterator[tuple[float, dict[str, float]]]:
    for n, moment in enumerate(moments):
        if n and moment.after_gap:
            yield (moments[n - 1].at + moment.at) / 2, {}
        yield moment.at, moment.readings


def _thinned(moments: list[Moment], most: int) -> list[Moment]:
    """Keeps the most telling step in each cell of time. Cells double in width as the age does, and
    nest, so that thinning again loses no more than thinning once would."""
    now, cells, fineness = moments[-1].at, dict[tuple[int, float], Moment](), most / DOUBLINGS
    for moment in moments[:-1]:
        if moment.at > now - WEEK:
            power = frexp((now - moment.at) / fineness)[1]
            rival = cells.setdefault(cell := (power, moment.at // 2**power), moment)
            cells[cell] = max(moment, rival, key=lambda each: each.interest)
            cells[cell].after_gap = moment.after_gap or rival.after_gap
    return [*cells.values(), moments[-1]][-max(2, int(0.9 * most)) :]
