"""The numbers worth charting, read from a history just after the detectors have judged it."""

from collections.abc import Container, Iterable

from stallwatch.schemas.policy import MINUTE, Policy
from stallwatch.schemas.vocabulary import Broker, Queue
from stallwatch.series.cluster.gauge import Flow, Gauge
from stallwatch.series.cluster.history import ClusterHistory
from stallwatch.series.cluster.readings import add
from stallwatch.series.history import History
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue import limits
from stallwatch.series.queue.failures import too_many
from stallwatch.series.queue.frames import KindTally, Span
from stallwatch.series.queue.past import QueuePast
from stallwatch.series.resource import NEARLY_FULL, ResourceHistory

Readings = dict[str, float | None]
"""None is unknown. The names are those of `charts.CHARTS`."""

FEWEST_ATTEMPTS = 10  # of which one failure, or none, says anything
ZERO_BY_DEFAULT = {
    "under_min_isr": Broker.UNDER_MIN_ISR,
    "offline": Broker.OFFLINE_PARTITIONS,
    "shrinks": Broker.ISR_SHRINKS,
    "expands": Broker.ISR_EXPANDS,
    "offline_log_dirs": Broker.OFFLINE_LOG_DIRS,
    "unclean": Broker.UNCLEAN_ELECTIONS,
}
"""What a cluster's history holds as zero even if no collector reports it."""


def readings(history: History, policy: Policy, signals: Container[str]) -> Readings:
    """`signals` are those that the subject has reported."""
    if isinstance(history, QueuePast):
        return _queue(history, policy) | _jobs(history)
    if isinstance(history, ClusterHistory):
        unreported = (name for name, signal in ZERO_BY_DEFAULT.items() if signal not in signals)
        return _cluster(history, policy) | dict.fromkeys(unreported)
    if isinstance(history, ResourceHistory):
        return _resource(history)
    if isinstance(history, MetricHistory):
        return _metric(history)
    return {}


def _a_minute(events: float | None, seconds: float = 1) -> float | None:
    return None if events is None or not seconds else max(0, events) * MINUTE / seconds


def _queue(queue: QueuePast, policy: Policy) -> Readings:
    now, baseline, stall = queue.now, queue.baseline, queue.pauses.current
    if queue.dead_letter_of is not None:
        return {"dead": now.dead, "died": _a_minute(now.died, now.seconds)}
    lately = Span(queue.last(queue.window))
    attempts, failed, service = lately.total("finished"), lately.total("failed"), lately.service()
    share = None
    if failed is not None and attempts and (attempts >= FEWEST_ATTEMPTS or failed >= 2):
        share = min(1, failed / attempts)
    counted = queue.measures(Queue.WAITING) or queue.partitions
    usual_failure = queue.baseline.usual_failure()
    stalled = now.end - stall.waiting_since if stall and stall.waiting_since else 0
    return {
        "arrived": _a_minute(now.arrived, now.seconds),
        "started": _a_minute(now.started, now.seconds),
        "succeeded": _a_minute(now.succeeded, now.seconds),
        "finished": _a_minute(now.finished, now.seconds) if now.succeeded is None else None,
        "usual_throughput": _a_minute(baseline.throughput.usual()),
        "age": now.age,
        "wait": _expected_wait(queue, lately, policy),
        "objective": limits.tolerated_wait(queue, policy),
        "waiting": now.waiting if counted else None,
        "running": now.running,
        "retrying": now.retrying,
        "all_running": now.all_running if now.running is None else None,
        "workers": now.workers,
        "usual_running": baseline.running.usual(),
        "stalled": None if now.moved is None or now.waiting is None else stalled,
        "patience": limits.patience(queue, policy),
        "failing": share,
        "usual_failing": usual_failure,
        "too_many_failing": too_many(usual_failure, policy),
        "service": service,
        "usual_service": baseline.service,
        "uncommitted": _most(
            now.end - (each.waiting_since or now.end) for each in queue.partitions.values()
        ),
        "dead": now.dead,
        "died": _a_minute(now.died, now.seconds),
    }


def _expected_wait(queue: QueuePast, lately: Span, policy: Policy) -> float | None:
    """Unknown around a stop, when the little that finished says nothing of capacity."""
    now = queue.now
    if not now.waiting:
        return now.waiting if now.age is None else None
    resuming = not queue.pauses.current and not all(f.moved or not f.waiting for f in lately.frames)
    if queue.pausing() or (resuming and now.age is not None):
        return None
    capacity = queue.speed(policy)
    return queue.wait(now, capacity) if capacity else None


