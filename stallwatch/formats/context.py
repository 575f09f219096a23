"""What the format modules share while they read: settings, caches and the tally."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

from stallwatch.formats.jobs.memory import JobMemory
from stallwatch.formats.limits import (
    MALFORMED,
    MAX_BAD_AT_START,
    MAX_CACHED,
    MAX_VALUE,
    text,
    why,
)
from stallwatch.formats.mapping.labels import Labels
from stallwatch.formats.mapping.mapper import Mapper, Named
from stallwatch.formats.mapping.watchlist import watched, watched_if_listed
from stallwatch.formats.room import Room
from stallwatch.formats.tally import Tally
from stallwatch.formats.times import Times, zone_named
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input
from stallwatch.schemas.records import (
    DEFAULT_CLUSTER,
    DEFAULT_QUEUE,
    Batch,
    Form,
    JobEvent,
    Record,
    Sample,
    Subject,
    System,
    records_of,
)
from stallwatch.schemas.vocabulary import Queue

Json = dict[str, Any]
Item = TypeVar("Item")


class NameCache(dict[Hashable, Named]):
    def __init__(self) -> None:
        self._room = Room()

    def make_room(self) -> None:
        if len(self) >= self._room.size:
            series = [named.series for named in self.values()]
            subjects = len({each.subject for each in series})
            if not self._room.grows_for(list(map(hash, series)), subjects):
                self.clear()


class Context:
    def __init__(self, settings: Input, tally: Tally) -> None:
        self.settings = settings
        self.tally = tally
        self.default_queue = settings.subject or DEFAULT_QUEUE
        self.mapper = Mapper(settings)
        self.times = Times(zone_named(settings.timezone))
        self.named = NameCache()
        self.subjects: dict[Hashable, Subject] = {}
        self.jobs = JobMemory()
        self.open_jobs: dict[Hashable, JobEvent] = {}  # where later events leave things out
        self.begin("", 0.0)

    def begin(self, source: str, now: float, instance: str = "", stem: str = "") -> None:
        """Start on a message or, with a stem, on a file."""
        self.source = source
        self.now = now  # for points that state no time
        self.instance = instance  # for a scrape, which does not say who was scraped
        self.stem = stem  # a file's name without its endings
        self.line = 0
        self.inflated = 0  # bytes that the message has been decompressed to
        self.is_recording = False
        self.is_query = False  # then the stem is PromQL, and a metric in it says nothing
        self.is_log = False  # then the application's own lines are no error
        self.out: list[Record] = []
        self.arrived: float | None = None
        self._batches: list[Batch] = []
        self._rejected, self._read_before = 0, self._read_so_far()

    @property
    def place(self) -> str:
        if not self.line:
            return self.source
        return f"{self.source}:{self.line}" if self.stem else f"{self.source}, line {self.line}"

    def reject(self, reason: str) -> None:
        self.tally.reject(self.place, reason)
        self._rejected += 1
        if self._rejected == MAX_BAD_AT_START and self._read_so_far() == self._read_before:
            raise UserError(f"none of its first {MAX_BAD_AT_START:,} records can be read: {reason}")

    def _read_so_far(self) -> int:
        return self.tally.samples + self.tally.job_events

    def note(self, remark: str) -> None:
        """A message's place is left out, or each message would be worth a note."""
        self.tally.note(f"{self.source}: {remark}" if self.stem else remark)

    def each(self, items: Iterable[Item], read: Callable[[Item], object]) -> None:
        """Read the parts of a document, so that a bad one costs only itself."""
        for item in items:
            try:
                read(item)
            except MALFORMED as error:
                self.reject(why(error))

    def time(self, stamp: object) -> float:
        if stamp is not None:
            return self.times[stamp]
        if self.stem:
            self.tally.note("points with no time are dated by their file's last change", aside=True)
        return self.now

    def subject(self, system: object, cluster: object, name: object) -> Subject:
        key = (system, cluster, name)
        if (subject := self.subjects.get(key)) is None:
            if len(self.subjects) >= MAX_CACHED:
                self.subjects.clear()
            home = text(cluster, "cluster") or self.settings.cluster or DEFAULT_CLUSTER
            subject = Subject(str(text(system, "system")), home, text(name, "the queue's name"))
            self.subjects[key] = subject
        return subject

    def point(
        self,
        name: str,
        labels: Mapping[str, object],
        ts: float,
        value: float,
        form: Form | None = None,
    ) -> None:
        """Read a collector's point."""
        self.add(self.lookup(name, labels, form), ts, value)

    def lookup(self, name: str, labels: Mapping[str, object], form: Form | None = None) -> Named:
        key = (name, form, *labels, *labels.values())
        return self.named.get(key) or self.remember(
            key, self.mapper.from_collector(text(name, "the name"), Labels(labels), form=form)
        )

    def remember(self, key: Hashable, named: Named) -> Named:
        self.named.make_room()
        if named.unknown and self.settings.watch:
            named = watched_if_listed(self.settings.watch, named)
        self.named[key] = named
        return named

    def forget(self, named: Named) -> None:
        """For one that was just remembered, and is now kept in a better place."""
        if next(reversed(self.named.values()), None) is named:
            self.named.popitem()

    def watch_if_wanted(self, named: Named, alone: bool = False) -> Named:
        """A series in a table or a query's result is wanted, unless it came by a shared topic."""
        return watched(named, alone) if self.stem else watched_if_listed(self.settings.watch, named)

    def add(self, named: Named, ts: float, value: float) -> None:
        self.tally.samples += 1
        if named.unknown:
            self.tally.not_understood(named.series.signal)
            if -MAX_VALUE < value < MAX_VALUE:
                self.out.append(Sample(ts, named.series, value))
        elif 0 <= value < MAX_VALUE:
            if not named.outranked and (value or not named.skip_zero):
                self.out.append(Sample(ts, named.series, value * named.scale))
        elif -MAX_VALUE < value < 0 and named.series.subject.system == System.METRIC:
            self.out.append(Sample(ts, named.series, value))
        elif -MAX_VALUE < value < -1 and _is_lag(named):
            # The two offsets are read at different moments. Only -1 means "no commit".
            self.out.append(Sample(ts, named.series, 0.0))

    def emit(self, events: list[JobEvent]) -> None:
        self.out += events
        self.tally.job_events += len(events)

    def hold(self, key: Hashable, event: JobEvent) -> None:
        """Remember an open job's latest event."""
        if len(self.open_jobs) >= MAX_CACHED:
            self.open_jobs.clear()
        self.open_jobs[key] = event

    def arrive(self, arrived: float | None) -> None:
        """What is read from here on arrived at this time, or at its own."""
        if self.out:
            self._batches.append(Batch(self.out, self.arrived))
            self.out = []
        self.arrived = arrived

    def take_batches(self) -> list[Batch]:
        self.arrive(self.arrived)
        batches, self._batches = self._batches, []
        return batches

    def take(self) -> list[Record]:
        if self._batches:
            return records_of(record for batch in self.take_batches() for record in batch.records)
        records, self.out = self.out, []
        return records


def _is_lag(named: Named) -> bool:
    return named.series.subject.system == System.GROUP and named.series.signal == Queue.WAITING
