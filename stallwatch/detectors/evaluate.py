"""Runs the registry's causes: their detectors, their diagnoses and their needs."""

from collections.abc import Mapping
from operator import attrgetter

from stallwatch.detectors import threshold
from stallwatch.detectors.cause import FAMILIES, Case, Family, family_of
from stallwatch.detectors.causes import Causes, Plan
from stallwatch.detectors.cluster.case import ClusterCase
from stallwatch.detectors.near_miss import NearMiss
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.queue.screen import GROUPS, signs
from stallwatch.detectors.registry import CAUSES
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.detectors.wording import PER_OBJECT, WORDS, is_summed, own_advice
from stallwatch.schemas.findings import Finding, Report
from stallwatch.schemas.incident import SEVERITIES
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import ALL_QUEUES, Subject
from stallwatch.series.history import History
from stallwatch.series.queue.names import dead_letter_source
from stallwatch.series.queue.observed import ObservedQueue

CASES: dict[Family, type[Case]] = {Family.QUEUE: QueueCase, Family.KAFKA: ClusterCase}


_QUEUE = Family.QUEUE  # a member of an enum is slow to look up
_causes = Causes(CAUSES)


def causes() -> Causes:
    return _causes


def use(in_force: Causes) -> None:
    """For the whole process, before it judges anything."""
    global _causes
    _causes = in_force


def needs_calm_steps() -> bool:
    """Whether some detector must be asked even about a queue that shows no sign."""
    plan = _causes.plans[_QUEUE]
    return bool(plan.plugin_detectors or plan.screened((False,) * len(GROUPS)))


def detect(
    subject: Subject, history: History, policy: Policy
) -> tuple[list[Finding], list[Finding]]:
    """Our own findings, from which a history learns, and those with the plugins' added."""
    plan = _causes.plans[FAMILIES.get(subject.system, _QUEUE)]
    detectors, symptoms = plan.detectors, []
    if type(history) is ObservedQueue:
        detectors = plan.screened(signs(history))
    for detector in detectors:
        if symptom := detector(history, policy):
            symptoms.append(symptom)
    found = _in_context(symptoms, plan, history, policy) if symptoms else []
    if plan.plugin_detectors or plan.plugin_context:
        return found, _with_plugins(found, plan, history, policy)
    return found, found


def _in_context(
    symptoms: list[Symptom], plan: Plan, history: History, policy: Policy
) -> list[Finding]:
    symptoms += [symptom for each in plan.context if (symptom := each(history, policy))]
    if type(history) is not ObservedQueue:
        symptoms.sort(key=attrgetter("detector"))  # as incidents list them
    return [symptom.finding() for symptom in symptoms]


def near_misses(subject: Subject, history: History, policy: Policy) -> list[NearMiss]:
    """The nearest first. The detectors are asked again, so that `detect` pays nothing for this."""
    results = (each(history, policy) for each in _causes.plans[family_of(subject.system)].detectors)
    return sorted((each for each in results if isinstance(each, NearMiss)), key=lambda m: -m.share)


def _with_plugins(
    found: list[Finding], plan: Plan, history: History, policy: Policy
) -> list[Finding]:
    found = found + [new for each in plan.plugin_detectors if (new := each(history, policy))]
    return found and found + [new for each in plan.plugin_context if (new := each(history, policy))]


def diagnose(
    report: Report,
    policy: Policy,
    dead_letters: Report | None,
    cluster: Mapping[str, Mapping[str, Report]],
) -> Verdict | None:
    """The first verdict that would page, or else the first of any."""
    family = family_of(report.subject.system)
    case, noted = CASES.get(family, Case)(report, policy, dead_letters, cluster), None
    for cause in filter(case.admits, _causes.plans[family].causes):
        if verdict := cause.diagnose(case):
            verdict.cause = cause.name
            verdict.do = [*verdict.do, *own_advice(report, cause.name)]
            if verdict.severity != "info":
                if rule := threshold.diagnose(case):
                    verdict.severity = max(verdict.severity, rule.severity, key=SEVERITIES.index)
                return verdict
            noted = noted or verdict
    return noted


def blind_spots(
    subject: Subject, signals: set[str], job_events: bool, shared: set[str]
) -> dict[str, str]:
    """The causes that cannot be found for a subject, and what data would change that.

    `shared` holds the signals that the system reports for all its queues together.
    """
    if is_summed(subject):
        return dict.fromkeys(WORDS[subject.system], PER_OBJECT)
    if job_events or subject.name == ALL_QUEUES or dead_letter_source(subject.name) is not None:
        return {}
    known, missing = signals | shared, {}
    for cause in _causes.plans[family_of(subject.system)].causes:
        needs = (need for need in cause.needs if need.holds_for(subject.system))
        if remedies := [need.remedy for need in needs if known.isdisjoint(need.any_of)]:
            missing[cause.name] = " and ".join(remedies)
    return missing
