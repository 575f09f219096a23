"""One incident from open to resolved: what it says, and when that is news."""

from datetime import UTC, datetime
from hashlib import blake2b

from msgspec import Struct

from stallwatch.detectors.verdict import Verdict
from stallwatch.incidents.acknowledgement import MUCH_WORSE, Acknowledgement, Said
from stallwatch.incidents.habits import Peaks
from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.incident import (
    ACKNOWLEDGED_BY,
    MUTED_BY,
    SEVERITIES,
    STOPS,
    Advice,
    Cause,
    Evidence,
    Incident,
    Severity,
    Status,
)
from stallwatch.schemas.phrases import duration, listing, system_name
from stallwatch.schemas.policy import MINUTE, Policy
from stallwatch.schemas.records import ALL_QUEUES, NOT_QUEUES, Action, Subject

AFTERMATH = 15 * MINUTE  # a backlog or catch-up that lasts longer is a problem in its own right
TOGETHER = 5 * MINUTE  # the slowest reporting interval blurs an onset by this much
MOST_CHANGES = 2  # of cause. A third would tell the reader only that we cannot tell.
MOST_LISTED = 200
CHALLENGE = 0.4  # of a pause, a minute by default: how long another cause must stand to take over
SHARED_FAULTS = frozenset(
    {Cause.CONSUMERS_STOPPED, Cause.WORKERS_STUCK, Cause.PROCESSING_FAILURES, Cause.SLOW_JOBS}
)


def worst(*severities: Severity) -> Severity:
    return max(severities, key=SEVERITIES.index)


Link = tuple[Subject, str]  # with the id, since the subject may have another incident by now


