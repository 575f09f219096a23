"""A database has nearly all the connections that it allows."""

from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.resource import ResourceHistory


def detect(history: ResourceHistory, policy: Policy) -> Finding | None:
    # In a deploy, old and new processes hold their connections side by side for a while.
    since = history.crowded.lasted(policy.pause)
    used, most = history.connections, history.max_connections
    if since is None or used is None or most is None:
        return None
    text = (
        f"Connections have been near the maximum for {duration(history.now - since)}:"
        f" {used:,.0f} of {most:,.0f} are in use."
    )
    return Finding("connection_limit", text, since, used, most)
