"""`stallwatch inspect`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, json

from stallwatch.destinations.text import subject_words
from stallwatch.detectors.evaluate import blind_spots
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.intake.spool import Spool
from stallwatch.replay.learning import habits_in
from stallwatch.replay.progress import Progress
from stallwatch.replay.totals import reading_words, span_words, stray_words
from stallwatch.schemas.phrases import count, listing, printable
from stallwatch.schemas.records import (
    ALL_QUEUES,
    Batch,
    Element,
    JobEvent,
    Registry,
    Row,
    Sample,
    Subject,
    System,
)
from stallwatch.schemas.settings import Settings
from stallwatch.schemas.vocabulary import Resource
from stallwatch.shards.policies import policy_for
from stallwatch.sources.finite import NothingUsableError, read_all

SHOWN = 20  # of each list; --json has all
MOST_LEARNED = 100


class Seen(Struct):
    signals: set[str] = set()
    samples: int = 0
    job_events: int = 0


class Census:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.subjects = defaultdict[Subject, Seen](Seen)
        self.first, self.last = math.inf, -math.inf
        self.progress, self.spool = Progress(), Spool(settings.time.tick)
        self.habits: dict[Subject, str] = {}
        self._records = 0

    def take(self, batches: Iterator[Batch], is_file: bool) -> int:
        before = self._records
        self.spool.add(self._counted(batches), is_file)
        return self._records - before

    def _counted(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._records += batch.size
            self.progress.show(f"Reading: {self._records:,} records")
            for record in batch.records:
                self._count(record)
            yield batch

    def _count(self, record: Element) -> None:
        self.first, self.last = min(self.first, record.ts), max(self.last, record.ts)
        if record.subject.system in (System.OTHER, System.MONITOR):
            return
        seen = self.subjects[record.subject]
        if isinstance(record, Row):
            seen.samples += len(record.names)
            seen.signals.update(name[0] for name in record.names)
        elif isinstance(record, Sample):
            seen.samples += 1
            seen.signals.add(record.series.signal)
        elif isinstance(record, JobEvent):
            seen.job_events += 1
        elif isinstance(record, Registry):
            seen.signals.add("registry")

    def cannot_find(self, subject: Subject) -> dict[str, str]:
        seen = self.subjects[subject]
        shared = self.subjects.get(Subject(subject.system, subject.cluster, ALL_QUEUES), Seen())
        signals = set(seen.signals)
        if policy_for(subject, self._settings).memory_limit:
            signals.add(Resource.MEMORY_LIMIT_BYTES)
        return blind_spots(subject, signals, seen.job_events > 0, shared.signals)


def inspect(settings: Settings, as_json: bool, since: float | None) -> None:
    tally, census, failure = Tally(), Census(settings), None
    try:
        read_all(settings.sources, settings, Decoder(settings.input, tally), since, census.take)
    except NothingUsableError as error:
        failure = error  # when nothing could be read, why not is just what was asked for
    finally:
        census.progress.clear()
    if census.spool.records:
        census.habits = habits_in(census.spool, settings)
    if strays := census.spool.strays:
        census.first, census.last = census.spool.first, census.spool.last
        tally.note(stray_words(strays))
    if as_json:
        print(json.format(json.encode(_document(tally, census))).decode())
    elif tally.rejected or not failure:
        print("\n".join(map(printable, _report(tally, census))))
    if failure:
        raise failure


def _document(tally: Tally, census: Census) -> dict[str, Any]:
    span = [datetime.fromtimestamp(t, UTC) for t in (census.first, census.last) if math.isfinite(t)]
    return {
        "samples": tally.samples,
        "job_events": tally.job_events,
        "rejected": tally.rejected,
        "formats": dict(tally.formats.most_common()),
        "first": span[0] if span else None,
        "last": span[-1] if span else None,
        "subjects": [
            {
                "system": subject.system,
                "cluster": subject.cluster,
                "name": subject.name,
                "samples": seen.samples,
                "job_events": seen.job_events,
                "signals": sorted(seen.signals),
                "learned": census.habits.get(subject),
                "cannot_find": census.cannot_find(subject),
            }
            for subject, seen in sorted(census.subjects.items())
        ],
        "not_understood": dict(tally.unknown.most_common()),
        "rejects": [reject._asdict() for reject in tally.rejects],
        "notes": tally.notes,
    }


def _report(tally: Tally, census: Census) -> Iterator[str]:
    yield f"Read     {reading_words(tally)}"
    yield f"Formats  {', '.join(name for name, _ in tally.formats.most_common()) or 'none'}"
    if census.first <= census.last:
        yield f"Span     {span_words(census.first, census.last)}"
    yield from (f"Note     {note}" for note in tally.notes)
    yield from _subjects(census)
    names = [f"{name} ({points:,})" for name, points in tally.unknown.most_common()]
    yield from _section("Names that are not understood, and so not watched", names, len(names))
    rejects = [f"{place}: {reason}" for place, reason in tally.rejects]
    yield from _section("Rejected", rejects, tally.rejected)


def _subjects(census: Census) -> Iterator[str]:
    """Subjects with the same data and the same gaps are told of together."""
    alike = defaultdict[tuple[str, str, tuple[tuple[str, str], ...]], list[Subject]](list)
    for subject, seen in sorted(census.subjects.items()):
        has = ", ".join(["job events"] * bool(seen.job_events) + sorted(seen.signals))
        alike[subject.system, has, tuple(census.cannot_find(subject).items())].append(subject)
    for (system, has, gaps), subjects in alike.items():
        yield ""
        if len(subjects) == 1:
            yield subject_words(subjects[0])
        else:
            several = len({subject.cluster for subject in subjects}) > 1
            names = [f"{s.cluster}/{s.name}" if several else s.name for s in subjects]
            yield f"{count(len(names), f'{system} subject')}: {listing(names, 8)}"
        yield f"  Has          {has or 'nothing'}"
        yield from _learned(census, subjects)
        causes = defaultdict[str, list[str]](list)
        for cause, remedy in gaps:
            causes[remedy].append(cause)
        for remedy, hidden in causes.items():
            yield f"  Cannot find  {', '.join(hidden)}"
            yield f"               needs {remedy}"


def _learned(census: Census, subjects: list[Subject]) -> Iterator[str]:
    alike = defaultdict[str, list[str]](list)
    for subject in filter(census.habits.__contains__, subjects):
        alike[census.habits[subject]].append(subject.name)
    for place, (sentence, names) in enumerate(alike.items()):
        if place == MOST_LEARNED:
            yield f"{'':15}and {len(alike) - place:,} more; --json lists them all"
            return
        whose = f"{listing(names)}: " if len(subjects) > 1 else ""
        yield f"  {'' if place else 'Learned':13}{whose}{sentence}"


def _section(title: str, lines: list[str], total: int) -> Iterator[str]:
    if lines:
        yield from ("", title, *(f"  {line}" for line in lines[:SHOWN]))
        if total > SHOWN:
            yield f"  and {total - SHOWN:,} more; --json lists further ones"
