"""The first stage: a share of the subjects, with their histories and detectors."""

from math import ceil
from zlib import crc32

from stallwatch.detectors import unreachable
from stallwatch.schemas.findings import Report
from stallwatch.schemas.records import (
    ALL_QUEUES,
    Freeze,
    JobEvent,
    Record,
    Registry,
    Sample,
    Subject,
    System,
)
from stallwatch.schemas.settings import Settings
from stallwatch.series.queue.shared import OFFSETS
from stallwatch.shards import snapshot
from stallwatch.shards.guard import Guard
from stallwatch.shards.ordering import separate
from stallwatch.shards.registry import State, SubjectRegistry
from stallwatch.shards.subject_state import REPLACED, Tap
from stallwatch.shards.timers import Entry, Timers

SHARDS = 16
NO_SHARD = SHARDS  # for the subjects that nothing watches
INTERLOCKED = (System.SIDEKIQ, System.CELERY, System.GROUP, System.JOBS)
"""A cluster's queues of these systems share threads, offsets or a registry, and so a shard."""
MOST_SUBJECTS = 250_000
ROUNDING = 1e-6  # times this close are one tick, whose length need not be exact in binary


def shard_for(subject: Subject) -> int:
    if subject.system == System.OTHER:
        return NO_SHARD
    name = "" if subject.system in INTERLOCKED else subject.name
    return crc32(f"{subject.system}\0{subject.cluster}\0{name}".encode()) % SHARDS


class Shard:
    def __init__(
        self, settings: Settings, saved: bytes | None = None, tap: Tap | None = None
    ) -> None:
        self.settings = settings
        self.state = snapshot.load(saved, State) if saved else State()
        self.late = self.refused = 0
        self.guard = Guard()
        self._roll, self._timers = SubjectRegistry(self.state, settings, tap), Timers()
        for post in self._roll.posts.values():
            # New settings may make it overdue, but nothing is decided in a tick that has closed.
            self._set_timer(post, self.state.clock)

    def snapshot(self) -> bytes:
        return snapshot.save(self.state)

    def advance(
        self, ticks: list[tuple[float, list[Record]]], clock: float
    ) -> list[tuple[float, list[Report]]]:
        reports = []
        for end, records in ticks:
            while (wake := self._timers.earliest()) < end - ROUNDING:
                reports.append((wake, self._tick(wake, [])))
            reports.append((end, self._tick(end, records)))
        while self._timers and (wake := self._timers.earliest()) <= clock:
            reports.append((wake, self._tick(wake, [])))
        self.state.clock = clock
        return [tick for tick in reports if tick[1]]

    def _tick(self, now: float, records: list[Record]) -> list[Report]:
        touched: dict[Entry, None] = {}
        plain, ordered = separate(records)
        if plain:
            self._measure(plain, now, touched)
        reports = self._apply_in_order(ordered, now, touched) if ordered else []
        for post in self._timers.fire(now + ROUNDING):
            try:
                if post in touched or post.watch.due(post.policy) <= now + ROUNDING:
                    touched[post] = None
                else:
                    self._set_timer(post, now)
            except Exception as error:
                self._start_anew(post.watch.subject, error, now, touched)
        # What all queues share comes first, so that each queue sees it as of this tick.
        for post in sorted(touched, key=_is_one_of_many) if len(touched) > 1 else [*touched]:
            watch = post.watch
            try:
                if report := watch.look(now, post):
                    reports.append(report)
                if report and report.gone and not watch.outlives_incident(now):
                    self._roll.drop(post, now)
                    self._timers.cancel(post)
                elif watch.pacer or watch.heard != now:
                    self._set_timer(post, now)
                elif post.wake > now + 2 * post.policy.pause or post.wake > now + REPLACED:
                    # Quicker than to ask when it is due, and a timer that is early does no harm.
                    self._set_timer(post, now, now + min(2 * post.policy.pause, REPLACED))
            except Exception as error:
                self._start_anew(watch.subject, error, now, touched)
        return reports

    def _measure(
        self, plain: dict[Subject, list[Sample]], now: float, touched: dict[Entry, None]
    ) -> None:
        posts = self._roll.posts
        # If there may not be room for all, which are refused must not depend on their order.
        crowded = len(posts) + len(plain) > MOST_SUBJECTS // SHARDS
        for subject, samples in sorted(plain.items()) if crowded else plain.items():
            if post := posts.get(subject) or self._open(subject, now):
                touched[post] = None
                try:
                    self.late += post.watch.measure(samples, now)
                except Exception as error:
                    self._start_anew(subject, error, now, touched)

    def _apply_in_order(
        self, records: list[Record], now: float, touched: dict[Entry, None]
    ) -> list[Report]:
        """Returns the reports of our own inputs, which have no history."""
        reports: dict[Subject, Report] = {}
        for record in records:
            try:
                if type(record) is JobEvent:
                    if post := self._roll.post_of(record) or self._open(record.subject, now):
                        touched[post] = None
                        if not post.watch.take(record, now, post):
                            self.late += 1
                elif record.subject.system == System.MONITOR:
                    if isinstance(record, Sample):
                        reports[record.subject] = unreachable.report(record)
                elif post := self._apply(record, now):
                    touched[post] = None
            except Exception as error:
                self._start_anew(record.subject, error, now, touched)
        return list(reports.values())

    def _start_anew(
        self, subject: Subject, error: Exception, now: float, touched: dict[Entry, None]
    ) -> None:
        """A history that was left half changed cannot be trusted. Its incident stays open."""
        self.guard.excuse(subject, error)
        if post := self._open(subject, now):
            touched.pop(post, None)
            post.watch.unwell = now
            self._set_timer(post, now)

    def _apply(self, record: Record, now: float) -> Entry | None:
        subject = record.subject
        post = self._roll.posts.get(subject)
        if isinstance(record, Freeze):
            if post and not record.frozen:
                post.watch.thaw(now)
            elif post and post.watch.frozen is None:
                post.watch.frozen = now
            return post
        if isinstance(record, Registry):
            self._roll.commons(subject).register(record)
            return None
        assert isinstance(record, Sample)
        if subject.name == ALL_QUEUES and record.series.signal in OFFSETS:
            self._roll.commons(subject).note_offset(record)
            return None
        if post := post or self._open(subject, now):
            self.late += not post.watch.take(record, now, post)
        return post

    def _open(self, subject: Subject, now: float) -> Entry | None:
        """Past the limit new subjects are refused, so that the known ones stay watched."""
        if len(self._roll.posts) < MOST_SUBJECTS // SHARDS or subject in self._roll.posts:
            return self._roll.open(subject, now)
        self.refused += 1
        return None

    def _set_timer(self, post: Entry, after: float, due: float | None = None) -> None:
        tick = self.settings.time.tick
        due = post.watch.due(post.policy) if due is None else due
        if due < after + tick:
            due = after + tick
        self._timers.set(post, ceil(due / tick - ROUNDING) * tick)


def _is_one_of_many(post: Entry) -> bool:
    return post.watch.subject.name != ALL_QUEUES
