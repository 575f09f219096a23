"""Work that does not finish."""

from itertools import pairwise
from statistics import median

from stallwatch.baselines.surprise import threshold
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.queue.events_stopped import stream_ended
from stallwatch.detectors.symptom import Symptom
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue import limits
from stallwatch.series.queue.past import TREND, QueuePast
from stallwatch.series.queue.pauses import Pause

MANY = 5  # jobs that cannot all be unusually long ones
PAUSE = Measure("Time with nothing finishing")
LONG_JOBS = "The jobs that the workers hold may honestly take that long."


class ZeroThroughput(Symptom):
    """There is work, and none of it finishes, or only a trickle."""

    detector = "zero_throughput"


def detect(queue: QueuePast, policy: Policy) -> ZeroThroughput | NearMiss | None:
    now, stall = queue.now, queue.pauses.current
    if (
        stall is None
        or now.moved is None
        or (now.end - stall.since < limits.LEAST_PATIENCE and not policy.stated_pause)
    ):
        return None
    least = _least(queue, policy)
    if now.end - stall.since < least:
        return _too_short(queue, policy, now.end - stall.since, least)
    waiting = _waiting_in_vain(queue, stall, policy, least)
    since = waiting or _held_in_vain(queue, stall, policy)
    if since is None or isinstance(since, NearMiss):
        return waiting if isinstance(waiting, NearMiss) else since
    seconds, usual = now.end - since, queue.baseline.throughput.usual()
    if queue.pauses.are_the_rule:  # throughput then comes in lumps, and arrivals say what is due
        usual = queue.baseline.overall.arrivals.usual()
    if stream_ended(queue, policy):
        return PAUSE.held(seconds, least, "All job events stopped at once, so work may go on.")
    if stall.finished:
        pending = (now.waiting or 0) + (now.running or 0)
        if pending * seconds / stall.finished < limits.objective(queue, policy):
            return PAUSE.held(seconds, least, "A trickle finishes, enough for what there is to do.")
    expected = usual * seconds if usual and usual * seconds >= 1 else None
    if now.finished is None:
        text = f"The head of the queue has not moved for {duration(seconds)}"
    elif round(stall.finished):
        text = f"Only {count(stall.finished, 'attempt')} finished in {duration(seconds)}"
    else:
        text = f"Nothing has finished in {duration(seconds)}"
    text += f" (usually {count(expected, 'attempt')})." if expected else "."
    if period := queue.pauses.period:
        text += f" Its consumer usually runs every {duration(period)}."
    return ZeroThroughput(text=text, since=since, value=round(stall.finished, 0), expected=expected)


def _too_short(queue: QueuePast, policy: Policy, seconds: float, least: float) -> NearMiss:
    patience = limits.patience(queue, policy)
    if patience == policy.pause:
        return PAUSE.held(seconds, least, "A deploy or a rebalance may take that long.")
    if policy.stated_pause or patience <= (policy.objective or 0) / 2:
        return PAUSE.held(seconds, patience, "Its objective allows such a pause.")
    return PAUSE.held(seconds, patience, "Such pauses are a habit here, or it is too new to tell.")


def _due(policy: Policy) -> float:
    """The finishes that must be due for none to be a surprise, which is their number in nats."""
    return threshold(policy.false_pages, TREND)


def _least(queue: QueuePast, policy: Policy) -> float:
    """Less than the default only where so much was due that its lack is sure by then."""
    least = limits.least_pause(queue, policy)
    return least if queue.baseline.throughput.mean * least >= _due(policy) else policy.pause


