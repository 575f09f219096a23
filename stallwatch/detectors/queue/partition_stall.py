"""A partition's commits have stopped, while the group's other partitions move."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import count, duration, listing
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.partitions import Partition
from stallwatch.series.queue.past import QueuePast


def detect(queue: QueuePast, policy: Policy) -> Finding | None:
    now = queue.now
    if not now.waiting or len(queue.partitions) < 2:
        return None
    stuck = sorted(
        (since, name)
        for name, partition in queue.partitions.items()
        if (since := partition.waiting_since) is not None
        and partition.seen == now.end
        and now.end - since >= _patience(queue, partition, policy)
    )
    if not stuck:
        return None
    since, name = stuck[0]
    moving = sum(p.committed_at > (since + now.end) / 2 for p in queue.partitions.values())
    if not moving:
        return None
    worst, names = queue.partitions[name], [name.rstrip("/") for _, name in stuck]
    text = (
        f"{names[0]} has stayed at offset {worst.committed:.0f} for {duration(now.end - since)}"
        f" with {count(worst.lag, 'record')} behind it, while"
        f" {count(moving, 'other partition')} moved on."
    )
    if len(names) > 1:
        text += f" Also stopped: {listing(names[1:])}."
    details: Facts = {"culprit": names[0], "offset": worst.committed, "stuck": len(names)}
    return Finding("partition_stall", text, since, worst.lag, details=details)


def _patience(queue: QueuePast, partition: Partition, policy: Policy) -> float:
    """Members commit on their own schedules, so each partition has its own rhythm."""
    if len(partition.waits) < 2:
        overdue = partition.age() >= queue.objective(policy)
        return policy.pause if overdue else max(queue.patience(policy), queue.objective(policy))
    rhythm = min(max(partition.waits), queue.critical_after(policy))
    return max(queue.patience(policy), 1.5 * rhythm + queue.interval)
