"""Jobs are given up on, though the queue flows."""

from msgspec.structs import replace

from stallwatch.baselines.counts import NEW_NORMAL
from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.queue import dead_letter_growth
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.incident import Cause, Severity
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Queue


def diagnose(case: QueueCase) -> Verdict | None:
    found = dead_letter_growth.dying(case)
    if found is None:
        return None
    place = f" They are in {case.dead_letters.subject.name}." if case.dead_letters else ""
    do = [
        "Open a few of the newest dead letters, and find the error that they share.",
        "Fix that, then redrive them.",
    ]
    if case.system == System.SQS:
        do.append("Mind the retention: on a standard queue it runs from the original send.")
    avoid = [
        "Redriving before the fix: they will die again.",
        "Purging: these are the only copies.",
    ]
    # One among many is a bad message, which can wait for the morning. A second is a pattern.
    lone = (found.value or 0) < 2 and case.job_spacing() < case.objective
    severity: Severity = "info" if lone else "warning"
    verdict = case.verdict(
        found,
        found.text + place,
        do,
        avoid,
        severity=severity,
        facts=dead_letter_growth.facts(case),
        size=found.value,
        aftermath=True,
        holds_up_work=False,
        longest_proof=6 * HOUR,
        worsens_to=(Cause.PROCESSING_FAILURES,),
    )
    return replace(verdict, normal_after=NEW_NORMAL)


CAUSE = CauseSpec(
    name="dead_letters",
    family=Family.QUEUE,
    detectors=(dead_letter_growth.detect,),
    all_queues=True,
    diagnose=diagnose,
    needs=(
        Need(
            (Queue.DEAD, Queue.DIED), "the size of the dead set", unless=(System.SQS, System.GROUP)
        ),
    ),
    charts=("dead", "failing"),
    runbook="""
Severity: warning; `info` for a single one on a busy queue. Needs: a dead-letter queue's depth, the
dead set's size, or `dead` job events.

Jobs are given up on more than twice as fast as usual, beyond what their clumps explain. A pile that
does not grow is nothing, however old. Arrivals in a dead-letter queue are its growth plus its
deletes, so they are found where it has a consumer.

A dead-letter queue is known by `dlq`, `dlt` or `dead-letter` in its name, by its source's
`dead_letter_queue` setting, or by the redrive policy that the SQS source reads. The incident's
subject is the source queue if that is watched.

1. Open a few of the newest dead letters, and find the error that they share.
2. Fix that, then redrive. On a standard SQS queue, retention runs from the original send.

Do not redrive before the fix, or purge: these are the only copies.
""",
)
