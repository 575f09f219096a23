"""A leader's ISR changes keep failing, so that the shrink meters and gauges stay quiet."""

from stallwatch.detectors.cluster.wording import blame, named
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    refused = {
        name: since
        for name, node in history.roster.brokers().items()
        if (since := node.refused_isr_changes.lasted(policy.restart, samples=3)) is not None
    }
    if not refused:
        return None
    since = min(refused.values())
    text = f"ISR changes by {named(refused)} have kept failing for {duration(history.now - since)}."
    return Finding("isr_changes_refused", text, since, details=blame(refused))
