"""The open incidents of one cluster: when each opens, pages, joins another and closes."""

from collections.abc import Callable, Iterator
from math import inf

from msgspec import field
from msgspec.structs import replace

from stallwatch.detectors.cluster.node_silent import given_up
from stallwatch.detectors.queue.case import PUBLISHED, published
from stallwatch.detectors.verdict import Verdict
from stallwatch.incidents.actions import TAUGHT_BY, StandingActions
from stallwatch.incidents.context import add_context
from stallwatch.incidents.correlation import blur_of, explains, onset, outgrew, owner_of, same_fault
from stallwatch.incidents.habits import add_peak, peak_of
from stallwatch.incidents.latest import Latest
from stallwatch.incidents.mute import is_muted
from stallwatch.incidents.state import TOGETHER, IncidentState, Link, worst
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Cause, Current, Incident
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.records import ALL_QUEUES, NOT_QUEUES, RESOURCES, Subject, System

Policies = Callable[[Subject], Policy]
Excuse = Callable[[Subject, Exception], None]  # raises again, or lets the other subjects go on


class IncidentManager(Latest):
    incidents: dict[Subject, IncidentState] = field(default_factory=dict)
    notices: dict[Subject, Verdict] = field(default_factory=dict)  # that are yet to be told
    ended: list[Current] = field(default_factory=list)  # in this step, for the correlator to take

    def step(
        self,
        at: float,
        reports: list[Report],
        policies: Policies,
        publish: bool,
        excuse: Excuse,
        actions: StandingActions,
    ) -> list[Incident]:
        for report in reports:
            self._file(report)
        homes = {r.subject if r.subject in self.incidents else self._home(r) for r in reports}
        if not (self.troubled or self.incidents or self.notices or any(r.gone for r in reports)):
            return []  # as nearly always
        order = sorted(homes, key=_causes_first)
        messages: list[Incident] = []
        for subject in order:
            try:
                messages += filter(
                    None, self._advance(subject, at, publish, policies(subject), actions)
                )
            except Exception as error:
                excuse(subject, error)
        for report in reports:
            if report.gone:
                self._forget(report.subject)
        leaders = [
            incident.leader[0]
            for s in order
            if (incident := self.incidents.get(s)) and incident.leader
        ]
        restated = {report.subject for report in reports if report.restate}
        if publish:
            messages += self.news(at, [*order, *leaders], policies, restated, excuse, actions)
        return messages

    def news(
        self,
        at: float,
        subjects: list[Subject],
        policies: Policies,
        restated: set[Subject],
        excuse: Excuse,
        actions: StandingActions,
    ) -> list[Incident]:
        messages = []
        odd = [
            incident
            for incident in self.incidents.values()
            if incident.subject.system == System.METRIC
        ]
        for subject in dict.fromkeys(subjects):
            incident = self.incidents.get(subject)
            if incident is None or (incident.said is None and incident.well_since is not None):
                continue
            shown = self._linked(incident.root) or incident
            leader = self._linked(incident.leader)
            if shown is incident and incident.root and not incident.active:
                continue  # both are over: going back to the symptom would be no news
            try:
                actions.annotate(incident)
                restate = add_context(incident, odd) or subject in restated
                if status := incident.news(at, shown, leader.id if leader else "", restate):
                    messages.append(incident.message(status, at, shown, policies(subject)))
            except Exception as error:
                excuse(subject, error)
        return messages

    def current(self, incident: IncidentState, policy: Policy) -> Current:
        """The message that it would send now. That is made from a copy, so as to use up no seq."""
        copy, report = replace(incident), self._report(incident.subject)
        shown = self._linked(incident.root) or copy
        if report and not incident.active and incident.severity != "info":
            fresh = published(report)
            facts = {k: v for k, v in incident.verdict.facts.items() if k not in PUBLISHED}
            summary = f"{incident.title} may be recovering. Before that: {incident.verdict.summary}"
            copy.verdict = replace(incident.verdict, summary=summary, facts=facts | fresh)
        message = copy.message("updated", incident.judged, shown, policy)
        return Current(message, tuple(incident.peaks.values()))

    def end_catching_up(self, at: float) -> None:
        """What fell silent long before anybody was watching was removed, or would be known of."""
        for incident in self.incidents.values():
            if incident.verdict.cause == Cause.SOURCE_SILENT and at - incident.since > HOUR:
                incident.was_removed, incident.paged = True, False

    def _linked(self, link: Link | None) -> IncidentState | None:
        incident = self.incidents.get(link[0]) if link else None
        return incident if incident and incident.link == link else None

    def _advance(
        self, subject: Subject, at: float, publish: bool, policy: Policy, actions: StandingActions
    ) -> Iterator[Incident | None]:
        """Brings the subject's incident up to date. Yields the last message of one that is over."""
        report, incident = self._report(subject), self.incidents.get(subject)
        assert report is not None
        if report.gone or policy.ignore:
            self.notices.pop(subject, None)
            yield self._close(incident, at, report, policy, gone=True) if incident else None
            return
        dead_letters = self._report(self.dead_letter_queues.get(subject))
        verdict = self._diagnose(report, dead_letters, policy)
        if verdict and not (incident and incident.paged):
            actions.excuse(report, verdict, incident)
        if verdict and verdict.is_notice:
            self.notices[subject], verdict = replace(verdict, borrowed=report.findings), None
        # A notice comes only once, so it must not be lost in the past or in another incident.
        if publish and not (verdict or incident) and subject in self.notices:
            verdict = replace(self.notices.pop(subject), since=report.at)
        if verdict is not None:
            if incident and verdict.severity != "info" and incident.is_other_fault(verdict):
                successor = IncidentState.begin(subject, at, verdict).id
                is_over = incident.well_since is not None or incident.verdict.is_notice
                yield self._close(
                    incident, at, report, policy, successor="" if is_over else successor
                )
                incident = None
            if incident is None:
                if self._awaits_cluster(report, at, policy):
                    return
                incident = self.incidents[subject] = IncidentState.begin(subject, at, verdict)
        if incident and verdict and (verdict.severity != "info" or TAUGHT_BY in verdict.facts):
            self._note_peak(incident, verdict, report, actions)
        if incident and self._update(incident, verdict, report, dead_letters, at, policy):
            yield self._close(incident, at, report, policy)

    def _note_peak(
        self, incident: IncidentState, verdict: Verdict, report: Report, actions: StandingActions
    ) -> None:
        incident.onsets.setdefault(verdict.cause, verdict.since)
        peak = peak_of(report, verdict, incident.onsets)
        for each in filter(None, (incident, self._linked(incident.leader))):
            add_peak(each.peaks, peak)
            actions.follow(each, peak, verdict.aftermath)

    def _update(
        self,
        incident: IncidentState,
        verdict: Verdict | None,
        report: Report,
        dead_letters: Report | None,
        at: float,
        policy: Policy,
    ) -> bool:
        """True if it is over."""
        paging = verdict is not None and verdict.severity != "info"
        if verdict is not None:
            if paging and policy.severity:
                verdict.severity = policy.severity
            findings = report.findings + (dead_letters.findings if dead_letters else [])
            incident.consider(verdict, findings or verdict.borrowed, at, policy)
            incident.labels, incident.blur = report.labels, blur_of(report)
            incident.owner = owner_of(report, policy)
        incident.active, incident.judged = paging, at
        if verdict is None:
            incident.challenger = None
        if paging and verdict and incident.severity != "info":
            self._page(incident, verdict, at, policy)
        still_noted = verdict is not None and (incident.severity == "info" or verdict.aftermath)
        if paging or still_noted or not report.well:
            incident.well_since = None
            return False
        if incident.well_since is None:
            incident.well_since, incident.onsets = at, {}
            incident.recovered = max(report.at, dead_letters.at) if dead_letters else report.at
        hold = max(policy.resolve_after, incident.verdict.proof)
        if incident.subject.system == System.MONITOR:
            hold = 0  # an input says only once that it is back
        root = self._linked(incident.root)
        return at - incident.well_since >= hold and not (root and root.active)

    def _page(self, incident: IncidentState, verdict: Verdict, at: float, policy: Policy) -> None:
        """Page, unless that is muted or another incident already pages for this fault."""
        if incident.paged or is_muted(policy.mute, at):
            return
        if incident.was_removed and verdict.cause == Cause.SOURCE_SILENT:
            return
        leader = self._linked(incident.leader)
        if leader and outgrew(incident, leader):
            leader.affected = [name for name in leader.affected if name != incident.subject.name]
            incident.since, incident.leader, leader = verdict.since, None, None
        if leader is None:
            if incident.leader and verdict.aftermath:
                return  # its leader is over, and it is only catching up
            leader = self._join(incident)
        if leader is None:
            incident.paged, incident.leader = True, None
        else:
            leader.severity = worst(leader.severity, incident.severity)

    def _join(self, incident: IncidentState) -> IncidentState | None:
        """The incident that already pages this one's owner for the same fault."""
        subject, elsewhere = incident.subject, None
        for leader in self.incidents.values():
            if not leader.paged or leader.verdict.is_notice:
                continue
            shown = self._linked(leader.root) or leader
            is_root = shown is leader and leader.active and explains(incident, leader)
            is_effect = not is_root and explains(shown, incident)
            if not (is_root or is_effect or same_fault(leader, incident, self.troubled.values())):
                continue
            # What stands for many queues, or serves them, has an owner only if it names one.
            is_shared = subject.name == ALL_QUEUES or subject.system in NOT_QUEUES
            if incident.owner != leader.owner and (incident.owner or not is_shared):
                elsewhere = shown if is_effect else elsewhere
                continue
            if is_root:
                leader.root = incident.link
            elif subject.name != ALL_QUEUES and subject.name not in leader.affected:
                leader.affected.append(subject.name)
            incident.leader = leader.link
            return leader
        if elsewhere and elsewhere.subject.system in NOT_QUEUES:
            incident.root = elsewhere.link  # its own page, with the cause that another team has
        return None

    def _awaits_cluster(self, report: Report, at: float, policy: Policy) -> bool:
        """A group that stalled with its cluster waits for the cluster's verdict, briefly."""
        if report.subject.system != System.GROUP:
            return False
        for brokers in self.reports.get(System.KAFKA, {}).values():
            since, incident = brokers.troubled_since or -inf, self.incidents.get(brokers.subject)
            together = abs(onset(report) - since) <= TOGETHER / 2
            undecided = at - since < policy.restart + policy.pause and not (
                incident and incident.paged
            )
            if together and undecided:
                return True
        return False

    def _close(
        self,
        incident: IncidentState,
        at: float,
        report: Report,
        policy: Policy,
        gone: bool = False,
        successor: str = "",
    ) -> Incident | None:
        if incident.said:
            self.ended.append(self.current(incident, policy))
        del self.incidents[incident.subject]
        facts = published(report)
        lost = incident.title if gone else given_up(report, incident.verdict)
        return (
            incident.ending(at, lost, {} if lost else facts, policy, successor)
            if incident.said
            else None
        )


def _causes_first(subject: Subject) -> tuple[bool, bool, Subject]:
    """So that, of two incidents that open together, the cause leads."""
    return subject.system not in (System.KAFKA, *RESOURCES), subject.name == ALL_QUEUES, subject
