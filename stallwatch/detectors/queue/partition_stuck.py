"""One partition of a consumer group is at a standstill."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.incident import STOPS
from stallwatch.schemas.phrases import count, duration, listing
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue import limits
from stallwatch.series.queue.partitions import Partition
from stallwatch.series.queue.past import QueuePast

UNCOMMITTED = Measure("Time that a partition has waited for a commit")


class PartitionStall(Symptom, kw_only=True):
    """A partition's commits have stopped, while the group's other partitions move."""

    detector = "partition_stall"
    offset: float = 0
    stuck: float = 1  # partitions


def detect_partition_stall(queue: QueuePast, policy: Policy) -> PartitionStall | NearMiss | None:
    now = queue.now
    if not now.waiting or len(queue.partitions) < 2:
        return None
    waits = [
        (since, name, _patience(queue, partition, policy))
        for name, partition in queue.partitions.items()
        if (since := partition.waiting_since) is not None and partition.seen == now.end
    ]
    if not waits:
        return None
    stuck = sorted((since, name) for since, name, limit in waits if now.end - since >= limit)
    if not stuck:
        since, _, limit = min(waits)
        return UNCOMMITTED.held(now.end - since, limit, "Its consumer may commit that seldom.")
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
    return PartitionStall(
        text=text,
        since=since,
        value=worst.lag,
        culprit=names[0],
        offset=worst.committed,
        stuck=len(names),
    )


def _patience(queue: QueuePast, partition: Partition, policy: Policy) -> float:
    """Members commit on their own schedules, so each partition has its own rhythm."""
    if len(partition.waits) < 2:
        overdue = partition.age() >= limits.objective(queue, policy)
        return (
            policy.pause
            if overdue
            else max(limits.patience(queue, policy), limits.objective(queue, policy))
        )
    rhythm = limits.commit_limit(partition) + queue.interval
    return limits.patience(queue, policy, max(rhythm, queue.pauses.longest(policy)))


def diagnose(case: QueueCase) -> Verdict | None:
    found = case.symptom(PartitionStall)
    if found is None:
        return None
    name, offset = found.culprit, found.offset
    others = found.stuck - 1
    summary = (
        f"{name} has been stuck at offset {offset:.0f} for {case.lasted(found)}"
        f" with {count(found.value or 0, 'record')} waiting, while other partitions move."
    )
    do = [
        f"Read the log of the member that owns {name}, and the record at offset {offset:.0f}.",
        "Mend the consumer, or save that record and commit past it.",
    ]
    if others:
        summary += f" {count(others, 'more partition')} stopped too."
        do.insert(0, "See whether one member owns all the stopped partitions; if so, restart it.")
    avoid = ["Adding consumers, or resetting the whole group's offsets."]
    return case.verdict(found, summary, do, avoid, facts={"offset": offset}, worsens_to=STOPS)


CAUSE = CauseSpec(
    name="partition_stuck",
    family=Family.QUEUE,
    detectors=(detect_partition_stall,),
    diagnose=diagnose,
    needs=(
        Need(
            (Queue.COMMITTED_OFFSET, Queue.END_OFFSET),
            "kafka_consumergroup_current_offset",
            only=(System.GROUP,),
        ),
    ),
    charts=("commits", "backlog", "wait"),
    runbook="""
Severity: warning. Needs: two of lag, committed offset and end offset, by partition.

One partition has records waiting and no commit, while others commit. Each partition is judged by its
own rhythm of commits. `facts.offset` is the record that it is stuck on.

1. If several stopped, see whether one member owns them all, and restart it.
2. Read that member's log, and the record at that offset.
3. Mend the consumer, or save the record and commit past it.

Do not add consumers, or reset the whole group's offsets.
""",  # noqa: E501
)
