"""The subjects that a shard watches, as they come and go."""

from collections import Counter
from itertools import chain
from math import inf

from msgspec import Struct

from stallwatch.schemas.records import DEFAULT_QUEUE, JobEvent, Subject, System
from stallwatch.schemas.settings import Settings
from stallwatch.signals.queue.commons import Commons
from stallwatch.signals.queue.history import QueueHistory
from stallwatch.stages.histories import new_history
from stallwatch.stages.policies import policy_for, source_of
from stallwatch.stages.timers import Post
from stallwatch.stages.watch import FORGOTTEN, Tap, Watch


class State(Struct):
    watches: dict[Subject, Watch] = {}
    commons: dict[tuple[str, str], Commons] = {}
    clock: float = -inf


class Roll:
    def __init__(self, state: State, settings: Settings, tap: Tap | None) -> None:
        self.posts: dict[Subject, Post] = {}
        self._state, self._settings, self._tap = state, settings, tap
        self._job_queues: dict[str, list[Post]] = {}  # by cluster
        self._sharers = Counter[tuple[str, str]]()  # how many subjects each of the commons has
        for watch in state.watches.values():
            self._enlist(watch)

    def open(self, subject: Subject, now: float) -> Post:
        """With a new history, even if it had one."""
        watch = self._state.watches[subject] = Watch(subject, new_history(subject), heard=now)
        return self._enlist(watch)

    def drop(self, post: Post, now: float) -> None:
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

    def commons(self, subject: Subject) -> Commons:
        key = (subject.system, subject.cluster)
        return self._state.commons.get(key) or self._state.commons.setdefault(key, Commons())

    def post_of(self, event: JobEvent) -> Post | None:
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

    def _enlist(self, watch: Watch) -> Post:
        subject, source = watch.subject, source_of(watch.subject, self._settings)
        if source is not None and isinstance(watch.history, QueueHistory):
            watch.history.dead_letter_of = source
        if post := self.posts.get(subject):
            post.watch = watch
            return post
        policy = policy_for(subject, self._settings)
        post = self.posts[subject] = Post(policy, self.commons(subject), self._tap, watch)
        self._sharers[subject.system, subject.cluster] += 1
        if subject.system == System.JOBS:
            self._job_queues.setdefault(subject.cluster, []).append(post)
        return post
