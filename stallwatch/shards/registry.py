"""The subjects that a shard watches, as they come and go."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from math import inf

from msgspec import Struct, field

from stallwatch.schemas.records import DEFAULT_QUEUE, JobEvent, Subject, System, whole_of
from stallwatch.schemas.settings import Settings
from stallwatch.series.history import SLOWEST_INTERVAL
from stallwatch.series.queue.history import QueueHistory
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.shards.entry import Entry, Packer
from stallwatch.shards.histories import new_history
from stallwatch.shards.maintenance import Maintenance
from stallwatch.shards.policies import policy_for, source_of
from stallwatch.shards.refusals import Refusals
from stallwatch.shards.routing import INTERLOCKED, Routes, celery_queue_on
from stallwatch.shards.subject_state import FORGOTTEN, StepListener, SubjectState

RESOLVING = 2 * SLOWEST_INTERVAL  # for the reports by which an incident resolves
MOST_UNPACKED = 1000  # subjects in a shard. With fewer, packing costs time and saves little.


class ShardState(Struct):
    subjects: dict[Subject, SubjectState] = {}  # only as saved: the entries take them over
    shared: dict[tuple[str, str], SharedSignals] = {}
    routes: Routes = field(default_factory=Routes)
    refusals: Refusals | None = None
    clock: float = -inf
    maintenance: Maintenance = field(default_factory=Maintenance)


class SubjectRegistry:
    def __init__(self, saved: ShardState, settings: Settings, on_step: StepListener | None) -> None:
        self.entries: dict[Subject, Entry] = {}
        self.by_system = Counter[str]()
        self._saved, self._settings, self._on_step = saved, settings, on_step
        self._job_queues: dict[str, list[Entry]] = {}  # by cluster
        self._sharers = Counter[tuple[str, str]]()  # how many subjects each cluster has
        self._carriers: dict[Subject, set[Subject]] = {}  # the RabbitMQ queues of a Celery name
        self._unpaired: set[Subject] = set()  # the Celery names that have news of those
        self._packer: Packer | None = None
        for state in saved.subjects.values():
            self._register(state)
        saved.subjects = {}

    def open(self, subject: Subject, now: float) -> Entry:
        """With a new history, even if it had one."""
        state = SubjectState(subject, new_history(subject), heard=now)
        if subject.system == System.CELERY:
            tasks = self._saved.routes.tasks.items()
            state.broker_queue = next((q.name for q, celery in tasks if celery == subject), "")
        return self._register(state)

    def drop(self, entry: Entry, now: float) -> None:
        subject = entry.subject
        del self.entries[subject]
        self.by_system[subject.system] -= 1
        if subject.system == System.JOBS:
            self._job_queues[subject.cluster].remove(entry)
            if not self._job_queues[subject.cluster]:
                del self._job_queues[subject.cluster]
        if task_queue := celery_queue_on(subject):
            self._carriers[task_queue].discard(subject)
            if not self._carriers[task_queue]:
                del self._carriers[task_queue]
        cluster = _cluster_of(subject)
        self._sharers[cluster] -= 1
        if not self._sharers[cluster]:
            del self._sharers[cluster]
            if not entry.shared.registered_after(now - FORGOTTEN):
                del self._saved.shared[cluster]

    def pack(self, entries: Iterable[Entry], now: float) -> None:
        """Those that are silent or new. A new fleet can join cohorts only at its second step."""
        for entry in entries if len(self.entries) > MOST_UNPACKED else ():
            if entry.subject.system in INTERLOCKED or isinstance(state := entry.kept, bytes):
                continue
            is_silent = state.blind_since or now - state.heard > 2 * state.aligner.interval
            if not entry.packer or (is_silent and not state.history.has_own_steps):
                entry.packer = self._packer = self._packer or Packer(state)
                entry.pack()

    def holds(self, entry: Entry) -> bool:
        return self.entries.get(entry.subject) is entry

    def shared(self, subject: Subject) -> SharedSignals:
        key = _cluster_of(subject)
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

    def new_pairs(self, now: float) -> list[tuple[Entry, Entry]]:
        """Celery queues, each with the one RabbitMQ queue that has been found to carry it."""
        if not self._unpaired:
            return []
        waiting = self._saved.routes.waiting
        pairs, names, self._unpaired = [], sorted(self._unpaired), set()
        for name in names:
            celery, carriers = self.entries.get(name), self._carriers.get(name, ())
            same = [each for each in carriers if each.name == name.name] or list(carriers)
            was_waiting = waiting.pop(name, None)
            if celery is None or celery.state.broker_queue or len(same) != 1:
                continue
            carrier = self.entries[same[0]]
            recovering = now - carrier.state.unwell < carrier.policy.resolve_after + RESOLVING
            if carrier.state.findings or (was_waiting is not None and recovering):
                waiting[name] = not celery.state.findings if was_waiting is None else was_waiting
                self._unpaired.add(name)
            else:
                pairs.append((celery, carrier))
        return pairs

    def _register(self, state: SubjectState) -> Entry:
        subject, source = state.subject, source_of(state.subject, self._settings)
        if source is not None and isinstance(state.history, QueueHistory):
            state.history.dead_letter_of = source
        if entry := self.entries.get(subject):
            entry.kept, entry.shape, entry.unjudged = state, None, None
            return entry
        policy = policy_for(subject, self._settings, state.all_labels)
        around = self.shared(subject), self._on_step, self._settings, self._saved.maintenance
        entry = self.entries[subject] = Entry(policy, *around, subject=subject, kept=state)
        if task_queue := celery_queue_on(subject):
            self._carriers.setdefault(task_queue, set()).add(subject)
            self._unpaired.add(task_queue)
        elif subject.system == System.CELERY:
            self._unpaired.add(subject)
        self._sharers[_cluster_of(subject)] += 1
        self.by_system[subject.system] += 1
        if subject.system == System.JOBS:
            self._job_queues.setdefault(subject.cluster, []).append(entry)
        return entry


def _cluster_of(subject: Subject) -> tuple[str, str]:
    """The parts of a group still find their topics' offsets. Other parts share no workers."""
    return subject.system, (
        whole_of(subject) if subject.system == System.GROUP else subject
    ).cluster
