"""Work that does not finish."""

from stallwatch.detectors.queue.events_stopped import stream_ended
from stallwatch.detectors.symptom import Symptom
from stallwatch.schemas.phrases import count, duration, number
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.past import QueuePast
from stallwatch.series.queue.stalls import Stall

SURELY = 10  # finishes that were due: chance gives none about once in 20,000 times
MANY = 5  # jobs that cannot all be unusually long ones


class ZeroThroughput(Symptom):
    """There is work, and none of it finishes, or only a trickle."""

    detector = "zero_throughput"


def detect(queue: QueuePast, policy: Policy) -> ZeroThroughput | None:
    now, stall = queue.now, queue.stalls.current
    if stall is None or now.moved is None or now.end - stall.since < policy.pause:
        return None
    since = _waiting_in_vain(queue, stall, policy) or _held_in_vain(queue, stall, policy)
    if since is None or stream_ended(queue, policy):
        return None
    seconds, usual = now.end - since, queue.norms.throughput.usual()
    if stall.finished:
        pending = (now.waiting or 0) + (now.running or 0)
        if pending * seconds / stall.finished < queue.objective(policy):
            return None
    expected = usual * seconds if usual and usual * seconds >= 1 else None
    if now.finished is None:
        text = f"The head of the queue has not moved for {duration(seconds)}"
    elif round(stall.finished):
        text = f"Only {count(stall.finished, 'attempt')} finished in {duration(seconds)}"
    else:
        text = f"Nothing has finished in {duration(seconds)}"
    text += f" (usually {number(expected)})." if expected else "."
    return ZeroThroughput(text=text, since=since, value=round(stall.finished, 0), expected=expected)


def _waiting_in_vain(queue: QueuePast, stall: Stall, policy: Policy) -> float | None:
    now, since = queue.now, stall.waiting_since
    if since is None:
        return None
    if queue.jobs and now.age is not None:
        since = max(since, now.end - now.age)
    elif (now.waiting or 0) <= 2 and now.age is None and not stall.arrived:
        return None  # depth is approximate, and nothing else says that anything is there
    unknown_run_time = 0 if queue.plainly_stopped(policy) else queue.objective(policy)
    if now.held and now.end - stall.since < (_run_time(queue, policy) or unknown_run_time):
        return None
    if now.end - since < queue.patience(policy):
        return None
    return stall.since if now.held else since


def _held_in_vain(queue: QueuePast, stall: Stall, policy: Policy) -> float | None:
    """Nothing need wait, if workers claim all that comes or no one reports what is queued."""
    now, norms = queue.now, queue.norms
    running, seconds = now.running or 0, now.end - stall.since
    if running < max(norms.peak_running, 1 if queue.jobs else MANY):
        return None  # workers are free, so at worst a job is long or its last event was lost
    run_time = _run_time(queue, policy)
    if run_time is None:
        overdue = running >= 4 * MANY and seconds >= queue.critical_after(policy)
    elif (norms.throughput.usual() or 0) * seconds >= SURELY:
        overdue = seconds >= max(run_time, queue.patience(policy))
    else:
        overdue = running >= 2 and seconds >= max(run_time, queue.critical_after(policy))
    return stall.since if overdue else None


def _run_time(queue: QueuePast, policy: Policy) -> float | None:
    """How long the jobs now held could honestly take before one finishes, if that is known."""
    norms, service = queue.norms, queue.norms.service
    if service is None and queue.shared_service is not None:
        return max(policy.pause, 3 * queue.shared_service)
    if service is None:
        # Workers that have been finishing briskly do not all meet a long job at once.
        brisk = (norms.throughput.usual() or 0) * policy.pause >= SURELY
        return policy.pause if brisk else None
    if queue.jobs and queue.jobs.running:
        kinds = {queue.jobs.jobs[name].kind for name in queue.jobs.running}
        limits = [limit for kind in kinds if (limit := norms.run_limit(kind)) is not None]
        if not limits and not queue.now.waiting and (norms.throughput.usual() or 0) * service < 1:
            return queue.critical_after(policy) + 3 * service
        if len(queue.jobs.running) < MANY:
            return max(policy.pause, min(limits, default=3 * service))
    steady = 1.5 * SURELY / (norms.throughput.usual() or 1e-9)
    return max(
        policy.pause, min(3 * service, max(service, steady)) if queue.now.waiting else 3 * service
    )
