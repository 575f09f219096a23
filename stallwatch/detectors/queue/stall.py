"""Nothing finishes. Whether work is held decides between opposite remedies."""

from stallwatch.detectors.queue.age_trend import AgeTrend
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.queue.zero_throughput import ZeroThroughput
from stallwatch.detectors.symptom import Symptom
from stallwatch.schemas.findings import Facts
from stallwatch.schemas.records import ALL_QUEUES, System
from stallwatch.series.history import SLOWEST_INTERVAL

CONNECTED = (System.RABBITMQ, System.BULLMQ)  # their workers are counted by open connections


def stalled(case: QueueCase) -> Symptom | None:
    if found := case.symptom(ZeroThroughput):
        return found
    trend = case.symptom(AgeTrend)
    # Where only the total counts finishes, none there means none here.
    if trend and (trend.head_still or case.shared.throughput == 0) and not case.vitals.throughput:
        return AgeTrend(text="", since=trend.since)
    return None


def holds_work(case: QueueCase) -> bool:
    if case.system in CONNECTED and case.name != ALL_QUEUES and case.vitals.workers:
        return True  # one that froze between two jobs holds nothing yet, but is as stuck
    running = case.vitals.running
    if running is not None:
        # A few strays, of a fleet that held many, are leases and lost events.
        return running > 0 and running >= (case.vitals.usual_running or 0) / 4
    if (longest := case.vitals.longest_run) is not None:
        return longest > 0
    if case.system == System.GROUP:
        return bool(case.vitals.workers)
    busy = case.vitals.all_running or 0
    if not busy:
        return False
    others = [other.busy for _, other in case.neighbours()]
    if None in others and case.shared.throughput != 0:
        return False  # the threads get through work, of queues that do not say how many they use
    # Little's law is rough, so the others must leave most of the busy threads unexplained.
    explained = sum(filter(None, others))
    return not explained or busy > 2 * (explained + 1)


def rival_of(case: QueueCase) -> str | None:
    """The queue that this one's workers serve instead."""
    own = case.vitals
    shares_threads = own.all_running or case.system == System.SIDEKIQ
    if 0 in (own.workers, own.all_running) or not (shares_threads or own.worker_names):
        return None
    began = case.report.at - own.stalled_seconds
    if case.shared.processes_fell_at >= began - case.policy.pause / 2 or own.has_own_workers:
        return None  # workers that leave, or come and go with this queue, serve no other
    lost, own_workers, rivals = own.usually_busy or 0, set(own.worker_names or ()), []
    for name, other in case.neighbours():
        if own.worker_names is not None and own_workers.isdisjoint(other.worker_names or ()):
            continue
        if other.stalled_seconds >= case.policy.pause / 2:
            continue
        busy, usual = other.busy or 0, other.usually_busy or 0
        backlogged = _began_first(case, other.backlogged_seconds)
        if backlogged or (lost and usual and busy >= max(1.5 * usual, usual + lost)):
            rivals.append((backlogged, busy, name))
    return max(rivals)[2] if rivals else None


def _began_first(case: QueueCase, backlogged: float) -> bool:
    """Whether a neighbour's backlog came just before the stall, or while this queue was idle.

    One that came later, or that this queue flowed beside, is not what stopped it.
    """
    lead = backlogged - case.vitals.stalled_seconds
    beside = min(lead, case.vitals.flowed_seconds)
    return (
        backlogged >= case.policy.pause / 2
        and -case.policy.pause < lead
        and beside <= SLOWEST_INTERVAL
    )


def breach(case: QueueCase) -> Facts:
    age = case.vitals.oldest_age_seconds
    return {"breach_in_seconds": case.objective - age} if age and age < case.objective else {}
