"""Keeps one replay, so that a trial need repeat only the work of the subjects that it changes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from heapq import merge
from itertools import groupby
from math import inf
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.flows.local import LocalFlow
from stallwatch.flows.steps import regrouped, restored_correlator, restored_shard
from stallwatch.intake.spill_file import MOST_IN_MEMORY, SpillFile
from stallwatch.intake.spool import RECORDS_A_READ
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch, Ticks
from stallwatch.schemas.policy import DAY, HOUR
from stallwatch.schemas.records import (
    ACTIONS,
    ALL_QUEUES,
    DEFAULT_QUEUE,
    Element,
    Subject,
    System,
    records_in,
    whole_of,
)
from stallwatch.schemas.settings import Settings
from stallwatch.series.queue.observed import CHECK_IN
from stallwatch.shards.routing import INTERLOCKED, celery_queue_on
from stallwatch.shards.shard import Shard, shard_for
from stallwatch.tuning.cures import Life

Reports = dict[Subject, list[tuple[float, Report]]]  # each with its tick
# Their queues share workers, and are diagnosed by each other's numbers.
SHARING = (System.SIDEKIQ, System.CELERY, System.RQ, System.JOBS)


class Trial(Struct):
    reports: Reports  # of the subjects that were run again
    messages: list[Incident]  # of their cluster


class Trials:
    """Trials skip the other subjects' uneventful reports. `replay` skips nothing."""

    def __init__(self, settings: Settings) -> None:
        self.count = 0
        self._flow = LocalFlow(settings, self._keep_reports)
        self.messages = self._flow.messages  # under the settings as they are
        self._start = Checkpoint("", settings, -inf)  # a recorded run brings its own
        self._clock = -inf
        self._everything = SpillFile()
        self._records: dict[Subject, SpillFile] = {}
        self._needs: dict[Subject, set[Subject]] = {}
        self._reports: Reports = defaultdict(list)
        self._eventful: dict[Subject, float] = {}
        self.lives: dict[Subject, Life] = {}

    def take(self, batch: MicroBatch[Element]) -> None:
        if batch.restore:
            self._start = replace(regrouped(batch.restore), forgiving=False)
        self._everything.put(batch.ticks)
        for tick, records in batch.ticks:
            for subject in {record.subject for record in records}:
                self.lives.setdefault(subject, Life(tick, tick)).extend(tick)
        self._clock = batch.clock
        self._flow.take(batch)

    def _keep_reports(self, batch: MicroBatch[Report]) -> None:
        for tick, reports in batch.ticks:
            for report in reports:
                subject, kept = report.subject, self._reports[report.subject]
                shared = subject.system in SHARING
                group = replace(subject, name=ALL_QUEUES) if shared else subject
                if report.findings or report.troubled_since is not None or not report.well:
                    self._eventful[group] = tick
                due = kept[-1][0] + (CHECK_IN if shared else DAY) if kept else -inf
                if (
                    report.action
                    or tick >= due
                    or tick <= self._eventful.get(group, -inf) + 3 * HOUR
                ):
                    kept.append((tick, report))

    def prepare(self, suspects: Iterable[Subject], subjects: Collection[Subject]) -> None:
        """Sets aside the records that trials of the suspects will need."""
        self._needs = {suspect: _needs(suspect, subjects) | {ACTIONS} for suspect in suspects}
        needed = set[Subject]().union(*self._needs.values())
        self._records = {subject: SpillFile(MOST_IN_MEMORY // len(needed)) for subject in needed}
        for tick, records in self._everything.read() if needed else ():
            for record in records:
                if own := self._records.get(record.subject):
                    own.put([(tick, [record])])

    def attempt(self, changed: Collection[Subject], settings: Settings) -> Trial:
        """`changed` are suspects of one cluster."""
        self.count += 1
        start = replace(self._start, settings=replace(settings, time=self._start.settings.time))
        one = next(iter(changed))
        needed = sorted(set[Subject]().union(*(self._needs[subject] for subject in changed)))
        reports: Reports = {subject: [] for subject in changed}
        shards: dict[int, Shard] = {}
        homes = {shard_for(subject) for subject in changed}
        for tick, records in _joined(self._records[subject].read() for subject in needed):
            by_shard = defaultdict[int, list[Element]](list)
            for record in records:
                for number in homes if record.subject == ACTIONS else [shard_for(record.subject)]:
                    by_shard[number].append(record)
            for number, part in by_shard.items():
                if number not in shards:
                    shards[number] = restored_shard(start, number)
                _collect(shards[number].advance([(tick, part)], tick), reports)
        for shard in shards.values():
            _collect(shard.advance([], self._clock), reports)
        ticks = defaultdict[float, list[Report]](list)
        for subject, own in (self._reports | reports).items():
            for tick, report in own if subject.cluster == one.cluster or subject == ACTIONS else ():
                ticks[tick].append(report)
        told = restored_correlator(start).advance(sorted(ticks.items()), self._clock)
        return Trial(reports, [m for _, ms in told for m in ms if m.subject.cluster == one.cluster])

    def last_report(self, subject: Subject, trial: Trial | None = None) -> Report | None:
        kept = (trial.reports if trial and subject in trial.reports else self._reports).get(subject)
        return kept[-1][1] if kept else None

    def adopt(self, trial: Trial) -> None:
        self._reports |= trial.reports

    def replay(self, clusters: Collection[str], settings: Settings) -> list[Incident]:
        """All the messages, under settings that differ only for these clusters."""
        flow, size = LocalFlow(settings), 0
        flow.take(MicroBatch([], -inf, restore=self._start))
        clusters = {whole_of(Subject("", cluster, "")).cluster for cluster in clusters}
        ticks: Ticks[Element] = []
        for tick, records in self._everything.read():
            if own := [r for r in records if r.subject.cluster in clusters or r.subject == ACTIONS]:
                ticks.append((tick, own))
                size += records_in(own)
            if size >= RECORDS_A_READ:
                flow.take(MicroBatch(ticks, tick))
                ticks, size = [], 0
        flow.take(MicroBatch(ticks, self._clock))
        kept = (m for m in self.messages if whole_of(m.subject).cluster not in clusters)
        fresh = (m for m in flow.messages if whole_of(m.subject).cluster in clusters)
        return list(merge(kept, fresh, key=lambda message: message.at))


def _needs(suspect: Subject, subjects: Collection[Subject]) -> set[Subject]:
    """The subjects whose records bear on the suspect's reports."""
    suspect = whole_of(suspect)
    if suspect.system == System.CELERY:
        on_broker = {each for each in subjects if celery_queue_on(each) == suspect}
        return {suspect, replace(suspect, name=ALL_QUEUES), *on_broker}
    if suspect.system not in INTERLOCKED:
        return {suspect}
    siblings = {s for s in subjects if (s.system, s.cluster) == (suspect.system, suspect.cluster)}
    if suspect.system == System.JOBS and any(s.name == DEFAULT_QUEUE for s in siblings):
        return siblings  # an event that names no queue belongs to whichever queue holds the job
    return {suspect} | {s for s in siblings if s.name == ALL_QUEUES}


def _joined(
    streams: Iterable[Iterator[tuple[float, list[Element]]]],
) -> Iterator[tuple[float, list[Element]]]:
    for tick, parts in groupby(merge(*streams, key=itemgetter(0)), key=itemgetter(0)):
        yield tick, [record for _, part in parts for record in part]


def _collect(ticks: Ticks[Report], wanted: Reports) -> None:
    for tick, reports in ticks:
        for report in reports:
            if report.subject in wanted:
                wanted[report.subject].append((tick, report))
