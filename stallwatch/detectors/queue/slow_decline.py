"""A queue gets a little worse each day, and its habits would follow."""

from stallwatch.detectors.cause import CauseSpec, Family
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, percent
from stallwatch.schemas.policy import DEFAULT_OBJECTIVE, Policy
from stallwatch.series.queue.backlogs import MARGIN
from stallwatch.series.queue.failures import ABOVE_USUAL
from stallwatch.series.queue.past import QueuePast


class WaitDrift(Symptom):
    detector = "wait_drift"


class FailureDrift(Symptom):
    detector = "failure_drift"


def detect_wait_drift(queue: QueuePast, policy: Policy) -> WaitDrift | None:
    if not queue.is_reviewed or policy.objective:
        return None
    if (trend := queue.wait_drift.trend(DEFAULT_OBJECTIVE / 4, policy.false_pages)) is None:
        return None
    text = (
        f"The longest wait of a day has grown from {duration(trend.before)} to"
        f" {duration(trend.after)} in {duration(queue.now.end - trend.since)}."
    )
    return WaitDrift(text=text, since=trend.since, value=trend.after, expected=trend.before)


def detect_failure_drift(queue: QueuePast, policy: Policy) -> FailureDrift | None:
    if not queue.is_reviewed or policy.failure_share:
        return None
    if (trend := queue.failure_drift.trend(ABOVE_USUAL, policy.false_pages)) is None:
        return None
    text = (
        f"The share of attempts that fail has grown from {percent(trend.before)} to"
        f" {percent(trend.after)} in {duration(queue.now.end - trend.since)}."
    )
    return FailureDrift(text=text, since=trend.since, value=trend.after, expected=trend.before)


def diagnose(case: QueueCase) -> Verdict | None:
    if (found := case.symptom(WaitDrift) or case.symptom(FailureDrift)) is None:
        return None
    # Had it come at once, this much would have paged.
    least = DEFAULT_OBJECTIVE if isinstance(found, WaitDrift) else 0
    hurts = (found.value or 0) >= max(least, MARGIN * (found.expected or 0))
    return Verdict(
        severity="warning" if hurts else "info",
        since=case.report.at,
        summary=f"{case.title} is slowly getting worse. {found.text}",
        do=[
            "Find what has grown: the traffic, a table, the time that a job takes.",
            f"Add {case.workers} or mend that, or set an objective if the wait is acceptable.",
        ],
        is_notice=True,
    )


CAUSE = CauseSpec(
    name="slow_decline",
    family=Family.QUEUE,
    detectors=(detect_wait_drift, detect_failure_drift),
    diagnose=diagnose,
    charts=("flow", "wait", "failing"),
    runbook="""
Severity: `info`; a warning once it has doubled and, for a wait, passed 300 s. Needs: two weeks of
history.

The day's longest wait, or the share of attempts that fail, has risen day by day: the last week's is
one and a half times the first week's, of the last 60 days. It is told again at each such step.

1. Find what has grown: the traffic, a table, the time that a job takes.
2. Add workers or mend that. If the wait is acceptable, set an `objective`.
""",
)
