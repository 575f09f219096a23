"""All that the workers report is gone, while producers still report arrivals."""

from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.past import QueuePast


def detect(queue: QueuePast, policy: Policy) -> Finding | None:
    arrived, seconds = queue.arrived_unmeasured, queue.now.end - queue.last_measured
    if not queue.last_measured or arrived < 1 or seconds < queue.patience(policy):
        return None
    text = (
        f"The workers' metrics vanished {duration(seconds)} ago,"
        f" and producers have queued {count(arrived, 'job')} since."
    )
    return Finding("workers_vanished", text, queue.last_measured, round(arrived, 0))
