"""One subject's state: its records in, its reports out."""

from collections.abc import Callable
from functools import partial
from math import inf

from msgspec import Struct, field

from stallwatch.detectors import silence
from stallwatch.detectors.evaluate import detect
from stallwatch.detectors.threshold import Threshold
from stallwatch.schemas.findings import Finding, Report
from stallwatch.schemas.policy import DAY, HOUR, MINUTE, Policy
from stallwatch.schemas.records import (
    BROKER_QUEUE,
    JobEvent,
    Row,
    Sample,
    Subject,
    System,
    records_in,
    whole_of,
)
from stallwatch.schemas.settings import Settings
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.aligner import Aligner
from stallwatch.series.history import SLOWEST_INTERVAL
from stallwatch.series.liveness import Liveness
from stallwatch.series.measures import measure, names
from stallwatch.series.owners import Owners
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.rivals import Rivals, claims_in
from stallwatch.series.rows import rows_of
from stallwatch.series.shape import Shape
from stallwatch.series.slices import Slice
from stallwatch.series.tracks import SETTINGS
from stallwatch.shards.histories import AnyHistory
from stallwatch.shards.maintenance import Maintenance
from stallwatch.shards.policies import policy_for
from stallwatch.shards.rules import Rules

StepListener = Callable[["SubjectState", Policy], None]
"""Is shown each step once it is judged, on a worker's thread, and must change nothing."""
CalmFilter = Callable[[Subject, float], bool]
"""Whether a listener needs to see a step that ends then, in which the subject was calm."""
GONE = DAY  # of silence, after which an open incident is closed
FORGOTTEN = 15 * DAY  # a weekly or fortnightly queue keeps its baselines
REPLACED = 10 * MINUTE  # workers are replaced with every release, and do not come back
# A member of an enum is slow to look up.
_WORKER, _RABBITMQ = System.WORKER, {System.RABBITMQ, System.RABBITMQ_NODE}


def recovery_time(policy: Policy) -> float:
    """For how long after a subject was unwell its incident may still need its reports."""
    return policy.resolve_after + SLOWEST_INTERVAL


class Context(Struct, gc=False):
    """What a subject is judged by."""

    policy: Policy
    shared: SharedSignals
    on_step: StepListener | None
    settings: Settings
    maintenance: Maintenance = field(default_factory=Maintenance)
    shape: Shape | None = None  # of its last slice
    unjudged: Slice | None = None  # absorbed, and waiting within this tick for the next stage


