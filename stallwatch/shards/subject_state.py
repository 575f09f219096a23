"""One subject in the first stage: its records in, its reports out."""

from collections.abc import Callable
from math import inf

from msgspec import Struct, field

from stallwatch.detectors import silence
from stallwatch.schemas.findings import Finding, Report
from stallwatch.schemas.policy import DAY, HOUR, MINUTE, Policy
from stallwatch.schemas.records import ALL_QUEUES, JobEvent, Sample, Subject, System
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.aligner import Aligner
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue.history import QueueHistory
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.queue.watermark import JobWatermark
from stallwatch.series.tracks import SETTINGS
from stallwatch.shards.histories import DETECTORS, AnyHistory, context

Tap = Callable[["SubjectState", Policy], None]
"""Is shown each step once it is judged, on a worker's thread, and must change nothing."""
GONE = DAY  # of silence, after which an open incident is closed
FORGOTTEN = 15 * DAY  # a weekly or fortnightly queue keeps its norms
REPLACED = 10 * MINUTE  # workers are replaced with every release, and do not come back
CHECK_IN = 15 * MINUTE  # how often a healthy subject tells the second stage its numbers
SLOWEST_INTERVAL = 5 * MINUTE
TABLE_READ = frozenset({Queue.HEARTBEAT, Queue.SNAPSHOT, Queue.UNFOLLOWED})


class Terms(Struct, gc=False):
    """What a subject is judged by."""

    policy: Policy
    commons: SharedSignals
    tap: Tap | None


