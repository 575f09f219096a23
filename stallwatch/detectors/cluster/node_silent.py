"""A broker or controller no longer reports, though the cluster does not miss it."""

from stallwatch.detectors.cluster.wording import blame, named, sentence
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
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
    details = blame(silent) | {"role": noun}
    return Finding("node_silent", sentence(text), since, len(silent), 0, details)