class SubjectState(Struct, gc=False):
    subject: Subject
    history: AnyHistory
    aligner: Aligner = field(default_factory=Aligner)
    liveness: Liveness = field(default_factory=Liveness)
    rivals: Rivals | None = None  # if it has had several reporters of one fact
    owners: Owners = Owners()
    labels: dict[str, str] = {}  # that its source states
    broker_queue: str = ""  # of a Celery queue, its name in RabbitMQ
    heard: float = 0  # these times are arrival times
    reported: float = -inf
    unwell: float = -inf
    only_new: bool = False  # it was unwell only in that one step could not show it well
    blind_since: float | None = None  # its input is out of reach
    findings: list[Finding] = []
    at: float | None = None  # the event time of a step that is not yet reported
    restate: bool = False
    rules: Rules | None = None

    @property
    def all_labels(self) -> dict[str, str]:
        labels = self.owners.labels() | self.labels
        return labels | {BROKER_QUEUE: self.broker_queue} if self.broker_queue else labels

    def relabel(self, context: Context) -> None:
        context.policy = policy_for(self.subject, context.settings, self.all_labels)

    def measure(self, rows: list[Row], now: float) -> int:
        """Apply plain samples. Returns how many came too late to be of use."""
        if self.blind_since is not None:
            self.resume(now)
        refused, behind = self.aligner.add(rows, now)
        for sample in behind:
            self.history.amend(sample, self.aligner.interval)
        # A source can still tell the settings of a subject that is silent.
        for row in () if refused and refused == records_in(rows) else rows:
            for name in row.names:
                if name[0] not in SETTINGS:
                    self.heard = now
                    return refused
        return refused

    def take(self, record: Sample | JobEvent, now: float, context: Context) -> bool:
        """Apply a record whose order matters. False if it came too late to be of use."""
        if self.blind_since is not None:
            self.resume(now)
        if not self.history.takes(record):
            return isinstance(record, Sample) and self._note(record, now, context)
        steps = self.history.take(record, now, context.policy, context.shared)
        if steps is None:
            return False
        for end in steps:
            self._judge(end, context)
        if context.policy.rules:
            self._check_between_steps(context)
        self.restate |= type(record) is Sample and record.series.signal == Queue.SNAPSHOT
        self.heard = now
        return True

    def _note(self, sample: Sample, now: float, context: Context) -> bool:
        if sample.series.signal == Queue.INFO:
            if self.labels != (labels := dict(sample.series.labels)):
                self.labels = labels
                self.relabel(context)
            return True
        return self.history.note(sample) or not self.measure(rows_of(self.subject, [sample]), now)

    def resume(self, now: float) -> None:
        """The time that the input was out of reach does not count as silence."""
        if self.blind_since is not None:
            self.heard += now - self.blind_since
            self.history.resume(now - self.blind_since)
            self.blind_since = None

    def due(self, policy: Policy) -> float:
        """When to evaluate it again if no record comes."""
        if self.blind_since is not None:
            return self.heard + self._silence_until_gone()
        if self.history.has_own_steps:
            return self.history.next_step(policy)
        if not self._should_report():
            return self.heard + self._silence_until_gone()
        return max(self.heard + silence.limit(self.aligner, policy), self.reported + MINUTE)

    def _should_report(self) -> bool:
        changed_lately = self.aligner.cut - self.liveness.changed_at < SLOWEST_INTERVAL
        return self.aligner.cut > -inf and (
            self.history.should_report()
            or self.liveness.is_proven
            or (changed_lately and self.history.never_sleeps)
        )

    def _silence_until_gone(self) -> float:
        if self.blind_since is not None:
            return FORGOTTEN
        if self.subject.system == _WORKER:
            return max(REPLACED, 3 * self.aligner.interval)
        may_have_incident = self.unwell > self.reported - HOUR - self.history.settling
        return max(GONE, self.history.longest_gap) if may_have_incident else FORGOTTEN

    def outlives_incident(self, now: float) -> bool:
        return self.history.outlives_incident and now - self.heard < FORGOTTEN

    def evaluate(self, now: float, context: Context) -> Report | None:
        """Advance as far as the data allows, and report if the correlator needs to know."""
        self.align(now, context)
        self.judge(now, context)
        return self.conclude(now, context)

    def align(self, now: float, context: Context) -> None:
        """The first stage of `evaluate`. It leaves the last step to be judged."""
        if self.heard != now and (self._is_gone(now) or self._waits_for_input()):
            return
        history, policy = self.history, context.policy
        if history.has_own_steps:
            while history.next_step(policy) <= now:
                self._judge(history.step(policy, context.shared), context)
        else:
            for piece in self.aligner.slices(policy.pause / 10):
                self.absorb(piece, now, context)

    def absorb(self, piece: Slice, now: float, context: Context) -> None:
        if context.unjudged:
            self.judge(now, context)
        if piece.shape is not context.shape:
            self._meet(piece.shape, context)
        if self.rivals:
            self.rivals.note(piece)
        if live := self.liveness.screen(piece, self.history, context.shared, now):
            self.history.absorb(live, context.policy, context.shared)
            context.unjudged = live

    def judge(self, now: float, context: Context) -> None:
        if piece := context.unjudged:
            context.unjudged = None
            self._judge(piece.end, context, piece)

    def conclude(self, now: float, context: Context) -> Report | None:
        policy, silent = context.policy, now - self.heard
        if silent and self._is_gone(now):
            self.unwell = -inf
            return self.gone(now)
        if silent and self._waits_for_input():
            return None
        is_quiet = silent or self.liveness.withheld_since
        if is_quiet and not self.history.has_own_steps and self._should_report():
            if report := self._report_silence(now, policy, context.shared):
                return report
            if silent:
                return None
        return None if self.at is None else self._report(now, self.at, policy)

    def _is_gone(self, now: float) -> bool:
        return now - self.heard >= self._silence_until_gone()

    def _waits_for_input(self) -> bool:
        return self.blind_since is not None and self.at is None

    def _meet(self, shape: Shape, context: Context) -> None:
        """Its series are others than before."""
        context.shape = shape
        if self.owners != (owners := self.owners.updated(shape)):
            self.owners = owners
            self.relabel(context)
        # An SQS queue's account and region say which it is.
        if self.rivals is None and shape.plan(claims_in) and self.subject.system != System.SQS:
            self.rivals = Rivals()

    def gone(self, now: float) -> Report:
        return Report(self.subject, now, labels=self.all_labels, gone=True)

    def _judge(self, at: float, context: Context, piece: Slice | None = None) -> None:
        history, policy = self.history, context.policy
        found, self.findings = detect(self.subject, history, policy)
        self.at = at
        if policy.rules or self.rules:
            self._check_rules(at, policy, piece)
        if context.on_step:
            context.on_step(self, policy)
        maintenance = context.maintenance
        if maintenance.windows and maintenance.covers(self.subject, self.all_labels, at):
            history.learn_nothing(found, policy)
        else:
            history.learn(found, policy)  # plugins and rules say nothing of what is usual

    def _check_between_steps(self, context: Context) -> None:
        """A plain series' steps are minutes long, and its rules should not wait for them."""
        at, policy = self.history.read_since_step, context.policy
        if at is not None and any(names(rule, self.subject.name) for rule in policy.rules):
            self._check_rules(at, policy, None)
            if context.on_step:
                context.on_step(self, policy)

    def _check_rules(self, at: float, policy: Policy, piece: Slice | None) -> None:
        self.rules = self.rules or Rules()
        read = partial(measure, self.subject.name, self.history, piece)
        others = [each for each in self.findings if each.detector != Threshold.detector]
        self.at, self.findings = at, others + self.rules.check(at, policy, read)

    def _report(self, now: float, at: float, policy: Policy) -> Report | None:
        history, restate = self.history, self.restate
        self.at = None
        self.restate = False
        well = history.well(policy) and (self.rules is None or self.rules.are_kept)
        troubled_since = history.troubled_since(policy)
        if self.findings or not well or troubled_since is not None:
            self.only_new = self.unwell == self.reported == -inf and not self.findings
            self.unwell = now
        elif now < self.reported + self._report_every(policy):
            # An incident resolves by the reports that follow it.
            recovery = 0 if self.only_new else recovery_time(policy)
            if self.reported > self.unwell + recovery:
                return None
        self.reported = now
        vitals = history.vitals() | history.deadlines(policy)
        findings = self.findings and self.findings + self._caveats()
        return Report(
            self.subject, at, findings, vitals, well, troubled_since, self.all_labels, restate
        )

    def _report_every(self, policy: Policy) -> float:
        if self.broker_queue or self.subject.system in _RABBITMQ:
            return policy.pause  # its reports show that a queue which vanished was deleted
        return self.history.report_every(policy)

    def _caveats(self) -> list[Finding]:
        caveats = self.history.caveats()
        if whole_of(self.subject) != self.subject:
            caveats.append("Reporters of this name contradict each other, so each is judged apart.")
        return [Finding("caveat", text, self.findings[0].since) for text in caveats]

    def _report_silence(self, now: float, policy: Policy, shared: SharedSignals) -> Report | None:
        finding = silence.detect(self.aligner, self.history, now - self.heard, policy, shared)
        if finding is None and now >= self.reported + MINUTE:
            finding = silence.frozen(self.aligner, self.liveness, policy)
        if finding is None:
            return None
        self.reported, self.unwell, self.only_new = now, now, False
        at = self.aligner.newest + now - self.heard
        return Report(self.subject, at, [finding], labels=self.all_labels)
