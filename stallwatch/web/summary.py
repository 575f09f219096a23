"""What the pages know of one subject, as of its latest step."""

from collections.abc import Iterator
from functools import lru_cache
from math import inf

from msgspec import Struct

from stallwatch.detectors.evaluate import blind_spots, near_misses
from stallwatch.schemas.packed import NOTHING, Packed
from stallwatch.schemas.policy import Policy, Rule
from stallwatch.schemas.records import ALL_QUEUES, Subject
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue import habits
from stallwatch.series.queue.names import source_names
from stallwatch.series.queue.past import QueuePast
from stallwatch.shards.rules import key_of
from stallwatch.shards.subject_state import SubjectState, recovery_time
from stallwatch.web.catalogue import charts
from stallwatch.web.episodes import CALM, Judgement
from stallwatch.web.readings import Readings, readings

LATE = 2.5  # intervals between two steps, beyond which a sample is missing and not merely late


@lru_cache(maxsize=1024)
def _shared(signals: frozenset[str]) -> frozenset[str]:
    """A fleet's subjects mostly report the same, and a set is large."""
    return signals


class SubjectSummary(Struct):
    subject: Subject
    policy: Policy
    first: float
    at: float = -inf
    updated: float = 0  # the time on the wall, if that matters
    latest: Packed = NOTHING  # a report keeps its readings elsewhere
    judgement: Judgement = CALM
    signals: frozenset[str] = frozenset()
    job_events: bool = False
    dead_letter_of: str | None = None
    habits: str = ""  # what has been learned of a queue, in a sentence
    # Only the running service fills these.
    parts: Packed = NOTHING  # of its rules, and of the kinds of job in trouble
    sizing: Packed = NOTHING
    stepped: float = -inf  # its latest step, which it may have been too busy to summarise
    resumed: float = -inf  # its latest step that came after a gap
    troubled_at: float = -inf  # its latest step in which a symptom had at least begun

    @property
    def is_troubled(self) -> bool:
        """Or it may still be recovering."""
        return self.stepped < self.troubled_at + recovery_time(self.policy)

    @property
    def symptoms(self) -> list[str]:
        return self.judgement.symptoms

    def update(self, state: SubjectState, policy: Policy) -> Readings:
        """Returns its readings, the unknown ones too."""
        assert state.at is not None
        self.at, self.policy = state.at, policy
        judgement = Judgement(
            tuple((finding.detector, finding.text) for finding in state.findings),
            tuple(near_misses(self.subject, state.history, policy)),
            tuple(state.history.caveats()),
        )
        self.judgement = CALM if judgement == CALM else judgement  # one copy, for most steps
        if not (signals := state.aligner.signals()) <= self.signals:
            self.signals = _shared(self.signals | signals)
        if isinstance(history := state.history, QueuePast):
            self.job_events, self.dead_letter_of = history.jobs is not None, history.dead_letter_of
            self.habits = habits.sentence(history, policy) if self.dead_letter_of is None else ""
            if history.partitions and Queue.COMMITTED_OFFSET not in self.signals:
                self.signals |= {Queue.COMMITTED_OFFSET}  # worked out from the topics' offsets
        latest = readings(history, policy, self.signals)
        return latest | charts().own_readings(self.subject, history, policy)

    def silenced(self) -> Iterator[str]:
        """What keeps it from paging, whatever is found."""
        if self.policy.ignore:
            yield "The settings ignore it."
        if self.policy.severity == "info":
            yield "The settings make all its incidents info, which pages nobody."
        for mute in self.policy.mute:
            days = f" on {', '.join(mute.days)}" if mute.days else ""
            yield f"It is muted from {mute.start:%H:%M} to {mute.end:%H:%M} {mute.timezone}{days}."
        if self.subject.name == ALL_QUEUES:
            yield "It is a total: where its queues report for themselves, they page for it."
        if self.dead_letter_of is not None:
            yield "It is a dead-letter queue: its growth pages under the queue that feeds it."

    def cannot_find(self, summaries: "Summaries") -> dict[str, str]:
        """The data that is lacking, by the causes that it hides."""
        subject, hidden = self.subject, dict[str, list[str]]()
        if self.dead_letter_of is not None:
            return {}
        whole = summaries.get(Subject(subject.system, subject.cluster, ALL_QUEUES))
        shared = set(whole.signals) if whole else set()
        for cause, need in blind_spots(subject, set(self.signals), self.job_events, shared).items():
            hidden.setdefault(need, []).append(cause)
        return {", ".join(causes): need for need, causes in hidden.items()}


Summaries = dict[Subject, SubjectSummary]


def summarise(
    summaries: Summaries, state: SubjectState, policy: Policy
) -> tuple[SubjectSummary, Readings]:
    assert state.at is not None
    summary = summaries.get(state.subject) or SubjectSummary(state.subject, policy, state.at)
    latest = summary.update(state, policy)
    summaries[state.subject] = summary
    return summary, latest


def dead_letter_queues(summaries: Summaries) -> dict[Subject, Subject]:
    """With the queue that feeds each."""
    feeders: dict[Subject, Subject] = {}
    for subject, summary in summaries.items():
        for name in source_names(summary.dead_letter_of) if summary.dead_letter_of else ():
            if (source := Subject(subject.system, subject.cluster, name)) in summaries:
                feeders.setdefault(subject, source)
    return dict(sorted(feeders.items()))


def reach(state: SubjectState, policy: Policy) -> float:
    """The earliest time of a step before this one that leaves no gap."""
    at, history = state.at or 0, state.history
    if isinstance(history, QueuePast) and state.history.has_own_steps:
        return history.now.start
    if isinstance(history, MetricHistory):
        return at - LATE * history.interval
    return at - LATE * max(state.aligner.interval, policy.pause / 10)


def rule_readings(state: SubjectState, policy: Policy) -> Iterator[tuple[Rule, Readings]]:
    for rule in policy.rules:
        if state.rules and (standing := state.rules.states.get(key_of(rule))):
            yield rule, {"ruled": standing.value, "above": rule.above, "below": rule.below}


class RemoteSummaries(Summaries):
    """Of a worker in another process. Remembers which were set, so that only those are sent."""

    def __init__(self) -> None:
        self._changed: Summaries = {}

    def __setitem__(self, subject: Subject, summary: SubjectSummary) -> None:
        super().__setitem__(subject, summary)
        self._changed[subject] = summary

    def changes(self) -> list[SubjectSummary]:
        changed, self._changed = self._changed, {}
        return list(changed.values())
