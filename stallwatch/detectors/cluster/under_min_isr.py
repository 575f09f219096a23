"""Partitions have too few replicas in sync to take writes with acks=all."""

from stallwatch.detectors.cluster.wording import partitions_are
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    # Producers retry for two minutes by default, so a short spell loses nothing.
    since = history.replication.unwritable.lasted(policy.pause / 2)
    if since is None:
        return None
    short = history.replication.under_min_isr
    text = f"{partitions_are(short)} below the minimum ISR, so writes with acks=all are refused."
    return Finding("under_min_isr", text, since, short, 0)
