"""One job fails again and again, and nothing else gets done."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.past import TREND, QueuePast


def detect(queue: QueuePast, policy: Policy) -> Finding | None:
    now, jobs = queue.now, queue.jobs
    job = jobs.jobs.get(jobs.last_failed) if jobs else None
    if jobs is None or job is None or job.failures < 2 or now.succeeded:
        return None
    if now.end - job.stamp[0] > 2 * job.wasted / job.failures + queue.interval:
        return None  # its retries have ended, or are spaced out
    blocked = (now.waiting or 0) + (now.running or 0) - (jobs.last_failed in jobs.running)
    since, failed = now.end, 0.0
    for frame in reversed(queue.last(TREND)):
        if frame.succeeded or not (frame.waiting or frame.running):
            break
        since, failed = frame.start, failed + (frame.failed or 0)
    worked = job.wasted + now.end - jobs.running.get(jobs.last_failed, now.end)
    seconds = now.end - since
    # The failures are this job's, and it is what the time went on: not a retry now and then.
    if blocked < 1 or failed > job.failures or worked < seconds / 2:
        return None
    if seconds < max(queue.patience(policy), 3 * (queue.norms.service or 0)):
        return None
    kind = f" ({job.kind})" if job.kind else ""
    error = f" with {job.error}" if job.error else ""
    text = (
        f"Job {jobs.last_failed}{kind} has failed {count(job.failures, 'time')}{error},"
        f" and no other job has succeeded in {duration(seconds)}."
    )
    details: Facts = {"culprit": jobs.last_failed, "blocked": blocked, "worker": job.worker}
    return Finding("retry_loop", text, since, job.failures, details=details)