class SubjectState(Struct, gc=False):
    subject: Subject
    history: AnyHistory
    aligner: Aligner = field(default_factory=Aligner)
    pacer: JobWatermark | None = None  # for a queue that sends job events
    labels: dict[str, str] = {}
    heard: float = 0  # these times are arrival times
    reported: float = -inf
    unwell: float = -inf
    only_new: bool = False  # it was unwell only in that one step could not show it well
    frozen: float | None = None
    findings: list[Finding] = []
    at: float | None = None  # the event time of a step that is not yet reported
    restate: bool = False

    def measure(self, samples: list[Sample], now: float) -> int:
        """Apply plain samples. Returns how many came too late to be of use."""
        if self.frozen is not None:
            self.thaw(now)
        refused, behind = self.aligner.add(samples, now)
        if behind:
            for sample in sorted(behind, key=lambda each: (each.ts, each.series, each.value)):
                self.history.amend(sample, self.aligner.interval)
        # A source can still tell the settings of a subject that is silent.
        for sample in samples if refused < len(samples) else ():
            if sample.series.signal not in SETTINGS:
                self.heard = now
                break
        return refused

    def take(self, record: Sample | JobEvent, now: float, terms: Terms) -> bool:
        """Apply a record whose order matters. False if it came too late to be of use."""
        if self.frozen is not None:
            self.thaw(now)
        history = self.history
        if type(history) is QueueHistory and (
            type(record) is JobEvent or record.series.signal in TABLE_READ  # type: ignore[union-attr]
        ):
            pacer = self.pacer = self.pacer or JobWatermark()
            if not pacer.take_within_frame(record, now, history, terms.policy):
                if not pacer.accepts(record.ts):
                    return False
                for end in pacer.take(record, now, history, terms.policy, terms.commons):
                    self._judge(end, terms)
                self.restate |= type(record) is Sample and record.series.signal == Queue.SNAPSHOT
        elif not isinstance(record, Sample):
            return False
        elif isinstance(history, MetricHistory):
            if record.ts < history.newest:
                return False
            for end in history.take(record):
                self._judge(end, terms)
        else:
            return self._note(record, now)
        self.heard = now
        return True

    def _note(self, sample: Sample, now: float) -> bool:
        history, series = self.history, sample.series
        if series.signal == Queue.INFO:
            self.labels = dict(series.labels)
        elif series.signal == Queue.DEAD_LETTER_OF and isinstance(history, QueueHistory):
            history.dead_letter_of = dict(series.labels).get("queue", "")
        elif self.pacer and isinstance(history, QueueHistory):
            history.stated[series.signal] = sample.value
        else:
            return not self.measure([sample], now)
        return True

    def thaw(self, now: float) -> None:
        """The time that the input was out of reach does not count as silence."""
        if self.frozen is not None:
            self.heard += now - self.frozen
            if self.pacer:
                self.pacer.resume(now - self.frozen)
            self.frozen = None

    def due(self, policy: Policy) -> float:
        """When to look again if no record comes."""
        history = self.history
        if self.frozen is not None:
            return self.heard + self._silence_until_gone()
        if self.pacer and isinstance(history, QueueHistory):
            return self.pacer.due(history, policy)
        if not self._should_report():
            return self.heard + self._silence_until_gone()
        return max(self.heard + silence.limit(self.aligner, policy), self.reported + MINUTE)

    def _should_report(self) -> bool:
        return self.aligner.cut > -inf and self.history.should_report()

    def _silence_until_gone(self) -> float:
        if self.frozen is not None:
            return FORGOTTEN
        if self.subject.system == System.WORKER:
            return max(REPLACED, 3 * self.aligner.interval)
        if isinstance(self.history, MetricHistory):
            is_settling = self.unwell > self.reported - HOUR - self.history.settling
            return max(GONE, 3 * self.history.interval) if is_settling else FORGOTTEN
        may_have_incident = self.unwell > self.reported - HOUR
        return GONE if may_have_incident else FORGOTTEN

    def outlives_incident(self, now: float) -> bool:
        """A series with gaps keeps the baseline that took it weeks to learn."""
        return isinstance(self.history, MetricHistory) and now - self.heard < FORGOTTEN

    def look(self, now: float, terms: Terms) -> Report | None:
        """Advance as far as the data allows, and report if the second stage needs to know."""
        history, policy, silent = self.history, terms.policy, now - self.heard
        if silent:
            if silent >= self._silence_until_gone():
                self.unwell = -inf
                return Report(self.subject, now, gone=True)
            if self.frozen is not None and self.at is None:
                return None
        if self.pacer and type(history) is QueueHistory:
            while self.pacer.due(history, policy) <= now:
                self._judge(self.pacer.cut_next(history, policy, terms.commons), terms)
        else:
            for piece in self.aligner.slices(policy.pause / 10):
                if type(history) is QueueHistory:
                    history.absorb_among(piece, policy, terms.commons)
                    if self.subject.name == ALL_QUEUES:
                        running, service = history.now.running, history.norms.service
                        terms.commons.note_running(piece.end, running, service)
                else:
                    history.absorb(piece, policy)
                self._judge(piece.end, terms)
            if silent and self._should_report():
                return self._report_silence(now, policy, terms.commons)
        return None if self.at is None else self._report(now, self.at, policy)

    def _judge(self, at: float, terms: Terms) -> None:
        history, policy, found = self.history, terms.policy, []
        for detect in DETECTORS[type(history)]:
            if finding := detect(history, policy):
                found.append(finding)
        if found and type(history) is QueueHistory:
            found += context(history, policy)
        self.at, self.findings = at, found
        if terms.tap:
            terms.tap(self, policy)
        history.learn(found, policy)

    def _report(self, now: float, at: float, policy: Policy) -> Report | None:
        history, restate = self.history, self.restate
        self.at, self.restate = None, False
        well, troubled_since = history.well(policy), history.troubled_since(policy)
        if self.findings or not well or troubled_since is not None:
            self.only_new = self.unwell == self.reported == -inf and not self.findings
            self.unwell = now
        elif now < self.reported + self._check_in(policy):
            # An incident resolves by the reports that follow it.
            recovery = 0 if self.only_new else policy.resolve_after + SLOWEST_INTERVAL
            if self.reported > self.unwell + recovery:
                return None
        self.reported = now
        vitals = history.vitals()
        if isinstance(history, QueueHistory):
            vitals |= history.deadlines(policy)
        return Report(
            self.subject, at, self.findings, vitals, well, troubled_since, self.labels, restate
        )

    def _check_in(self, policy: Policy) -> float:
        """Queues that share workers are diagnosed by one another's numbers."""
        history = self.history
        if type(history) is not QueueHistory:
            return SLOWEST_INTERVAL
        if history.retries and not history.measures(Queue.FINISHED):
            return 0  # its retries may be what names the failures of all queues
        shared = history.now.all_running is not None or self.subject.name == ALL_QUEUES
        busy_worker = history.jobs is not None and history.now.waiting
        return policy.pause / 3 if shared or busy_worker else CHECK_IN

    def _report_silence(self, now: float, policy: Policy, commons: SharedSignals) -> Report | None:
        finding = silence.detect(self.aligner, self.history, now - self.heard, policy, commons)
        if finding is None:
            return None
        self.reported, self.unwell, self.only_new = now, now, False
        at = self.aligner.newest + now - self.heard
        return Report(self.subject, at, [finding], labels=self.labels)
