"""Workers whose metrics are gone."""

from stallwatch.detectors.symptom import Symptom
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue import limits
from stallwatch.series.queue.past import QueuePast


class WorkersVanished(Symptom):
    """All that the workers report is gone, while producers still report arrivals."""

    detector = "workers_vanished"


def detect(queue: QueuePast, policy: Policy) -> WorkersVanished | None:
    arrived, seconds = queue.arrived_unmeasured, queue.now.end - queue.last_measured
    if not queue.last_measured or arrived < 1 or seconds < limits.patience(queue, policy):
        return None
    text = (
        f"The workers' metrics vanished {duration(seconds)} ago,"
        f" and producers have queued {count(arrived, 'job')} since."
    )
    return WorkersVanished(text=text, since=queue.last_measured, value=round(arrived, 0))
