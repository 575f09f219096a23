"""No controller is active."""

from stallwatch.detectors.cluster.wording import named
from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    # A failover takes seconds in KRaft, and a session's time-out and a reload with ZooKeeper.
    since = history.quorum.headless.lasted(policy.pause / 3)
    if since is None:
        return None
    text = f"No controller has been active for {duration(history.now - since)}"
    away = [name for name in history.roster.away() if history.roster.nodes[name].is_controller]
    if away:
        text += f", and nothing comes from {named(away, 'controller')}"
    details: Facts = {"controllers_away": sorted(away)} if away else {}
    return Finding("controller_absent", f"{text}.", since, 0, 1, details)
