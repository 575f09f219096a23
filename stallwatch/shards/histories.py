"""Which history each system's subjects keep."""

from stallwatch.schemas.records import ALL_QUEUES, RESOURCES, Subject, System
from stallwatch.series.cluster.history import ClusterHistory
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue.observed import ObservedQueue
from stallwatch.series.rabbitmq_node import RabbitMQNode
from stallwatch.series.resource import ResourceHistory

AnyHistory = ObservedQueue | ClusterHistory | ResourceHistory | RabbitMQNode | MetricHistory


def new_history(subject: Subject) -> AnyHistory:
    if subject.system == System.KAFKA:
        return ClusterHistory()
    if subject.system == System.RABBITMQ_NODE:
        return RabbitMQNode()
    if subject.system in RESOURCES:
        return ResourceHistory()
    if subject.system == System.METRIC:
        return MetricHistory()
    return ObservedQueue(
        ordered=subject.name.endswith(".fifo"),
        is_total=subject.name == ALL_QUEUES,
        lacks_members=subject.system == System.GROUP,
    )
