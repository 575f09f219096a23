"""Follows a replay, and keeps what its report will need."""

from collections import defaultdict

from msgspec import Struct, msgpack

from stallwatch.schemas.policy import Policy, Rule
from stallwatch.schemas.records import Subject
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue.observed import ObservedQueue
from stallwatch.shards.subject_state import SubjectState
from stallwatch.web.episodes import Episodes, Judgement
from stallwatch.web.kinds import KindStep, KindTraces, kind_steps
from stallwatch.web.readings import Readings
from stallwatch.web.summary import (
    RemoteSummaries,
    SubjectSummary,
    Summaries,
    reach,
    rule_readings,
    summarise,
)
from stallwatch.web.traces import Traces


class Step(Struct, array_like=True, gc=False):
    subject: Subject
    at: float
    reach: float  # the earliest time of a step before this one that leaves no gap
    readings: Readings | None  # None between a series' steps, when only its rules are checked
    judgement: Judgement
    kinds: dict[str, KindStep]
    rules: list[tuple[Rule, Readings]]


class Recorder:
    kind, is_wanted = "report", None

    def __init__(self) -> None:
        self.summaries: Summaries = {}
        self.traces, self.kinds, self.rule_traces = Traces(), KindTraces(), Traces()
        self.rules = defaultdict[Subject, dict[Rule, None]](dict)
        self.episodes = defaultdict[Subject, Episodes](Episodes)

    def tap(self, state: SubjectState, policy: Policy) -> None:
        self._add(_step(self.summaries, state, policy))

    def merge(self, notes: bytes) -> None:
        summaries, steps = msgpack.decode(notes, type=tuple[list[SubjectSummary], list[Step]])
        self.summaries |= {summary.subject: summary for summary in summaries}
        for step in steps:
            self._add(step)

    def close(self) -> None:
        for each in (self.traces, self.kinds, self.rule_traces):
            each.close()

    def _add(self, step: Step) -> None:
        subject, at = step.subject, step.at
        if step.readings is not None:
            self.traces.add(subject, step.reach, at, step.readings)
            self.kinds.add(subject, at, step.kinds)
        for rule, readings in step.rules:
            self.rules[subject][rule] = None
            self.rule_traces.add((subject, rule), step.reach, at, readings)
        self.episodes[subject].add(at, step.judgement)


class RemoteRecorder:
    is_wanted = None

    def __init__(self) -> None:
        self._summaries = RemoteSummaries()
        self._steps: list[Step] = []

    def tap(self, state: SubjectState, policy: Policy) -> None:
        self._steps.append(_step(self._summaries, state, policy))

    def notes(self, clock: float) -> bytes:
        steps, self._steps = self._steps, []
        return msgpack.encode((self._summaries.changes(), steps), enc_hook=float)


def _step(summaries: Summaries, state: SubjectState, policy: Policy) -> Step:
    (summary, latest), history = summarise(summaries, state, policy), state.history
    at, rules = summary.at, list(rule_readings(state, policy))
    is_between_steps = isinstance(history, MetricHistory) and at != history.end
    return Step(
        state.subject,
        at,
        reach(state, policy),
        None if is_between_steps else latest,
        summary.judgement,
        kind_steps(history) if isinstance(history, ObservedQueue) else {},
        rules,
    )
