"""Retention drops records that a consumer group has not read."""

from stallwatch.detectors.cause import CauseSpec, Family
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.observed import ObservedQueue


class RecordsLost(Symptom):
    """The log's start has passed a partition's commit."""

    detector = "records_lost"
    is_stuck: bool = False


def detect_records_lost(queue: ObservedQueue, policy: Policy) -> RecordsLost | None:
    loss = queue.offsets and queue.offsets.loss
    if not loss or queue.now.end - loss.until > 2 * policy.pause:
        return None
    name = loss.partition.rstrip("/")
    return RecordsLost(
        text=f"Retention has dropped {count(loss.records, 'unread record')}, first on {name}.",
        since=loss.since,
        value=loss.records,
        culprit=name if loss.is_stuck else None,
        is_stuck=loss.is_stuck,
    )


def _diagnose(case: QueueCase, is_stuck: bool) -> Verdict | None:
    found = case.symptom(RecordsLost)
    if found is None or found.is_stuck != is_stuck:
        return None
    do = [
        "Raise the topic's retention now, so that no more is lost.",
        "Find why the partition is not read." if is_stuck else "Add consumers, or speed them up.",
        "Send the lost records again from where they came, if they matter.",
    ]
    avoid = ["Taking the fall in lag for recovery: those records were never read."]
    return case.verdict(
        found, found.text, do, avoid, severity="critical", aftermath=True, holds_up_work=False
    )


WHILE_STUCK = CauseSpec(
    name="partition_stuck",
    family=Family.QUEUE,
    detectors=(detect_records_lost,),
    diagnose=lambda case: _diagnose(case, is_stuck=True),
    charts=("backlog",),
    runbook="""
It is critical at once when retention drops records that were waiting on a partition whose commits
have stopped. That needs the log's oldest offset. Raise the retention first.
""",
)
WHILE_BEHIND = CauseSpec(
    name="under_capacity",
    family=Family.QUEUE,
    detectors=(detect_records_lost,),
    diagnose=lambda case: _diagnose(case, is_stuck=False),
    charts=("backlog",),
    runbook="""
It is critical at once when retention overtakes a consumer group that is still reading. That needs
the log's oldest offset. Raise the retention first.
""",
)
