"""Kafka brokers and controllers."""

from functools import partial

from stallwatch.formats.names.beans import BEANS, broker, spellings
from stallwatch.schemas.records import Form
from stallwatch.schemas.vocabulary import Broker

total = partial(broker, form=Form.TOTAL)
purgatory = partial(broker, signal=Broker.PURGATORY, labels={"request": "{request}"})
PARKED = "(?P<request>Produce|Fetch)"

PURGATORY = [
    purgatory(
        "kafka_server_DelayedOperationPurgatory_PurgatorySize", when={"delayedOperation": PARKED}
    ),
    purgatory(
        "kafka_server_DelayedOperationPurgatory_Value",
        when={"name": "PurgatorySize", "delayedOperation": PARKED},
    ),
    purgatory("kafka_purgatory_Produce.PurgatorySize", labels={"request": "Produce"}),
    purgatory("kafka_purgatory_Fetch.PurgatorySize", labels={"request": "Fetch"}),
]
OPENTELEMETRY = [
    broker("kafka.partition.count", signal=Broker.PARTITIONS),
    broker("kafka.partition.underReplicated", signal=Broker.UNDER_REPLICATED),
    broker("kafka.partition.offline", signal=Broker.OFFLINE_PARTITIONS),
    broker("kafka.controller.active.count", signal=Broker.ACTIVE_CONTROLLERS),
    total("kafka.isr.operation.count", signal=Broker.ISR_SHRINKS, when={"operation": "shrink"}),
    total("kafka.isr.operation.count", signal=Broker.ISR_EXPANDS, when={"operation": "expand"}),
    total("kafka.leaderElection.count", signal=Broker.ELECTIONS),
    total("kafka.leaderElection.unclean.count", signal=Broker.UNCLEAN_ELECTIONS),
    total("kafka.request.count", signal=Broker.PRODUCE_REQUESTS, when={"type": "produce"}),
    total("kafka.request.count", signal=Broker.FETCH_REQUESTS, when={"type": "fetch"}),
    total("kafka.request.failed", signal=Broker.FAILED_PRODUCES, when={"type": "produce"}),
    total("kafka.request.failed", signal=Broker.FAILED_FETCHES, when={"type": "fetch"}),
    total("kafka.network.io", signal=Broker.BYTES_IN, when={"direction": "in"}),
    total("kafka.network.io", signal=Broker.BYTES_OUT, when={"direction": "out"}),
    purgatory("kafka.purgatory.size", when={"type": PARKED}),
    *(
        broker(
            f"kafka.request.time.{digits}p",
            signal=Broker.TOTAL_MS,
            labels={"request": "{type}", "quantile": f"0.{digits}"},
        )
        for digits in (50, 99)
    ),
]
# The exporter speaks for the whole cluster, and is no broker.
KAFKA_EXPORTER = [
    broker("kafka_brokers", signal=Broker.ACTIVE_BROKERS, instance=""),
    broker(
        "kafka_topic_partition_under_replicated_partition",
        signal=Broker.UNDER_REPLICATED,
        labels={"topic": "{topic}", "partition": "{partition}"},
        instance="",
    ),
]

_OF_USERS = {"redpanda_namespace": "(kafka)?"}
_BY_TOPIC = {"topic": "{redpanda_topic}"}
REDPANDA = [
    broker("redpanda_cluster_unavailable_partitions", signal=Broker.OFFLINE_PARTITIONS),
    broker(
        "redpanda_kafka_under_replicated_replicas",
        signal=Broker.UNDER_REPLICATED,
        labels=_BY_TOPIC | {"partition": "{redpanda_partition}"},
        when=_OF_USERS,
        instance="",
    ),
    broker("redpanda_storage_disk_free_bytes", signal=Broker.DISK_FREE_BYTES),
    broker("redpanda_storage_disk_total_bytes", signal=Broker.DISK_SIZE_BYTES),
    *(
        total(
            "redpanda_kafka_request_bytes_total",
            signal=signal,
            labels=_BY_TOPIC,
            when={"redpanda_request": request},
        )
        for request, signal in (("produce", Broker.BYTES_IN), ("consume", Broker.BYTES_OUT))
    ),
]

# A claim is named <volume>-<pod>. Strimzi's pods are <cluster>-<node pool>-<id>, and it numbers the
# volumes of a JBOD, as hardly anything else does. Other pools are known by their usual names.
KAFKA_CLAIMS = (
    r"(data|datadir)(-?\d+)?-(?P<broker>.*kafka(-broker|-controller)?-\d+)",
    r"data-\d+-(?P<broker>(?!.*minio).+-.+-\d+)",
    r"data-(?P<broker>.+-(brokers?|controllers?|dual-role|pool-[a-z])-\d+)",
)
claim = partial(broker, labels={"disk": "{persistentvolumeclaim}"})
mount = partial(
    broker, when={"mountpoint": r"(?!.*/kubelet/).*kafka.*"}, labels={"disk": "{mountpoint}"}
)
DISKS = [
    *(
        claim(
            f"kubelet_volume_stats_{which}_bytes",
            signal=signal,
            when={"persistentvolumeclaim": name},
        )
        for which, signal in (
            ("available", Broker.DISK_FREE_BYTES),
            ("capacity", Broker.DISK_SIZE_BYTES),
        )
        for name in KAFKA_CLAIMS
    ),
    mount("node_filesystem_avail_bytes", signal=Broker.DISK_FREE_BYTES),
    mount("node_filesystem_size_bytes", signal=Broker.DISK_SIZE_BYTES),
]

TABLES = {
    "Kafka MBeans": [row for bean in BEANS for row in spellings(bean)],
    "Kafka purgatories": PURGATORY,
    "OpenTelemetry JMX": OPENTELEMETRY,
    "kafka_exporter, on brokers": KAFKA_EXPORTER,
    "Redpanda's brokers": REDPANDA,
    "Broker disks": DISKS,
}
