"""Follows a replay, and keeps what its report will need."""

from collections import defaultdict

from msgspec import Struct, msgpack

from stallwatch.schemas.policy import Policy, Rule
from stallwatch.schemas.records import Subject
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue.observed import ObservedQueue
from stallwatch.shards.rules import key_of
from stallwatch.shards.subject_state import SubjectState
from stallwatch.web.kinds import KindStep, KindTraces, kind_steps
from stallwatch.web.readings import Readings
from stallwatch.web.reasons import CAVEAT, Episode
from stallwatch.web.summary import RemoteSummaries, SubjectSummary, Summaries, summarise
from stallwatch.web.traces import Traces

LATE = 2.5  # intervals between two steps, beyond which a sample is missing and not merely late


class Step(Struct, array_like=True, gc=False):
    subject: Subject
    at: float
    reach: float  # the earliest time of a step before this one that leaves no gap
    readings: Readings | None  # None between a series' steps, when only its rules are checked
    findings: dict[str, str]  # the text, by detector
    kinds: dict[str, KindStep]
    rules: list[tuple[Rule, float | None]]


class Recorder:
    kind = "report"

    def __init__(self) -> None:
        self.summaries: Summaries = {}
        self.traces, self.kinds, self.rule_traces = Traces(), KindTraces(), Traces()
        self.rules = defaultdict[Subject, dict[Rule, None]](dict)
        self.episodes = defaultdict[Subject, list[Episode]](list)
        self._ongoing: dict[Subject, dict[str, Episode]] = {}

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
        for rule, value in step.rules:
            self.rules[subject][rule] = None
            readings = {"ruled": value, "above": rule.above, "below": rule.below}
            self.rule_traces.add((subject, rule), step.reach, at, readings)
        before = self._ongoing.pop(subject, {})
        for detector, text in step.findings.items():
            if (episode := before.get(detector)) is None:
                self.episodes[subject].append(episode := Episode(detector, at, at, text))
            episode.end = at
            self._ongoing.setdefault(subject, {})[detector] = episode


class RemoteRecorder:
    def __init__(self) -> None:
        self._summaries = RemoteSummaries()
        self._steps: list[Step] = []

    def tap(self, state: SubjectState, policy: Policy) -> None:
        self._steps.append(_step(self._summaries, state, policy))

    def notes(self, clock: float) -> bytes:
        steps, self._steps = self._steps, []
        return msgpack.encode((self._summaries.changes(), steps), enc_hook=float)


def _step(summaries: Summaries, state: SubjectState, policy: Policy) -> Step:
    summary, history = summarise(summaries, state, policy), state.history
    findings = {finding.detector: finding.text for finding in state.findings}
    if summary.caveats:
        findings[CAVEAT] = " ".join(summary.caveats)
    reach = summary.at - LATE * max(state.aligner.interval, policy.pause / 10)
    step = Step(state.subject, summary.at, reach, summary.latest, findings, {}, [])
    if isinstance(history, ObservedQueue):
        step.kinds = kind_steps(history)
        step.reach = history.now.start if history.has_own_steps else reach
    elif isinstance(history, MetricHistory):
        step.reach = summary.at - LATE * history.interval
        step.readings = step.readings if summary.at == history.end else None
    for rule in policy.rules:
        if state.rules and (standing := state.rules.states.get(key_of(rule))):
            step.rules.append((rule, standing.value))
    return step
