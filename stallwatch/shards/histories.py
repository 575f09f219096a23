"""Which history each system's subjects keep, and which detectors read it."""

from collections.abc import Callable, Sequence
from typing import Any

from stallwatch.detectors import cluster, queue, resource, unusual
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import ALL_QUEUES, RESOURCES, Subject, System
from stallwatch.series.cluster.history import ClusterHistory
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue.observed import ObservedQueue
from stallwatch.series.resource import ResourceHistory

Detector = Callable[[Any, Policy], Finding | None]
AnyHistory = ObservedQueue | ClusterHistory | ResourceHistory | MetricHistory

DETECTORS: dict[type, Sequence[Detector]] = {
    ObservedQueue: queue.DETECTORS,
    ClusterHistory: cluster.DETECTORS,
    ResourceHistory: resource.DETECTORS,
    MetricHistory: [unusual.detect],
}


def findings_of(history: AnyHistory, policy: Policy) -> list[Finding]:
    found = [each for detect in DETECTORS[type(history)] if (each := detect(history, policy))]
    if found and isinstance(history, ObservedQueue):
        found += [each for detect in queue.CONTEXT if (each := detect(history, policy))]
    return found


def new_history(subject: Subject) -> AnyHistory:
    if subject.system == System.KAFKA:
        return ClusterHistory()
    if subject.system in RESOURCES:
        return ResourceHistory()
    if subject.system == System.METRIC:
        return MetricHistory()
    return ObservedQueue(
        ordered=subject.name.endswith(".fifo"), is_total=subject.name == ALL_QUEUES
    )
