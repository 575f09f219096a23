"""Consumer groups.

A sum keeps fewer labels than its parts, so that the finest can be preferred. A maximum of lag is
no sum, and is left out.
"""

from functools import partial

from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Queue

group = partial(
    MetricRow,
    system=System.GROUP,
    subject="{consumergroup|group}",
    labels={"topic": "{topic}", "partition": "{partition}"},
)
topic = partial(group, subject="")
kminion = partial(
    group, subject="{group_id}", labels={"topic": "{topic_name}", "partition": "{partition_id}"}
)
redpanda = partial(
    group,
    subject="{redpanda_group|group}",
    labels={"topic": "{redpanda_topic|topic}", "partition": "{redpanda_partition|partition}"},
)
_NO_CANARY = r"(?!amazon\.msk\.canary).+"  # MSK's own groups, which are not the user's to mend

TABLES = {
    "kafka_exporter": [
        group("kafka_consumergroup_lag", signal=Queue.WAITING),
        group("kafka_consumergroup_lag_sum", signal=Queue.WAITING),
        group("kafka_consumergroup_current_offset", signal=Queue.COMMITTED_OFFSET),
        group("kafka_consumergroup_current_offset_sum", signal=Queue.COMMITTED_OFFSET),
        group("kafka_consumergroup_members", signal=Queue.WORKERS),
        topic("kafka_topic_partition_current_offset", signal=Queue.END_OFFSET),
        topic("kafka_topic_partition_oldest_offset", signal=Queue.OLDEST_OFFSET),
    ],
    "kafka-lag-exporter": [
        group("kafka_consumergroup_group_lag", signal=Queue.WAITING),
        group("kafka_consumergroup_group_topic_sum_lag", signal=Queue.WAITING),
        group("kafka_consumergroup_group_sum_lag", signal=Queue.WAITING),
        group("kafka_consumergroup_group_lag_seconds", signal=Queue.OLDEST_AGE),
        group("kafka_consumergroup_group_max_lag_seconds", signal=Queue.OLDEST_AGE),
        group("kafka_consumergroup_group_offset", signal=Queue.COMMITTED_OFFSET),
        topic("kafka_partition_latest_offset", signal=Queue.END_OFFSET),
        topic("kafka_partition_earliest_offset", signal=Queue.OLDEST_OFFSET),
    ],
    "kminion": [
        kminion("kminion_kafka_consumer_group_topic_partition_lag", signal=Queue.WAITING),
        kminion("kminion_kafka_consumer_group_topic_lag", signal=Queue.WAITING),
        kminion("kminion_kafka_consumer_group_topic_offset_sum", signal=Queue.COMMITTED_OFFSET),
        kminion("kminion_kafka_consumer_group_members", signal=Queue.WORKERS),
        kminion(
            "kminion_kafka_topic_partition_high_water_mark", signal=Queue.END_OFFSET, subject=""
        ),
        kminion(
            "kminion_kafka_topic_partition_low_water_mark", signal=Queue.OLDEST_OFFSET, subject=""
        ),
    ],
    "Redpanda": [
        redpanda("redpanda_kafka_consumer_group_committed_offset", signal=Queue.COMMITTED_OFFSET),
        redpanda("redpanda_kafka_consumer_group_lag_sum", signal=Queue.WAITING),
        redpanda("redpanda_kafka_consumer_group_consumers", signal=Queue.WORKERS),
        redpanda(
            "redpanda_kafka_max_offset",
            signal=Queue.END_OFFSET,
            subject="",
            when={"redpanda_namespace": "(kafka)?"},
        ),
    ],
    "Burrow": [
        group("burrow_kafka_consumer_partition_lag", signal=Queue.WAITING),
        group("burrow_kafka_consumer_lag_total", signal=Queue.WAITING),
        group("burrow_kafka_consumer_current_offset", signal=Queue.COMMITTED_OFFSET),
        topic("burrow_kafka_topic_partition_offset", signal=Queue.END_OFFSET),
    ],
    "burrow_exporter": [
        group("kafka_burrow_partition_lag", signal=Queue.WAITING),
        group("kafka_burrow_total_lag", signal=Queue.WAITING),
        group("kafka_burrow_partition_current_offset", signal=Queue.COMMITTED_OFFSET),
        topic("kafka_burrow_topic_partition_offset", signal=Queue.END_OFFSET),
    ],
    "Confluent Cloud": [
        group(
            "confluent_kafka_server_consumer_lag_offsets",
            signal=Queue.WAITING,
            subject="{consumer_group_id}",
        ),
    ],
    "MSK open monitoring": [
        group(
            "kafka_consumer_group_ConsumerLagMetrics_Value",
            signal=Queue.WAITING,
            subject="{groupId}",
            when={"name": "(Sum)?OffsetLag", "groupId": _NO_CANARY},
        ),
    ],
    "OpenTelemetry kafkametrics": [
        row(name + ending, signal=signal)
        for row, name, signal in (
            (group, "kafka.consumer_group.lag", Queue.WAITING),
            (group, "kafka.consumer_group.lag_sum", Queue.WAITING),
            (group, "kafka.consumer_group.offset", Queue.COMMITTED_OFFSET),
            (group, "kafka.consumer_group.offset_sum", Queue.COMMITTED_OFFSET),
            (group, "kafka.consumer_group.members", Queue.WORKERS),
            (topic, "kafka.partition.current_offset", Queue.END_OFFSET),
            (topic, "kafka.partition.oldest_offset", Queue.OLDEST_OFFSET),
        )
        for ending in ("", "_ratio")  # which its Prometheus exporter adds to a unitless gauge
    ],
}
