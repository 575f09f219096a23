"""A consumer group on MSK does not become stable."""

from stallwatch.detectors.cause import CauseSpec, Family
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.source_silent import Silence, msk_reports
from stallwatch.detectors.verdict import Verdict


def diagnose(case: QueueCase) -> Verdict | None:
    found = case.symptom(Silence)
    if found is None or not msk_reports(case, found):
        return None
    summary = (
        f"MSK has left out its lag for {case.lasted(found)} while it reports all else,"
        " as it does when a group is stuck rebalancing."
    )
    do = [
        f"Confirm it: kafka-consumer-groups.sh --describe --state --group {case.name}.",
        "Find the member that keeps leaving: it crashes, or exceeds max.poll.interval.ms.",
        "If the group was deleted on purpose, nothing: this closes as gone after a day.",
    ]
    avoid = ["Adding consumers: each one that joins starts another rebalance."]
    return case.verdict(found, summary, do, avoid, severity="critical")


CAUSE = CauseSpec(
    name="workers_stuck",
    family=Family.QUEUE,
    diagnose=diagnose,
    charts=("backlog",),
    runbook="""
MSK reports no lag for a group that is rebalancing. So an active group whose lag is missing for five
minutes, while MSK reports its brokers or other groups, is stuck. Find the member that keeps leaving.
""",  # noqa: E501
)
