"""RabbitMQ's plain /metrics adds all queues together. The sum shows a backlog, but not why."""

from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict


def backlog(case: QueueCase, found: Symptom) -> Verdict:
    """One dead queue among busy ones adds up to the same numbers as too few consumers."""
    summary = f"a backlog has built up in one or more queues.{case.backlog()}"
    avoid = ["Scaling by these sums: a queue whose consumers are dead or stuck looks the same."]
    return case.verdict(found, summary, [], avoid, aftermath=True)
