"""From a Kafka cluster's findings to one cause."""

from stallwatch.detectors.diagnosis.cluster import brokers, control, service
from stallwatch.detectors.diagnosis.cluster.case import Case
from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.policy import Policy

RULES = (
    # Nothing else can be put right without a controller, and lost data must not go unsaid.
    ("controller_absent", control.no_controller),
    ("unclean_elections", control.unclean_election),
    ("leaderless_partitions", brokers.partitions_offline),
    ("under_min_isr", brokers.partitions_offline),
    ("controller_rivals", control.split_controller),
    # A lost disk or broker explains replicas that are out of sync.
    ("offline_log_dirs", brokers.log_dir_offline),
    ("broker_missing", brokers.broker_down),
    ("restart_loop", brokers.broker_unstable),
    ("controller_load", control.election_storm),
    ("isr_churn", brokers.isr_flapping),
    ("under_replication", brokers.replica_lagging),
    ("isr_changes_refused", control.isr_changes_refused),
    # All of those make requests slow or fail.
    ("failed_requests", service.request_failures),
    ("request_time", service.slow_requests),
    ("disk_growth", service.disk_filling),
    ("node_silent", service.node_silent),
    ("traffic_shift", service.traffic_shift),
)


def diagnose(report: Report, policy: Policy) -> Verdict | None:
    for detector, rule in RULES:
        if found := report.finding(detector):
            return rule(Case(report, found, policy))
    return None


def given_up(report: Report, verdict: Verdict) -> str | None:
    """The node whose silence ended only because it is no longer waited for."""
    node, at = report.vitals.get("given_up"), report.vitals.get("given_up_at")
    if verdict.cause is not Cause.SOURCE_SILENT or not isinstance(at, int | float):
        return None
    was_silent = at > verdict.since and verdict.facts.get("culprit", node) == node
    return f"{node} of {report.subject.name}" if was_silent else None
