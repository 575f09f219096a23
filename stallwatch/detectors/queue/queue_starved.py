"""A queue's workers serve another queue instead."""

from stallwatch.detectors.cause import CauseSpec, Family
from stallwatch.detectors.queue import stall, zero_throughput
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.incident import STOPS


def diagnose(case: QueueCase) -> Verdict | None:
    found = stall.stalled(case)
    if found is None or (other := stall.rival_of(case)) is None:
        return None
    lasted = case.lasted(found)
    summary = f"it has gone unserved for {lasted} while its workers are busy with {other}."
    do = [
        f"Give {case.name} workers of its own, or weights in place of a strict order.",
        f"Find why {other} is so busy, and add workers if that will last.",
    ]
    avoid = [f"Restarting the workers: they are healthy, and will go back to {other}."]
    facts = stall.breach(case) | {"culprit": other}
    return case.verdict(found, summary + case.backlog(), do, avoid, facts=facts, worsens_to=STOPS)


CAUSE = CauseSpec(
    name="queue_starved",
    family=Family.QUEUE,
    detectors=(zero_throughput.detect,),
    diagnose=diagnose,
    charts=("flow", "backlog", "wait", "workers"),
    runbook="""
Severity: warning. Needs: Sidekiq or Celery metrics of both queues, or job events with `worker`.

A queue gets nothing, while the workers that it shares serve a queue that has a backlog or has taken
over their time. That queue is the culprit.

1. Give the starved queue its own workers, or weights in place of a strict order.
2. Find why the other is so busy, and add workers if that will last.

Do not restart the workers: they are healthy, and will go back to the other queue.
""",
)
