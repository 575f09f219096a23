"""Kafka's MBeans, and the names that each kind of JMX collector makes of them."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

from stallwatch.formats.names.cloudwatch import PHASES
from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.records import Form, System
from stallwatch.schemas.vocabulary import Broker

broker = partial(
    MetricRow, system=System.KAFKA, subject="{kafka_cluster|strimzi_io_cluster|cluster_name}"
)


class Home(NamedTuple):
    """An MBean's domain and type, its Jolokia measurements, and the labels that split it."""

    jmx: str
    jolokia: tuple[str, ...]
    labels: tuple[str, ...] = ()


class Bean(NamedTuple):
    home: Home
    name: str
    kind: Literal["gauge", "meter", "timer"]
    signal: str
    counted: str | None = None  # what a timer's count is


REPLICAS = Home("server_ReplicaManager", ("replica_manager",))
LOGS = Home("log_LogManager", ("log",))
CONTROLLER = Home("controller_KafkaController", ("controller",))
CONTROLLER_EVENTS = Home("controller_ControllerEventManager", ("controller",))
CONTROLLER_STATS = Home("controller_ControllerStats", ("controller",))
REQUESTS = Home("network_RequestMetrics", ("request",), ("request",))
TOPICS = Home("server_BrokerTopicMetrics", ("topics", "topic"), ("topic",))

BEANS = [
    Bean(REPLICAS, "UnderReplicatedPartitions", "gauge", Broker.UNDER_REPLICATED),
    Bean(REPLICAS, "UnderMinIsrPartitionCount", "gauge", Broker.UNDER_MIN_ISR),
    Bean(REPLICAS, "PartitionCount", "gauge", Broker.PARTITIONS),
    Bean(REPLICAS, "LeaderCount", "gauge", Broker.LEADERS),
    Bean(REPLICAS, "IsrShrinksPerSec", "meter", Broker.ISR_SHRINKS),
    Bean(REPLICAS, "IsrExpandsPerSec", "meter", Broker.ISR_EXPANDS),
    Bean(REPLICAS, "FailedIsrUpdatesPerSec", "meter", Broker.FAILED_ISR_UPDATES),
    Bean(LOGS, "OfflineLogDirectoryCount", "gauge", Broker.OFFLINE_LOG_DIRS),
    Bean(CONTROLLER, "ActiveControllerCount", "gauge", Broker.ACTIVE_CONTROLLERS),
    Bean(CONTROLLER, "OfflinePartitionsCount", "gauge", Broker.OFFLINE_PARTITIONS),
    Bean(CONTROLLER, "FencedBrokerCount", "gauge", Broker.FENCED_BROKERS),
    Bean(CONTROLLER, "ActiveBrokerCount", "gauge", Broker.ACTIVE_BROKERS),
    Bean(CONTROLLER_EVENTS, "EventQueueSize", "gauge", Broker.CONTROLLER_QUEUE),
    Bean(
        CONTROLLER_STATS,
        "LeaderElectionRateAndTimeMs",
        "timer",
        Broker.ELECTION_MS,
        Broker.ELECTIONS,
    ),
    Bean(CONTROLLER_STATS, "UncleanLeaderElectionsPerSec", "meter", Broker.UNCLEAN_ELECTIONS),
    Bean(REQUESTS, "TotalTimeMs", "timer", Broker.TOTAL_MS, Broker.TIMED_REQUESTS),
    *(Bean(REQUESTS, f"{n}Ms", "timer", s) for n, s in PHASES.items() if s != Broker.TOTAL_MS),
    Bean(REQUESTS, "RequestsPerSec", "meter", Broker.REQUESTS),
    Bean(TOPICS, "BytesInPerSec", "meter", Broker.BYTES_IN),
    Bean(TOPICS, "BytesOutPerSec", "meter", Broker.BYTES_OUT),
    Bean(TOPICS, "BytesRejectedPerSec", "meter", Broker.BYTES_REJECTED),
    Bean(TOPICS, "TotalProduceRequestsPerSec", "meter", Broker.PRODUCE_REQUESTS),
    Bean(TOPICS, "TotalFetchRequestsPerSec", "meter", Broker.FETCH_REQUESTS),
    Bean(TOPICS, "FailedProduceRequestsPerSec", "meter", Broker.FAILED_PRODUCES),
    Bean(TOPICS, "FailedFetchRequestsPerSec", "meter", Broker.FAILED_FETCHES),
]
QUANTILES = {
    "Mean": "mean",
    **{f"{digits}thPercentile": f"0.{digits}" for digits in (50, 75, 95, 98, 99, 999)},
}


def spellings(bean: Bean) -> Iterator[MetricRow]:
    family = f"kafka_{bean.home.jmx}"
    labels = {name: f"{{{name}}}" for name in bean.home.labels}
    row = partial(broker, signal=bean.signal, labels=labels)
    total = partial(row, signal=bean.counted or bean.signal, form=Form.TOTAL)
    # A decaying average is second best, and gives way to the count where both are collected.
    rate = partial(total, form=Form.RATE, rank=1)
    own_name = f"{family}_{bean.name}"
    if bean.kind == "gauge":
        attributes = {"Value": row}
        yield row(own_name)
        yield from (row(f"kafka_{name}_{bean.name}") for name in bean.home.jolokia)
    elif bean.kind == "meter":
        attributes = {"Count": total, "OneMinuteRate": rate}
        yield total(own_name.removesuffix("PerSec") + "_total")
        yield total(own_name, when={"aggregate": "(Count)?"})
        yield rate(own_name + "_rate", when={"aggregate": "(OneMinute)?"})
    else:
        attributes = {
            name: partial(row, labels=labels | {"quantile": quantile})
            for name, quantile in QUANTILES.items()
        }
        attributes |= {"Count": total, "OneMinuteRate": rate} if bean.counted else {}
        yield row(own_name, labels=labels | {"quantile": "{quantile}"}, when={"quantile": ".+"})
        if bean.counted:  # Confluent's rules give the count the timer's own name
            yield total(own_name, when={"quantile": ""})
    for attribute, make in attributes.items():
        yield make(f"{family}_{attribute}", when={"name": bean.name})
        for prefix in (family, *(f"kafka_{name}" for name in bean.home.jolokia), ""):
            yield make(f"{prefix}_{bean.name}.{attribute}")
