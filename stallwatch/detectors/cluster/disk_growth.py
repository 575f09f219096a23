"""A broker's disk is all but full, or will be soon."""

from stallwatch.detectors.cluster.wording import blame, named
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration, percent, size
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.series.cluster import ClusterHistory
from stallwatch.series.cluster.disk import Disk

FULL = 0.95
"""A few new segments, or one moved partition, take the rest."""
NOTICE = ((0.8, 6 * HOUR), (0.6, HOUR))
"""From this share used, this much time left is too little. Moving partitions takes hours, but
an emptier disk usually stops growing when retention sets in or a reassignment ends."""


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    found = (_judge(disk) for disk in history.disks if disk.seen == history.now)
    return min(filter(None, found), key=_urgency, default=None)


def _urgency(finding: Finding) -> float:
    left = finding.details.get("full_in_seconds")
    return left if isinstance(left, int | float) else HOUR


def _judge(disk: Disk) -> Finding | None:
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
    details = blame([disk.broker]) | ({"disk": disk.name} if disk.name else {})
    if left is not None:
        text += f" At this pace it is full in {duration(left)}."
        details["full_in_seconds"] = round(left, 0)
    since = climb.since if climb else disk.seen
    return Finding("disk_growth", text, since, disk.share, None, details)
