"""`source_silent` for one node of a cluster that still reports."""

from msgspec import convert

from stallwatch.detectors.cause import CauseSpec, Family
from stallwatch.detectors.cluster.case import (
    BrokerSymptom,
    ClusterCase,
    Vitals,
)
from stallwatch.detectors.cluster.wording import named, sentence
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.findings import Report
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


class NodeSilent(BrokerSymptom):
    """A broker or controller no longer reports, though the cluster does not miss it."""

    detector = "node_silent"


def detect_node_silent(history: ClusterHistory, policy: Policy) -> NodeSilent | None:
    down = history.down()
    silent = {
        name: since
        for name, since in history.roster.away().items()
        if name not in down and history.now - since >= policy.restart
    }
    if not silent:
        return None
    since = min(silent.values())
    noun = "broker" if any(history.roster.nodes[n].is_broker for n in silent) else "controller"
    text = f"nothing has come from {named(silent, noun)} for {duration(history.now - since)}"
    if noun == "broker" and history.replication.under_replicated == 0:
        text += ", yet the other brokers miss no replica"
    return NodeSilent(
        text=sentence(text), since=since, value=len(silent), expected=0, role=noun
    ).blaming(silent)


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(NodeSilent)
    if found is None:
        return None
    role = found.role
    do = [f"Check that the {role} runs, and then its exporter and the scrape of it."]
    if role == "broker":
        do.append("If it was removed on purpose, nothing needs doing: it is forgotten in 6 h.")
    avoid = [
        "Taking the cluster for healthy: the partitions that it leads are not being watched."
        if role == "broker"
        else "Restarting another controller: the quorum may have none to spare."
    ]
    return case.verdict(found, f"has a silent {role}", do, avoid)


def given_up(report: Report, verdict: Verdict) -> str | None:
    """The node whose silence ended only because it is no longer waited for."""
    vitals = convert(report.vitals, Vitals)
    node, at = vitals.given_up, vitals.given_up_at
    if verdict.cause != CAUSE.name or at is None:
        return None
    was_silent = at > verdict.since and verdict.facts.get("culprit", node) == node
    return f"{node} of {report.subject.name}" if was_silent else None


CAUSE = CauseSpec(
    name="source_silent",
    family=Family.KAFKA,
    detectors=(detect_node_silent,),
    diagnose=diagnose,
    runbook="""
Severity: warning. Pages when: one node does not report for 4 min, and the cluster does not miss it.

A broker whose series stop while the others miss no replica has lost its exporter, and the partitions
that it leads are not being watched. A dedicated controller that stops reporting may really be down.
Check the process, then the exporter and the scrape. After 6 hours the node is forgotten, and the
incident closes as `gone`, unless no node that reports is the active controller.

Nothing pages for a broker that was drained before it left, or that the cluster's own count drops
while no replica is missed, or for one whose place a new instance takes, as when a pod's address
changes.
""",  # noqa: E501
)
