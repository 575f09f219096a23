"""Nothing finishes. Whether work is held decides between opposite remedies."""

from stallwatch.detectors.queue.age_trend import AgeTrend
from stallwatch.detectors.queue.case import QueueCase, measure
from stallwatch.detectors.queue.zero_throughput import ZeroThroughput
from stallwatch.detectors.symptom import Symptom
from stallwatch.schemas.findings import Facts, Report
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import ALL_QUEUES, System
from stallwatch.schemas.vocabulary import Queue

TOGETHER = 5 * MINUTE  # the slowest reporting interval blurs an onset by this much
CONNECTED = (System.RABBITMQ, System.BULLMQ)  # their workers are counted by open connections


def stalled(case: QueueCase) -> Symptom | None:
    if found := case.symptom(ZeroThroughput):
        return found
    trend = case.symptom(AgeTrend)
    if trend and trend.head_still and not case.vital("throughput"):
        return AgeTrend(text="", since=trend.since)
    return None


def holds_work(case: QueueCase) -> bool:
    if case.system in CONNECTED and case.name != ALL_QUEUES and case.vital("workers"):
        return True  # one that froze between two jobs holds nothing yet, but is as stuck
    running = case.vital("running")
    if running is not None:
        # A few strays, of a fleet that held many, are leases and lost events.
        return running > 0 and running >= (case.vital("usual_running") or 0) / 4
    if (longest := case.vital(Queue.LONGEST_RUN)) is not None:
        return longest > 0
    if case.system == System.GROUP:
        return bool(case.vital("workers"))
    busy = case.vital("all_running") or 0
    if not busy:
        return False
    others = [_busy(report) for report in case.neighbours()]
    if None in others and measure(case.shared, "throughput") != 0:
        return False  # the threads get through work, of queues that do not say how many they use
    # Little's law is rough, so the others must leave most of the busy threads unexplained.
    explained = sum(filter(None, others))
    return not explained or busy > 2 * (explained + 1)


def _busy(report: Report, prefix: str = "") -> float | None:
    """How many workers a queue keeps busy, by Little's law."""
    throughput = measure(report.vitals, f"{prefix}throughput")
    if throughput is None:
        return measure(report.vitals, "usual_running" if prefix else "running")
    service = measure(report.vitals, f"{prefix}service")
    return None if throughput and service is None else throughput * (service or 0)


def rival_of(case: QueueCase) -> Report | None:
    """The queue that this one's workers serve instead."""
    own_workers = case.report.vitals.get("worker_names")
    shares_threads = case.vital("all_running") or case.system == System.SIDEKIQ
    if 0 in (case.vital("workers"), case.vital("all_running")) or not (
        shares_threads or own_workers
    ):
        return None
    began = case.report.at - (case.vital("stalled_seconds") or 0)
    left = (measure(case.shared, "processes_fell_at") or 0) >= began - case.policy.pause / 2
    if left or case.vital("has_own_workers"):
        return None  # workers that leave, or come and go with this queue, serve no other
    lost, rivals = _busy(case.report, "usual_") or 0, []
    for report in case.neighbours():
        workers, vitals = report.vitals.get("worker_names"), report.vitals
        if isinstance(own_workers, list) and not set(own_workers) & set(workers or ()):  # type: ignore[arg-type]
            continue
        if (measure(vitals, "stalled_seconds") or 0) >= case.policy.pause / 2:
            continue
        busy, usual = _busy(report) or 0, _busy(report, "usual_") or 0
        backlogged = _began_first(case, measure(vitals, "backlogged_seconds") or 0)
        if backlogged or (lost and usual and busy >= max(1.5 * usual, usual + lost)):
            rivals.append((backlogged, busy, report.subject.name, report))
    return max(rivals, key=lambda rival: rival[:3])[3] if rivals else None


def _began_first(case: QueueCase, backlogged: float) -> bool:
    """Whether a neighbour's backlog came just before the stall, or while this queue was idle.

    One that came later, or that this queue flowed beside, is not what stopped it.
    """
    lead = backlogged - (case.vital("stalled_seconds") or 0)
    beside = min(lead, case.vital("flowed_seconds") or 0)
    return backlogged >= case.policy.pause / 2 and -case.policy.pause < lead and beside <= TOGETHER


def breach(case: QueueCase) -> Facts:
    age = case.vital("oldest_age_seconds")
    return {"breach_in_seconds": case.objective - age} if age and age < case.objective else {}
