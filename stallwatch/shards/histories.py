"""Which history each system's subjects keep, and which detectors read it."""

from collections.abc import Callable, Sequence
from typing import Any

from stallwatch.detectors import cluster, queue, resource, unusual
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import RESOURCES, Subject, System
from stallwatch.series.cluster.history import ClusterHistory
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue.history import QueueHistory
from stallwatch.series.resource import ResourceHistory

Detector = Callable[[Any, Policy], Finding | None]
AnyHistory = QueueHistory | ClusterHistory | ResourceHistory | MetricHistory

DETECTORS: dict[type, Sequence[Detector]] = {
    QueueHistory: queue.DETECTORS,
    ClusterHistory: cluster.DETECTORS,
    ResourceHistory: resource.DETECTORS,
    MetricHistory: [unusual.detect],
}


def context(history: QueueHistory, policy: Policy) -> list[Finding]:
    return [finding for detect in queue.CONTEXT if (finding := detect(history, policy))]


def new_history(subject: Subject) -> AnyHistory:
    if subject.system == System.KAFKA:
        return ClusterHistory()
    if subject.system in RESOURCES:
        return ResourceHistory()
    if subject.system == System.METRIC:
        return MetricHistory()
    return QueueHistory(ordered=subject.name.endswith(".fifo"))
