"""A broker is gone for longer than a restart, and the cluster misses it."""

from stallwatch.detectors.cluster.suspects import suspects
from stallwatch.detectors.cluster.wording import blame, named, partitions_are, sentence
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    replication, roster, down = history.replication, history.roster, history.down()
    if replication.under_replicated == 0 and not replication.offline:
        return None  # it held nothing, or only its exporter is gone
    since = min(down.values()) if down else roster.short.lasted(0)
    if since is None or history.now - since < policy.restart:
        return None
    missing = max(len(down), roster.missing or 0)
    who = named(down) if len(down) == missing else count(missing, "broker")
    verb = "has" if missing == 1 else "have"
    text = f"{who} {verb} been gone for {duration(history.now - since)}"
    if replication.under_replicated:
        text += f", and {partitions_are(replication.under_replicated)} under-replicated"
    clue, details = "", blame(down)
    if not down and 0 < roster.active < len(roster.brokers()):
        clue, details = suspects(history, history.now)  # it is fenced, yet still reports
    return Finding("broker_missing", sentence(text) + clue, since, missing, 0, details)
