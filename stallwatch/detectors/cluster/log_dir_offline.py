"""A broker has lost a disk."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import NO_MORE_RESTARTS, BrokerSymptom, ClusterCase
from stallwatch.detectors.cluster.wording import named
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory


class OfflineLogDirs(BrokerSymptom):
    """A broker has given up on a directory. It never takes one back, so one sample is enough."""

    detector = "offline_log_dirs"


def detect_offline_log_dirs(history: ClusterHistory, policy: Policy) -> OfflineLogDirs | None:
    broken = {name: n for name, n in history.roster.brokers().items() if n.dead_disk.current}
    if not broken:
        return None
    since = min(node.dead_disk.since or history.now for node in broken.values())
    dirs = sum(node.counts[Broker.OFFLINE_LOG_DIRS] for node in broken.values())
    what = "A log directory is" if dirs == 1 else f"{dirs:.0f} log directories are"
    text = f"{what} offline on {named(broken)}."
    return OfflineLogDirs(text=text, since=since, value=dirs, expected=0).blaming(broken)


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(OfflineLogDirs)
    if found is None:
        return None
    broker = found.broker("the broker")
    do = [
        f"Find the directory and its error in the log of {broker}: KafkaStorageException.",
        "Check that disk: full, read-only, unmounted or failed.",
        f"Repair or replace it, then restart {broker}. Nothing else brings a directory back.",
    ]
    return case.verdict(found, "has lost a disk", do, [NO_MORE_RESTARTS])


CAUSE = CauseSpec(
    name="log_dir_offline",
    family=Family.KAFKA,
    detectors=(detect_offline_log_dirs,),
    diagnose=diagnose,
    needs=(Need((Broker.OFFLINE_LOG_DIRS,), "OfflineLogDirectoryCount"),),
    charts=("replicas", "isr", "brokers"),
    runbook="""
Severity: warning. Pages when: at the first sample. Needs: OfflineLogDirectoryCount.

The broker runs, but has given up on the replicas in one directory. A broker with only one directory
stops instead, which is `broker_down`.

1. Find the `KafkaStorageException` in its log.
2. Check the disk: full, read-only, unmounted or failed.
3. Repair it and restart the broker. Nothing else brings a directory back.

Do not restart any other broker: it may hold the last replica that is in sync.
""",
)
