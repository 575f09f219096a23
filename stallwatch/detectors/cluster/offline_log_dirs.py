"""A broker has given up on a log directory. It never takes one back, so one sample is enough."""

from stallwatch.detectors.cluster.wording import blame, named
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    broken = {name: n for name, n in history.roster.brokers().items() if n.dead_disk.current}
    if not broken:
        return None
    since = min(node.dead_disk.since or history.now for node in broken.values())
    dirs = sum(node.counts[Broker.OFFLINE_LOG_DIRS] for node in broken.values())
    what = "A log directory is" if dirs == 1 else f"{dirs:.0f} log directories are"
    text = f"{what} offline on {named(broken)}."
    return Finding("offline_log_dirs", text, since, dirs, 0, blame(broken))
