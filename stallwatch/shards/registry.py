"""The subjects that a shard watches, as they come and go."""

from collections import Counter
from itertools import chain
from math import inf

from msgspec import Struct

from stallwatch.schemas.records import DEFAULT_QUEUE, JobEvent, Subject, System
from stallwatch.schemas.settings import Settings
from stallwatch.series.queue.history import QueueHistory
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.shards.histories import new_history
from stallwatch.shards.policies import policy_for, source_of
from stallwatch.shards.subject_state import FORGOTTEN, SubjectState, Tap
from stallwatch.shards.timers import Entry


class State(Struct):
    watches: dict[Subject, SubjectState] = {}
    commons: dict[tuple[str, str], SharedSignals] = {}
    clock: float = -inf


class SubjectRegistry:
    def __init__(self, state: State, settings: Settings, tap: Tap | None) -> None:
        self.posts: dict[Subject, Entry] = {}
        self._state, self._settings, self._tap = state, settings, tap
        self._job_queues: dict[str, list[Entry]] = {}  # by cluster
        self._sharers = Counter[tuple[str, str]]()  # how many subjects each of the commons has
        for watch in state.watches.values():
            self._enlist(watch)

    def open(self, subject: Subject, now: float) -> Entry:
        """With a new history, even if it had one."""
        watch = self._state.watches[subject] = SubjectState(
            subject, new_history(subject), heard=now
        )
        return self._enlist(watch)

    def drop(self, post: Entry, now: float) -> None:
        subject = post.watch.subject
        del self._state.watches[subject], self.posts[subject]
        if subject.system == System.JOBS:
            self._job_queues[subject.cluster].remove(post)
            if not self._job_queues[subject.cluster]:
                del self._job_queues[subject.cluster]
        cluster = (subject.system, subject.cluster)
        self._sharers[cluster] -= 1
        if not self._sharers[cluster]:
            del self._sharers[cluster]
            if not post.commons.registered_after(now - FORGOTTEN):
                del self._state.commons[cluster]

    def commons(self, subject: Subject) -> SharedSignals:
        key = (subject.system, subject.cluster)
        return self._state.commons.get(key) or self._state.commons.setdefault(key, SharedSignals())

    def post_of(self, event: JobEvent) -> Entry | None:
        """Workers often name no queue. The job is then in whichever one it was queued in."""
        subject = event.subject
        named = self.posts.get(subject)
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

    def _enlist(self, watch: SubjectState) -> Entry:
        subject, source = watch.subject, source_of(watch.subject, self._settings)
        if source is not None and isinstance(watch.history, QueueHistory):
            watch.history.dead_letter_of = source
        if post := self.posts.get(subject):
            post.watch = watch
            return post
        policy = policy_for(subject, self._settings)
        post = self.posts[subject] = Entry(policy, self.commons(subject), self._tap, watch)
        self._sharers[subject.system, subject.cluster] += 1
        if subject.system == System.JOBS:
            self._job_queues.setdefault(subject.cluster, []).append(post)
        return post
