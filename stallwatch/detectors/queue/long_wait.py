"""A queue's work waits long as a matter of habit, which its owner should hear once."""

from stallwatch.detectors.cause import CauseSpec, Family
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import DEFAULT_OBJECTIVE, Policy
from stallwatch.series.queue import habits, limits
from stallwatch.series.queue.past import QueuePast


class LongWait(Symptom):
    detector = "long_wait"


def detect(queue: QueuePast, policy: Policy) -> LongWait | None:
    if not queue.is_reviewed or queue.wait_is_told or policy.objective:
        return None
    if (wait := habits.usual_wait(queue)) <= DEFAULT_OBJECTIVE:
        return None
    text, limit = habits.sentence(queue, policy), limits.habitual_wait(queue, policy)
    return LongWait(text=text, since=queue.now.end, value=wait, expected=limit)


def diagnose(case: QueueCase) -> Verdict | None:
    if (found := case.symptom(LongWait)) is None:
        return None
    summary = (
        f"{case.title} {found.text[0].lower()}{found.text[1:]} That is taken as its habit, and"
        f" for now pages nobody below {duration(found.expected or 0)}. To make it a fault, set"
        ' objective = "5m" for it.'
    )
    do = ["Nothing, if that wait is acceptable. Otherwise set its objective in [[subjects]]."]
    return Verdict(severity="info", since=found.since, summary=summary, do=do, is_notice=True)


CAUSE = CauseSpec(
    name="long_wait",
    family=Family.QUEUE,
    detectors=(detect,),
    diagnose=diagnose,
    charts=("backlog", "wait"),
    runbook="""
Severity: `info`, once for each queue.

The queue has shown a habit of waits above 300 s, and they no longer page. The summary says what was
learned.

1. If that wait is not acceptable, give the queue an [`objective`](../settings.md#policies).
""",
)
