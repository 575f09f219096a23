"""One broker keeps leaving and coming back, each time for less than a restart may take."""

from stallwatch.detectors.cluster.wording import blame, named, sentence
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    for name, node in history.roster.nodes.items():
        # An upgrade restarts each broker twice, so it takes three.
        if len(node.outages) < 3:
            continue
        first, last = node.outages[-3], node.outages[-1]
        if last - first <= 5 * policy.restart and history.now - last <= 2.5 * policy.restart:
            text = f"{named([name])} has gone down 3 times in {duration(history.now - first)}"
            return Finding("restart_loop", sentence(text), first, 3, 0, blame([name]))
    return None
