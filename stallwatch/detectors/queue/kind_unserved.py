"""One kind of job waits, and no worker takes it."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.past import QueuePast


def detect(queue: QueuePast, policy: Policy) -> Finding | None:
    now, jobs = queue.now, queue.jobs
    if jobs is None or not now.age or now.age < queue.patience(policy):
        return None
    due = {kind: next(iter(waiting.values())) for kind, waiting in jobs.waiting.items() if waiting}
    held = {jobs.jobs[name].kind for name in jobs.running}
    for since, kind in sorted((since, kind) for kind, since in due.items() if kind):
        waited, waiting = now.end - since, len(jobs.waiting[kind])
        if waited < queue.patience(policy) or kind in held:
            continue
        unlisted = kind in queue.unregistered
        if any(f.kinds[kind].finished for f in queue.last(waited) if kind in f.kinds):
            continue
        if not unlisted and not _passed_over(queue, kind, since):
            continue
        why = "is in no worker's registry" if unlisted else "is passed over for newer jobs"
        text = f"{kind} {why}: {count(waiting, 'job')} of it waiting for up to {duration(waited)}."
        details: Facts = {"culprit": kind, "unlisted": unlisted}
        return Finding("kind_unserved", text, since, waiting, details=details)
    return None


def _passed_over(queue: QueuePast, kind: str, since: float) -> bool:
    assert queue.jobs is not None
    served = queue.jobs.served
    # A lone job of a kind that does run is more likely one whose events were lost.
    enough = len(queue.jobs.waiting[kind]) >= (3 if kind in served else 1)
    halfway = (since + queue.now.end) / 2
    return enough and any(at > halfway for other, at in served.items() if other != kind)
