"""Partitions have no leader."""

from stallwatch.detectors.cluster.wording import partitions_are
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    # Only long enough to outlast an election: every second of it is an outage.
    since = history.replication.leaderless.lasted(policy.pause / 10)
    if since is None:
        return None
    offline = history.replication.offline
    text = f"{partitions_are(offline)} without a leader, and can be neither read nor written."
    return Finding("leaderless_partitions", text, since, offline, 0)