class IncidentState(Struct):
    id: str
    subject: Subject
    since: float
    verdict: Verdict
    findings: list[Finding]
    severity: Severity = "info"  # what it deserves; it is `info` in public until it pages
    labels: dict[str, str] = {}
    owner: str = ""  # whom its page would reach, as far as labels tell
    active: bool = True  # its latest verdict would page
    paged: bool = False
    was_removed: bool = False  # its silence is older than the first run, and pages nobody
    leader: Link | None = None  # the incident that pages for this one
    root: Link | None = None  # the follower that explains this one
    affected: list[str] = []
    context: dict[str, Finding] = {}  # series that turned unusual near its onset, by name
    challenger: tuple[str, str, float] | None = None  # another cause and culprit, and since when
    well_since: float | None = None
    recovered: float = 0  # the same moment in event time, as `since` is
    first_cause: str | None = None  # of its page
    blur: float = TOGETHER  # how far off `since` may be
    former: list[str] = []  # the causes that it has had since it paged
    seq: int = 0
    said: Said | None = None
    judged: float = 0  # the last tick in which it was
    peaks: Peaks = {}  # its own, and those of the incidents that it pages for
    onsets: dict[str, float] = {}  # by cause, since a verdict's own may move on with its window
    acknowledgement: Acknowledgement | None = None
    acknowledged_at: float = 0  # so that one which has lapsed is not taken again
    mute: Action | None = None
    deploy: Action | None = None

    @classmethod
    def begin(cls, subject: Subject, at: float, verdict: Verdict) -> "IncidentState":
        key = "\0".join((subject.system, subject.cluster, subject.name, repr(at)))
        return cls(
            blake2b(key.encode(), digest_size=8).hexdigest(), subject, verdict.since, verdict, []
        )

    @property
    def link(self) -> Link:
        return self.subject, self.id

    @property
    def title(self) -> str:
        subject = self.subject
        return system_name(subject.system) if subject.name == ALL_QUEUES else subject.name

    def take(self, action: Action) -> None:
        """It goes by the subject, since the partner's incident has another id."""
        if action.kind == "undo":
            if self.acknowledgement and self.acknowledgement.action == action.undoes:
                self.acknowledgement = None
            if self.deploy and self.deploy.id == action.undoes:
                self.deploy = None
        elif action.kind in ("ack", "normal") and action.target == self.subject:
            is_meant = not action.resolved and self.since <= action.ts
            if is_meant and action.ts > self.acknowledged_at:
                self.acknowledgement = Acknowledgement(action.id, action.by)
                self.acknowledged_at = action.ts

    def is_other_fault(self, verdict: Verdict) -> bool:
        """Whether a verdict that pages is of a new fault, which must not hide in this one."""
        current = self.verdict
        if current.is_notice:
            return True
        causes = {current.cause, verdict.cause}
        if self.severity == "info" or self.subject.system in NOT_QUEUES:
            return False
        if verdict.aftermath and (current.holds_up_work or not verdict.holds_up_work):
            return False
        if len(causes) == 1 or Cause.SOURCE_SILENT in causes:
            return False
        if self.well_since is not None and verdict.since >= self.recovered:
            return True
        if current.cause in STOPS or verdict.cause in current.worsens_to:
            return False
        if not current.holds_up_work:
            return verdict.since - self.since > TOGETHER
        # Workers that are overloaded or failing may soon fall over.
        return verdict.cause in STOPS and verdict.since - self.since > AFTERMATH + TOGETHER

    def consider(
        self, verdict: Verdict, findings: list[Finding], at: float, policy: Policy
    ) -> None:
        """Take the verdict if it continues this one, is graver, or has stood for a while."""
        current = self.verdict
        culprit = _culprit(verdict)
        if self.severity == "info":
            self.since = verdict.since if verdict.cause != current.cause else self.since
        elif verdict.severity == "info":
            return
        elif verdict.cause != current.cause or (culprit and culprit != _culprit(current)):
            if verdict.cause == Cause.SOURCE_SILENT and current.cause != Cause.SOURCE_SILENT:
                return  # missing data changes nothing of what was known
            if self.challenger is None or self.challenger[:2] != (verdict.cause, culprit):
                self.challenger = (verdict.cause, culprit, at)
            graver = worst(verdict.severity, self.severity) != self.severity
            hold = AFTERMATH if verdict.aftermath else 0 if graver else CHALLENGE * policy.pause
            if at - self.challenger[2] < hold * 2 ** len(self.former) or self._is_noise(verdict):
                if self.subject.system not in NOT_QUEUES:
                    self.severity = worst(self.severity, verdict.severity)
                return
            if verdict.cause != current.cause and self.subject.system not in NOT_QUEUES:
                self.former = [*self.former[-MOST_CHANGES:], current.cause]
        elif _culprit(current):
            verdict.facts["culprit"] = _culprit(current)
        self.verdict, self.findings, self.challenger = verdict, findings, None
        self.severity = worst(self.severity, verdict.severity)

    def _is_noise(self, verdict: Verdict) -> bool:
        """Going back to a cause, or changing yet again, is no new evidence. A stop always is."""
        current = self.verdict.cause
        was_stalled = current in (*STOPS, Cause.QUEUE_STARVED)
        if verdict.cause == current or (verdict.cause in STOPS and not was_stalled):
            return False
        return verdict.cause in self.former or len(self.former) >= MOST_CHANGES

    def news(
        self, at: float, shown: "IncidentState", caused_by: str, restate: bool
    ) -> Status | None:
        """`shown` is this incident, or the one that explains it."""
        verdict, said = shown.verdict, self.said
        severity = self.severity if self.paged else "info"
        now = Said(
            at,
            verdict.cause,
            severity,
            _culprit(verdict),
            verdict.size,
            len(self.affected),
            caused_by,
        )
        if (ack := self.acknowledgement) and not ack.holds(now):
            ack = self.acknowledgement = None
        told = (each.id for each in (self.mute, self.deploy) if each)
        now.actions = (ack.action, *told) if ack else tuple(told)
        if said is not None:
            worse = self.paged and now.size >= MUCH_WORSE * said.size > 0
            spread = now.affected > said.affected and at - said.at >= MINUTE / 2
            if not (now.gist != said.gist or worse or spread or (restate and at > said.at)):
                return None
        self.said = now
        self.first_cause = self.first_cause or (now.cause if self.paged else None)
        return "opened" if said is None else "updated"

    def message(
        self, status: Status, at: float, shown: "IncidentState", policy: Policy
    ) -> Incident:
        assert self.said is not None
        verdict, findings = shown.verdict, self.findings
        summary, do, facts = verdict.summary, verdict.do, dict(verdict.facts)
        if shown is not self:
            summary += f" {self.verdict.summary}"
            facts, findings = self.verdict.facts | facts, shown.findings + findings
            if not _culprit(verdict):
                facts.pop("culprit", None)
        if self.affected:
            summary += f" Also affected: {listing(self.affected)}."
            facts |= {"affected": self.affected[:MOST_LISTED], "affected_count": len(self.affected)}
        if len(self.affected) >= 3 and verdict.cause in SHARED_FAULTS:
            shared = f"{len(self.affected) + 1:,} failed together, so look first at what they share"
            do = [f"{shared}: a database, a deploy, the network.", *do]
        if self.said.caused_by:
            facts["caused_by"] = self.said.caused_by
        if deploy := self.deploy:
            what = " ".join(filter(None, (deploy.service, deploy.version)))
            gap = self.since - deploy.start
            when = f"{duration(gap)} after" if gap >= 1 else "with"
            summary += f" It began {when} the deploy of {what}."
            facts |= {"deploy": what, "deploy_version": deploy.version}
        if self.acknowledgement:
            facts[ACKNOWLEDGED_BY] = self.acknowledgement.by
        incident = self._incident(status, at, summary, policy)
        incident.findings = [
            Evidence(found.detector, found.text, _tidy(found.value), _tidy(found.expected))
            for found in (*findings, *self.context.values())
        ]
        incident.facts, incident.advice = _tidy_facts(facts), Advice(do, verdict.avoid)
        incident.facts |= self._mute_facts()
        return incident

    def _mute_facts(self) -> Facts:
        if self.mute is None:
            return {}
        until = datetime.fromtimestamp(self.mute.end, UTC)
        return {MUTED_BY: self.mute.by, "muted_until": f"{until:%Y-%m-%dT%H:%M:%SZ}"}

    def ending(
        self, at: float, gone: str | None, facts: Facts, policy: Policy, successor: str = ""
    ) -> Incident:
        """`gone` names what is no longer watched, or `successor` the id that replaces this."""
        assert self.said is not None
        causes = dict.fromkeys([self.first_cause or self.said.cause, self.said.cause])
        name, fault = self.title, ", then ".join(causes).replace("_", " ")
        lasted = max(0, (self.recovered if self.well_since else at) - self.since)
        is_learned = lasted >= self.verdict.normal_after
        if gone:
            summary = f"{gone} is no longer watched: closed as gone, not as recovered ({fault})."
        elif successor:
            summary = f"{name} has a new fault, whose incident takes the place of this ({fault})."
        elif self.verdict.is_notice:
            summary = f"{name}: this was only a notice, and is closed ({fault})."
        elif self.said.cause == Cause.UNUSUAL_METRIC:
            summary = f"{name} does nothing new any more: it is as before, or has a new normal."
        elif is_learned:
            summary = f"{name} has been so for {duration(lasted)}, which is now usual ({fault})."
        else:
            summary = f"{name} has recovered, after {duration(lasted)} ({fault})."
            facts = facts | {"lasted_seconds": lasted}
        incident = self._incident("resolved", at, summary, policy)
        is_noted = is_learned or self.verdict.is_notice
        resolution = "gone" if gone else "noted" if is_noted else "recovered"
        incident.facts = _tidy_facts(facts) | {"resolution": resolution} | self._mute_facts()
        if successor:
            incident.facts |= {"resolution": "superseded", "superseded_by": successor}
        if self.said.culprit:
            incident.facts["culprit"] = self.said.culprit
        return incident

    def _incident(self, status: Status, at: float, summary: str, policy: Policy) -> Incident:
        assert self.said is not None
        self.seq += 1
        return Incident(
            schema=1,
            id=self.id,
            seq=self.seq - 1,
            status=status,
            at=datetime.fromtimestamp(at, UTC),
            started_at=datetime.fromtimestamp(int(min(self.since, at)), UTC),
            severity=self.said.severity,
            cause=self.said.cause,
            subject=self.subject,
            summary=summary,
            findings=[],
            facts={},
            advice=Advice([], []),
            labels=dict(sorted((self.labels | policy.labels).items())),
            runbook=policy.runbook,
        )


def _culprit(verdict: Verdict) -> str:
    return str(verdict.facts.get("culprit", ""))


def _tidy(value: float | None) -> float | None:
    """No more digits than the measurement has."""
    if value is None:
        return None
    if abs(value) >= 2**53:
        return float(value)  # whole numbers past 64 bits cannot be saved or sent
    return round(value) if abs(value) >= 100 or value == round(value) else float(f"{value:.3g}")


def _tidy_facts(facts: Facts) -> Facts:
    return {
        name: (_tidy(value) or 0) if isinstance(value, int | float) else value
        for name, value in facts.items()
    }
