"""Context for other symptoms: where a backlog is."""

from collections import Counter

from stallwatch.detectors.symptom import Symptom
from stallwatch.schemas.phrases import duration, number
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.frames import dominant
from stallwatch.series.queue.past import QueuePast


class BacklogSplit(Symptom, kw_only=True):
    """How a backlog divides into not picked up, and picked up but unfinished."""

    detector = "backlog_split"
    worker: str | None = None  # that holds most of the work
    kind: str | None = None
    overdue: float = 0


def detect(queue: QueuePast, policy: Policy) -> BacklogSplit | None:
    now, jobs = queue.now, queue.jobs
    if now.waiting is None or now.running is None or not queue.measures(Queue.WAITING):
        return None
    if not now.waiting and now.running <= queue.baseline.peak_running and not queue.pauses.current:
        return None
    text = f"{number(now.waiting)} not picked up, {number(now.running)} picked up but unfinished."
    split = BacklogSplit(text=text, since=now.end, value=now.waiting)
    if jobs and (held := jobs.hung(now.end) or list(jobs.running)):
        oldest = jobs.jobs[held[0]]
        kind = f" ({oldest.kind})" if oldest.kind else ""
        ran = duration(now.end - oldest.since)
        worker = f" on {oldest.worker}" if oldest.worker else ""
        split.text += f" Job {held[0]}{kind} has run longest: {ran}{worker}."
        if holder := dominant(Counter(jobs.jobs[name].worker for name in held).items()):
            split.worker = holder
        held_kind = dominant(Counter(jobs.jobs[name].kind for name in held).items(), 0.9)
        if held_kind and len(held) >= 5 and len(jobs.waiting) > 1:
            split.kind = held_kind
    if jobs and len(jobs.running) <= queue.baseline.peak_running / 2:
        # Threads that hang one by one leave fewer at work. Lost events do not.
        split.overdue = sum(now.end - at < HOUR for at in jobs.overdue.values())
    return split