def _jobs(queue: QueuePast) -> Readings:
    """What only job events tell."""
    now, jobs = queue.now, queue.jobs
    if jobs is None:
        return {"job_failures": None, "repeated": None}
    failing = jobs.jobs.get(jobs.last_failed)
    return {
        "job_failures": failing.failures if failing else 0,
        "repeated": _a_minute(sum(tally.repeated for tally in now.kinds.values()), now.seconds),
    }


def of_kind(queue: QueuePast, kind: str) -> Readings:
    """One kind of job by itself, over the detectors' window."""
    lately = Span(queue.last(queue.window))
    tally = lately.kinds().get(kind) or KindTally()
    found: Readings = {
        "failing": min(1, tally.failed / tally.finished) if tally.finished else None,
        "service": tally.work_seconds / tally.timed if tally.timed else None,
    }
    if queue.jobs and kind in queue.jobs.waiting:
        found["waiting"] = len(queue.jobs.waiting[kind])
        found["repeated"] = _a_minute(tally.repeated, lately.seconds)
    return found


def _most(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _worst(gauges: Iterable[Gauge]) -> tuple[float | None, float | None]:
    """The highest of those that were read in this step, and what is usual for that one."""
    fresh = (gauge for gauge in gauges if gauge.unlearned or gauge.high.current)
    worst = max(fresh, key=lambda gauge: gauge.value, default=None)
    return (worst.value, worst.usual) if worst else (None, None)


def _cluster(cluster: ClusterHistory, policy: Policy) -> Readings:
    replication, quorum = cluster.replication, cluster.quorum
    nodes, behind = cluster.roster.present().values(), replication.under_replicated
    slowest, usual_ms = _worst(each for node in nodes for each in node.latencies.values())
    failures = [each for node in nodes for each in node.failures.values()]
    traffic = cluster.flows.get(Broker.BYTES_IN) or Flow()
    disks = [disk for disk in cluster.disks if disk.seen == cluster.now]
    dead_disks = (node.counts.get(Broker.OFFLINE_LOG_DIRS, 0) for node in nodes)
    return {
        "under_replicated": behind,
        "under_min_isr": replication.under_min_isr,
        "offline": replication.offline,
        "behind": None if behind is None else replication.behind.seconds,
        "restart": policy.restart,
        "shrinks": replication.shrinks,
        "expands": replication.expands,
        "brokers": len(cluster.roster.brokers()) or None,
        "missing_brokers": cluster.roster.missing,
        "offline_log_dirs": sum(dead_disks),
        "controllers": len(quorum.active) if quorum.reporting else None,
        "elections": _a_minute(_worst([quorum.elections])[0]),
        "unclean": sum(n for at, n in quorum.unclean if at == cluster.now),
        "controller_queue": _worst([quorum.queue])[0],
        "request_time": slowest and slowest / 1000,
        "usual_request_time": usual_ms and usual_ms / 1000,
        "failed_share": _worst(each for each in failures if each.is_share)[0],
        "failed_requests": _a_minute(_worst(each for each in failures if not each.is_share)[0]),
        "disk_used": _most(disk.share for disk in disks),
        "disk_free": min((d.free_bytes for d in disks if d.free_bytes is not None), default=None),
        "bytes_in": traffic.rate if traffic.baseline.n else None,
        "usual_bytes_in": traffic.baseline.usual(),
    }


def _metric(metric: MetricHistory) -> Readings:
    known = metric.learned
    usual = known.week.usual(metric.end)
    return {
        "value": metric.value,
        "usual_value": known.day.usual(metric.end) if usual is None else usual,
        "novelty": metric.baseline.score_one(metric.point) or None,  # none while it only learns
        "unusual": 1,
    }


def _resource(resource: ResourceHistory) -> Readings:
    pools = resource.pools.values()
    return {
        "memory": resource.memory.used,
        "memory_limit": resource.memory.limit,
        "connections": resource.connections,
        "max_connections": resource.max_connections,
        "pool_busy": add(pool.busy for pool in pools),
        "pool_waiting": add(pool.waiting for pool in pools),
        "pool_size": add(pool.size for pool in pools),
        "cpu": resource.cpu,
        "cpu_limit": NEARLY_FULL,
    }
