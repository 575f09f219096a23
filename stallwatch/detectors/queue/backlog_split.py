"""How a backlog divides into not picked up, and picked up but unfinished."""

from collections import Counter

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import duration, number
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.frames import dominant
from stallwatch.series.queue.past import QueuePast


def detect(queue: QueuePast, policy: Policy) -> Finding | None:
    now, jobs = queue.now, queue.jobs
    if now.waiting is None or now.running is None or not queue.measures(Queue.WAITING):
        return None
    if not now.waiting and now.running <= queue.norms.peak_running and not queue.stalls.current:
        return None
    text = f"{number(now.waiting)} not picked up, {number(now.running)} picked up but unfinished."
    details: Facts = {}
    if jobs and (held := jobs.hung(now.end) or list(jobs.running)):
        oldest = jobs.jobs[held[0]]
        kind = f" ({oldest.kind})" if oldest.kind else ""
        worker = f" on {oldest.worker}" if oldest.worker else ""
        text += f" Job {held[0]}{kind} has run longest: {duration(now.end - oldest.since)}{worker}."
        if holder := dominant(Counter(jobs.jobs[name].worker for name in held).items()):
            details["worker"] = holder
        held_kind = dominant(Counter(jobs.jobs[name].kind for name in held).items(), 0.9)
        if held_kind and len(held) >= 5 and len(jobs.waiting) > 1:
            details["kind"] = held_kind
    if jobs and len(jobs.running) <= queue.norms.peak_running / 2:
        # Threads that hang one by one leave fewer at work. Lost events do not.
        details["overdue"] = sum(now.end - at < HOUR for at in jobs.overdue.values())
    return Finding("backlog_split", text, now.end, now.waiting, details=details)
