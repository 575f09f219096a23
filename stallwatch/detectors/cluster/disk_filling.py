"""A broker is running out of disk."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import BrokerSymptom, ClusterCase
from stallwatch.detectors.cluster.wording import named
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.incident import Severity
from stallwatch.schemas.phrases import duration, percent, size
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory
from stallwatch.series.cluster.disk import Disk

FULL = 0.95
"""A few new segments, or one moved partition, take the rest."""
NOTICE = ((0.8, 6 * HOUR), (0.6, HOUR))
"""From this share used, this much time left is too little. Moving partitions takes hours, but
an emptier disk usually stops growing when retention sets in or a reassignment ends."""


class DiskGrowth(BrokerSymptom, kw_only=True):
    """A broker's disk is all but full, or will be soon."""

    detector = "disk_growth"
    disk: str | None = None
    full_in_seconds: float | None = None


def detect_disk_growth(history: ClusterHistory, policy: Policy) -> DiskGrowth | None:
    found = (_judge(disk) for disk in history.disks if disk.seen == history.now)
    return min(filter(None, found), key=_urgency, default=None)


def _urgency(found: DiskGrowth) -> float:
    return HOUR if found.full_in_seconds is None else found.full_in_seconds


def _judge(disk: Disk) -> DiskGrowth | None:
    share = NOTICE[-1][0] if disk.share is None else disk.share
    notice = next((seconds for least, seconds in NOTICE if share >= least), None)
    if notice is None:
        return None
    climb = disk.growth.climb()
    left = climb.seconds_to_fill(disk.room) if climb else None
    if share < FULL and (left is None or left > notice):
        return None

    text = f"Disk {disk.name}" if disk.name else "The disk"
    state = [f"is {percent(share)} full"] if disk.share is not None else []
    state += [f"has {size(disk.free_bytes)} free"] if disk.free_bytes is not None else []
    text += f" of {named([disk.broker])} {' and '.join(state)}."
    if left is not None:
        text += f" At this pace it is full in {duration(left)}."
        left = round(left, 0)
    since = climb.since if climb else disk.seen
    return DiskGrowth(
        text=text, since=since, value=disk.share, disk=disk.name or None, full_in_seconds=left
    ).blaming([disk.broker])


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(DiskGrowth)
    if found is None:
        return None
    left = found.full_in_seconds
    severity: Severity = "critical" if left is not None and left < HOUR else "warning"
    do = [
        "Find the largest topics with kafka-log-dirs.sh --describe, and shorten their retention.",
        f"Grow the disk, or move partitions off {found.broker('the broker')}.",
        "If compacted topics are what grows, check that the log cleaner is alive.",
    ]
    avoid = ["Deleting segment files by hand: the broker then takes the directory offline."]
    return case.verdict(found, "is running out of disk", do, avoid, severity)


CAUSE = CauseSpec(
    name="disk_filling",
    family=Family.KAFKA,
    detectors=(detect_disk_growth,),
    diagnose=diagnose,
    needs=(Need((Broker.DISK_USED_SHARE, Broker.DISK_FREE_BYTES), "the disks' free bytes"),),
    charts=("disk", "room"),
    runbook="""
Severity: warning; critical under 1 h. Pages when: a disk will be full soon, or is 95% full. Needs:
its used share or free bytes.

The troughs of the disk's use rise steadily, and it is full within 6 hours (from 80% used) or within
an hour (from 60%, or when only free bytes are known). `facts.full_in_seconds` is the time left.

1. Find the largest topics with `kafka-log-dirs.sh --describe`, and shorten their retention.
2. Grow the disk, or move partitions off it.
3. If compacted topics grow, check that the log cleaner is alive.

Do not delete segment files by hand.
""",
)
