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
from stallwatch.shards.subject_state import FORGOTTEN, StepListener, SubjectState
from stallwatch.shards.timers import Entry


class ShardState(Struct):
    subjects: dict[Subject, SubjectState] = {}
    shared: dict[tuple[str, str], SharedSignals] = {}
    clock: float = -inf


class SubjectRegistry:
    def __init__(self, saved: ShardState, settings: Settings, on_step: StepListener | None) -> None:
        self.entries: dict[Subject, Entry] = {}
        self._saved, self._settings, self._on_step = saved, settings, on_step
        self._job_queues: dict[str, list[Entry]] = {}  # by cluster
        self._sharers = Counter[tuple[str, str]]()  # how many subjects each cluster has
        for state in saved.subjects.values():
            self._register(state)

    def open(self, subject: Subject, now: float) -> Entry:
        """With a new history, even if it had one."""
        state = self._saved.subjects[subject] = SubjectState(
            subject, new_history(subject), heard=now
        )
        return self._register(state)

    def drop(self, entry: Entry, now: float) -> None:
        subject = entry.state.subject
        del self._saved.subjects[subject], self.entries[subject]
        if subject.system == System.JOBS:
            self._job_queues[subject.cluster].remove(entry)
            if not self._job_queues[subject.cluster]:
                del self._job_queues[subject.cluster]
        cluster = (subject.system, subject.cluster)
        self._sharers[cluster] -= 1
        if not self._sharers[cluster]:
            del self._sharers[cluster]
            if not entry.shared.registered_after(now - FORGOTTEN):
                del self._saved.shared[cluster]

    def shared(self, subject: Subject) -> SharedSignals:
        key = (subject.system, subject.cluster)
        return self._saved.shared.get(key) or self._saved.shared.setdefault(key, SharedSignals())

    def entry_of(self, event: JobEvent) -> Entry | None:
        """Workers often name no queue. The job is then in whichever one it was queued in."""
        subject = event.subject
        named = self.entries.get(subject)
        if subject.name != DEFAULT_QUEUE or event.event == "queued":
            return named
        queues = self._job_queues.get(subject.cluster, ())
        if named and len(queues) == 1:
            return named
        for entry in chain([named], queues):
            history = entry.state.history if entry else None
            if isinstance(history, QueueHistory) and history.jobs and history.jobs.knows(event.job):
                return entry
        return named

    def _register(self, state: SubjectState) -> Entry:
        subject, source = state.subject, source_of(state.subject, self._settings)
        if source is not None and isinstance(state.history, QueueHistory):
            state.history.dead_letter_of = source
        if entry := self.entries.get(subject):
            entry.state = state
            return entry
        policy = policy_for(subject, self._settings)
        entry = self.entries[subject] = Entry(policy, self.shared(subject), self._on_step, state)
        self._sharers[subject.system, subject.cluster] += 1
        if subject.system == System.JOBS:
            self._job_queues.setdefault(subject.cluster, []).append(entry)
        return entry