def _waiting_in_vain(
    queue: QueuePast, stall: Pause, policy: Policy, least: float
) -> float | NearMiss | None:
    now, since = queue.now, stall.waiting_since
    if since is None:
        return None
    if queue.jobs and now.age is not None:
        since = max(since, now.end - now.age)
    elif now.age:  # younger work means that some was taken, but a gauge may be wrong for good
        since = max(since, min(now.end - now.age - queue.interval / 2, since + policy.pause))
    elif (now.waiting or 0) <= 2 and now.age is None and not stall.arrived:
        rule = "A depth of one or two is within a gauge's error, and nothing else shows work."
        return PAUSE.held(now.end - since, least, rule)
    unknown_run_time = (
        0 if limits.plainly_stopped(queue, policy) else limits.objective(queue, policy)
    )
    run_time = (_run_time(queue, policy, least) or unknown_run_time) if queue.held else 0
    if now.end - stall.since < run_time:
        return PAUSE.held(now.end - stall.since, run_time, LONG_JOBS)
    patience = limits.patience(queue, policy)
    if now.end - since < (least if patience == policy.pause else patience):
        return _too_short(queue, policy, now.end - since, least)
    return stall.since if queue.held else since


def _held_in_vain(queue: QueuePast, stall: Pause, policy: Policy) -> float | NearMiss | None:
    """Nothing need wait, if workers claim all that comes or no one reports what is queued."""
    now, baseline = queue.now, queue.baseline
    running, seconds = now.running or 0, now.end - stall.since
    if running < max(baseline.peak_running, 1 if queue.jobs else MANY):
        return None  # workers are free, so at worst a job is long or its last event was lost
    run_time = _run_time(queue, policy, policy.pause)
    if run_time is None:
        enough, limit = 4 * MANY, limits.critical_after(queue, policy)
    elif (baseline.throughput.usual() or 0) * seconds >= _due(policy):
        enough, limit = 0, max(run_time, limits.patience(queue, policy))
    else:
        enough, limit = 2, max(run_time, limits.critical_after(queue, policy))
    if running < enough:
        return PAUSE.held(seconds, limit, "Nothing waits, and so few jobs may all be long ones.")
    return stall.since if seconds >= limit else PAUSE.held(seconds, limit, LONG_JOBS)


def _service_by_growth(queue: QueuePast, policy: Policy) -> float | None:
    """By Little's law, where nothing is counted: in a stall, depth grows at the rate of arrivals.

    The median leaves out a batch, which says nothing of the usual rate.
    """
    rates = [
        ((frame.waiting or 0) - (before.waiting or 0)) / frame.seconds
        for before, frame in pairwise(queue.last(policy.pause))
    ]
    running, arrivals = queue.baseline.running.usual(), median(rates or [0])
    return running / arrivals if running and arrivals > 0 else None


def _run_time(queue: QueuePast, policy: Policy, least: float) -> float | None:
    """How long the jobs now held could honestly take before one finishes, if that is known."""
    baseline, service = queue.baseline, queue.baseline.service
    if service is None and Queue.KEPT in queue.stated:
        service = _service_by_growth(queue, policy)
    if service is None and queue.shared_service is not None:
        return max(least, 3 * queue.shared_service)
    if service is None:
        # Workers that have been finishing briskly do not all meet a long job at once.
        brisk = (baseline.throughput.usual() or 0) * policy.pause >= _due(policy)
        return least if brisk else None
    if queue.jobs and queue.jobs.running:
        kinds = {queue.jobs.jobs[name].kind for name in queue.jobs.running}
        longest = [limit for kind in kinds if (limit := baseline.run_limit(kind)) is not None]
        if (
            not longest
            and not queue.now.waiting
            and (baseline.throughput.usual() or 0) * service < 1
        ):
            return limits.critical_after(queue, policy) + 3 * service
        if len(queue.jobs.running) < MANY:
            return max(least, min(longest, default=3 * service))
    # Run times have a long tail, so the fewer that are held, the longer they may all take.
    longest_of_all = 3 * service * min(2, max(1, (MANY + 1) / (queue.now.running or MANY + 1)))
    steady = 1.5 * _due(policy) / (baseline.throughput.usual() or 1e-9)
    return max(
        least, min(longest_of_all, max(service, steady)) if queue.now.waiting else 3 * service
    )
