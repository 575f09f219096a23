"""The open incidents of one cluster: when each opens, pages, joins another and closes."""

from collections.abc import Callable
from math import inf

from msgspec import field

from stallwatch.detectors.cluster.node_silent import given_up
from stallwatch.detectors.queue.case import PUBLISHED
from stallwatch.detectors.verdict import Verdict
from stallwatch.incidents.context import add_context
from stallwatch.incidents.correlation import TOGETHER, explains, onset, outgrew, same_fault
from stallwatch.incidents.latest import Latest
from stallwatch.incidents.mute import is_muted
from stallwatch.incidents.state import IncidentState, Link, worst
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import ALL_QUEUES, RESOURCES, Subject, System

Policies = Callable[[Subject], Policy]
Excuse = Callable[[Subject, Exception], None]  # raises again, or lets the other subjects go on


class IncidentManager(Latest):
    lives: dict[Subject, IncidentState] = field(default_factory=dict)

    def step(
        self, at: float, reports: list[Report], policies: Policies, publish: bool, excuse: Excuse
    ) -> list[Incident]:
        for report in reports:
            self._file(report)
        homes = {r.subject if r.subject in self.lives else self._home(r) for r in reports}
        order = sorted(homes, key=_causes_first)
        messages = []
        for subject in order:
            try:
                if ending := self._advance(subject, at, policies(subject)):
                    messages.append(ending)
            except Exception as error:
                excuse(subject, error)
        for report in reports:
            if report.gone:
                self._forget(report.subject)
        leaders = [life.leader[0] for s in order if (life := self.lives.get(s)) and life.leader]
        restated = {report.subject for report in reports if report.restate}
        if publish:
            messages += self.news(at, [*order, *leaders], policies, restated, excuse)
        return messages

    def news(
        self,
        at: float,
        subjects: list[Subject],
        policies: Policies,
        restated: set[Subject],
        excuse: Excuse,
    ) -> list[Incident]:
        messages = []
        odd = [life for life in self.lives.values() if life.subject.system == System.METRIC]
        for subject in dict.fromkeys(subjects):
            life = self.lives.get(subject)
            if life is None or (life.said is None and life.well_since is not None):
                continue
            shown = self._linked(life.root) or life
            leader = self._linked(life.leader)
            if shown is life and life.root and not life.active:
                continue  # both are over: going back to the symptom would be no news
            try:
                restate = add_context(life, odd) or subject in restated
                if status := life.news(at, shown, leader.id if leader else "", restate):
                    messages.append(life.message(status, at, shown, policies(subject)))
            except Exception as error:
                excuse(subject, error)
        return messages

    def _linked(self, link: Link | None) -> IncidentState | None:
        life = self.lives.get(link[0]) if link else None
        return life if life and life.link == link else None

    def _advance(self, subject: Subject, at: float, policy: Policy) -> Incident | None:
        """Bring the subject's incident up to date. Returns its last message if it is over."""
        report, life = self._report(subject), self.lives.get(subject)
        assert report is not None
        if report.gone or policy.ignore:
            return self._close(life, at, report, policy, gone=True) if life else None
        dead_letters = self._report(self.dead_letter_queues.get(subject))
        verdict = self._diagnose(report, dead_letters, policy)
        paging = verdict is not None and verdict.severity != "info"
        if verdict is not None:
            if life is None:
                if self._awaits_cluster(report, at, policy):
                    return None
                life = self.lives[subject] = IncidentState.begin(subject, at, verdict)
            if paging and policy.severity:
                verdict.severity = policy.severity
            findings = report.findings + (dead_letters.findings if dead_letters else [])
            life.consider(verdict, findings or verdict.borrowed, at, policy)
            life.labels = report.labels
        if life is None:
            return None
        life.active = paging
        if verdict is None:
            life.challenger = None
        if paging and verdict and life.severity != "info":
            self._page(life, verdict, at, policy)
        still_noted = verdict is not None and (life.severity == "info" or verdict.aftermath)
        if paging or still_noted or not report.well:
            life.well_since = None
            return None
        if life.well_since is None:
            life.well_since = at
            life.recovered = max(report.at, dead_letters.at) if dead_letters else report.at
        hold = max(policy.resolve_after, life.verdict.proof)
        if subject.system == System.MONITOR:
            hold = 0  # an input says only once that it is back
        root = self._linked(life.root)
        if at - life.well_since < hold or (root and root.active):
            return None
        return self._close(life, at, report, policy, gone=False)

    def _page(self, life: IncidentState, verdict: Verdict, at: float, policy: Policy) -> None:
        """Page, unless that is muted or another incident already pages for this fault."""
        if life.paged or is_muted(policy.mute, at):
            return
        leader = self._linked(life.leader)
        if leader and outgrew(life, leader):
            leader.affected = [name for name in leader.affected if name != life.subject.name]
            life.since, life.leader, leader = verdict.since, None, None
        if leader is None:
            if life.leader and verdict.aftermath:
                return  # its leader is over, and it is only catching up
            leader = self._join(life)
        if leader is None:
            life.paged, life.leader = True, None
        else:
            leader.severity = worst(leader.severity, life.severity)

    def _join(self, life: IncidentState) -> IncidentState | None:
        for leader in self.lives.values():
            if not leader.paged:
                continue
            shown = self._linked(leader.root) or leader
            if shown is leader and leader.active and explains(life, leader):
                leader.root = life.link
            elif explains(shown, life) or same_fault(leader, life, self.troubled.values()):
                if life.subject.name != ALL_QUEUES and life.subject.name not in leader.affected:
                    leader.affected.append(life.subject.name)
            else:
                continue
            life.leader = leader.link
            return leader
        return None

    def _awaits_cluster(self, report: Report, at: float, policy: Policy) -> bool:
        """A group that stalled with its cluster waits for the cluster's verdict, briefly."""
        if report.subject.system != System.GROUP:
            return False
        for brokers in self.reports.get(System.KAFKA, {}).values():
            since, life = brokers.troubled_since or -inf, self.lives.get(brokers.subject)
            together = abs(onset(report) - since) <= TOGETHER / 2
            undecided = at - since < policy.restart + policy.pause and not (life and life.paged)
            if together and undecided:
                return True
        return False

    def _close(
        self, life: IncidentState, at: float, report: Report, policy: Policy, gone: bool
    ) -> Incident | None:
        del self.lives[life.subject]
        facts = {name: report.vitals[name] for name in PUBLISHED if name in report.vitals}
        lost = life.title if gone else given_up(report, life.verdict)
        return life.ending(at, lost, {} if lost else facts, policy) if life.said else None


def _causes_first(subject: Subject) -> tuple[bool, bool, Subject]:
    """So that, of two incidents that open together, the cause leads."""
    return subject.system not in (System.KAFKA, *RESOURCES), subject.name == ALL_QUEUES, subject
