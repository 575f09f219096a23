"""The first stage: a share of the subjects, with their histories and detectors."""

from collections import Counter
from itertools import chain
from math import ceil, inf
from zlib import crc32

from msgspec import Struct

from stallwatch.detectors import unreachable
from stallwatch.schemas.findings import Report
from stallwatch.schemas.records import (
    ALL_QUEUES,
    DEFAULT_QUEUE,
    Freeze,
    JobEvent,
    Record,
    Registry,
    Sample,
    Subject,
    System,
)
from stallwatch.schemas.settings import Settings
from stallwatch.signals.queue.commons import OFFSETS, Commons
from stallwatch.signals.queue.history import QueueHistory
from stallwatch.stages import snapshot
from stallwatch.stages.guard import Guard
from stallwatch.stages.histories import new_history
from stallwatch.stages.ordering import separate
from stallwatch.stages.policies import policy_for, source_of
from stallwatch.stages.timers import Post, Timers
from stallwatch.stages.watch import FORGOTTEN, REPLACED, Tap, Watch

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


class State(Struct):
    watches: dict[Subject, Watch] = {}
    commons: dict[tuple[str, str], Commons] = {}
    clock: float = -inf


class Shard:
    def __init__(
        self, settings: Settings, saved: bytes | None = None, tap: Tap | None = None
    ) -> None:
        self.settings, self._tap = settings, tap
        self.state = snapshot.load(saved, State) if saved else State()
        self.late = self.refused = 0
        self.guard = Guard()
        self._posts: dict[Subject, Post] = {}
        self._timers = Timers()
        self._job_queues: dict[str, list[Post]] = {}  # by cluster
        self._sharers = Counter[tuple[str, str]]()  # how many subjects each of the commons has
        for watch in self.state.watches.values():
            # New settings may make it overdue, but nothing is decided in a tick that has closed.
            self._set_timer(self._enlist(watch), self.state.clock)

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
        touched: dict[Post, None] = {}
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
                    self._drop(post, now)
                elif watch.pacer or watch.heard != now:
                    self._set_timer(post, now)
                elif post.wake > now + 2 * post.policy.pause or post.wake > now + REPLACED:
                    # Quicker than to ask when it is due, and a timer that is early does no harm.
                    self._set_timer(post, now, now + min(2 * post.policy.pause, REPLACED))
            except Exception as error:
                self._start_anew(watch.subject, error, now, touched)
        return reports

    def _measure(
        self, plain: dict[Subject, list[Sample]], now: float, touched: dict[Post, None]
    ) -> None:
        posts = self._posts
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
        self, records: list[Record], now: float, touched: dict[Post, None]
    ) -> list[Report]:
        """Returns the reports of our own inputs, which have no history."""
        reports: dict[Subject, Report] = {}
        for record in records:
            try:
                if type(record) is JobEvent:
                    if post := self._post_of(record) or self._open(record.subject, now):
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
        self, subject: Subject, error: Exception, now: float, touched: dict[Post, None]
    ) -> None:
        """A history that was left half changed cannot be trusted. Its incident stays open."""
        self.guard.excuse(subject, error)
        if post := self._posts.get(subject) or self._open(subject, now):
            touched.pop(post, None)
            post.watch = self._new_watch(subject, now)
            post.watch.unwell = now
            self._pair(post.watch)
            self._set_timer(post, now)

    def _apply(self, record: Record, now: float) -> Post | None:
        subject = record.subject
        post = self._posts.get(subject)
        if isinstance(record, Freeze):
            if post and not record.frozen:
                post.watch.thaw(now)
            elif post and post.watch.frozen is None:
                post.watch.frozen = now
            return post
        if isinstance(record, Registry):
            self._commons(subject).register(record)
            return None
        assert isinstance(record, Sample)
        if subject.name == ALL_QUEUES and record.series.signal in OFFSETS:
            self._commons(subject).note_offset(record)
            return None
        if post := post or self._open(subject, now):
            self.late += not post.watch.take(record, now, post)
        return post

    def _post_of(self, event: JobEvent) -> Post | None:
        """Workers often name no queue. The job is then in whichever one it was queued in."""
        subject = event.subject
        named = self._posts.get(subject)
        if subject.name != DEFAULT_QUEUE or event.event == "queued":
            return named
        queues = self._job_queues.get(subject.cluster, ())
        if named and len(queues) == 1:
            return named
        for post in chain([named], queues):
            history = post.watch.history if post else None
            if isinstance(history, QueueHistory) and history.jobs and history.jobs.knows(event.job):
                return post
        return named

    def _open(self, subject: Subject, now: float) -> Post | None:
        """Past the limit new subjects are refused, so that the known ones stay watched."""
        if len(self._posts) < MOST_SUBJECTS // SHARDS:
            return self._enlist(self._new_watch(subject, now))
        self.refused += 1
        return None

    def _new_watch(self, subject: Subject, now: float) -> Watch:
        watch = self.state.watches[subject] = Watch(subject, new_history(subject), heard=now)
        return watch

    def _commons(self, subject: Subject) -> Commons:
        key = (subject.system, subject.cluster)
        return self.state.commons.get(key) or self.state.commons.setdefault(key, Commons())

    def _enlist(self, watch: Watch) -> Post:
        subject = watch.subject
        policy = policy_for(subject, self.settings)
        post = self._posts[subject] = Post(policy, self._commons(subject), self._tap, watch)
        self._sharers[subject.system, subject.cluster] += 1
        self._pair(watch)
        if subject.system == System.JOBS:
            self._job_queues.setdefault(subject.cluster, []).append(post)
        return post

    def _pair(self, watch: Watch) -> None:
        source = source_of(watch.subject, self.settings)
        if source is not None and isinstance(watch.history, QueueHistory):
            watch.history.dead_letter_of = source

    def _drop(self, post: Post, now: float) -> None:
        subject = post.watch.subject
        del self.state.watches[subject], self._posts[subject]
        self._timers.cancel(post)
        if subject.system == System.JOBS:
            self._job_queues[subject.cluster].remove(post)
            if not self._job_queues[subject.cluster]:
                del self._job_queues[subject.cluster]
        cluster = (subject.system, subject.cluster)
        self._sharers[cluster] -= 1
        if not self._sharers[cluster]:
            del self._sharers[cluster]
            if not post.commons.registered_after(now - FORGOTTEN):
                del self.state.commons[cluster]

    def _set_timer(self, post: Post, after: float, due: float | None = None) -> None:
        tick = self.settings.time.tick
        due = post.watch.due(post.policy) if due is None else due
        if due < after + tick:
            due = after + tick
        self._timers.set(post, ceil(due / tick - ROUNDING) * tick)


def _is_one_of_many(post: Post) -> bool:
    return post.watch.subject.name != ALL_QUEUES
