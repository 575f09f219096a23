"""More than one controller claims to be active."""

from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration, listing
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory
from stallwatch.series.cluster.roster import LINGER


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    # A dead controller's last claim stands beside its successor's until it is missed.
    since = history.quorum.split.lasted(policy.pause / 2, samples=LINGER + 1)
    if since is None:
        return None
    active = history.quorum.active
    text = f"{len(active)} controllers have been active for {duration(history.now - since)}"
    if names := sorted(set(active) - {""}):
        text += f": {listing(names)}"
    return Finding("controller_rivals", f"{text}.", since, len(active), 1)
