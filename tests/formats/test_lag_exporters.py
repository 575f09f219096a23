"""One consumer group, as each exporter of lag reports it."""

import pytest

from tests.formats.reading import NOW, Read
from tests.scenarios.harness import incidents, pages

# Lines for each partition, then for the group. E is the end offset, C the commit and L the lag.
EXPORTERS = {
    "kminion": """
        kminion_kafka_topic_partition_high_water_mark topic_name=t,partition_id=P E
        kminion_kafka_consumer_group_topic_partition_lag group_id=g,topic_name=t,partition_id=P L
        kminion_kafka_consumer_group_topic_lag group_id=g,topic_name=t L
        kminion_kafka_consumer_group_topic_offset_sum group_id=g,topic_name=t C""",
    "kminion, by topic": """
        kminion_kafka_consumer_group_topic_lag group_id=g,topic_name=t L
        kminion_kafka_consumer_group_topic_offset_sum group_id=g,topic_name=t C""",
    "Redpanda": """
        redpanda_kafka_max_offset redpanda_namespace=kafka,redpanda_topic=t,redpanda_partition=P E
        redpanda_kafka_consumer_group_committed_offset redpanda_group=g,redpanda_topic=t,redpanda_partition=P C
        redpanda_kafka_consumer_group_lag_sum redpanda_group=g L
        redpanda_kafka_under_replicated_replicas redpanda_topic=t,redpanda_partition=P 0
        redpanda_kafka_request_bytes_total redpanda_topic=t,redpanda_request=produce E
        redpanda_cluster_unavailable_partitions instance=a 0""",  # noqa: E501
    "Burrow": """
        burrow_kafka_topic_partition_offset cluster=c,topic=t,partition=P E
        burrow_kafka_consumer_current_offset cluster=c,consumer_group=g,topic=t,partition=P C
        burrow_kafka_consumer_partition_lag cluster=c,consumer_group=g,topic=t,partition=P L
        burrow_kafka_consumer_lag_total cluster=c,consumer_group=g L""",
    "burrow_exporter": """
        kafka_burrow_topic_partition_offset cluster=c,topic=t,partition=P E
        kafka_burrow_partition_current_offset cluster=c,group=g,topic=t,partition=P C
        kafka_burrow_partition_lag cluster=c,group=g,topic=t,partition=P L
        kafka_burrow_total_lag cluster=c,group=g L""",
    "Confluent Cloud": """
        confluent_kafka_server_consumer_lag_offsets kafka_id=lkc-1,consumer_group_id=g,topic=t L""",
    "MSK open monitoring": """
        kafka_consumer_group_ConsumerLagMetrics_Value name=OffsetLag,groupId=g,topic=t,partition=P L
        kafka_consumer_group_ConsumerLagMetrics_Value name=SumOffsetLag,groupId=g,topic=t L""",
}
STOP = 40  # minutes


def scrapes(exporter):
    for minute in range(STOP + 20):
        end = 10_000 + 600 * minute + minute % 7
        committed = 10_000 + 600 * min(minute, STOP) - 20
        values = {"E": end, "C": committed, "L": end - committed, "0": 0}
        for line in exporter.strip().splitlines():
            name, labels, which = line.split()
            labels = labels.replace("=", '="').replace(",", '",') + '"'
            for partition in "01" if '"P"' in labels else "-":
                value = values[which] * (2 if partition == "-" else 1)
                own = labels.replace('"P"', f'"{partition}"')
                yield f"{name}{{{own}}} {value} {NOW + 60 * minute:.0f}\n"


@pytest.mark.parametrize("name", EXPORTERS)
def test_a_group_that_stops_pages_once_with_its_true_lag(name):
    read = Read("".join(scrapes(EXPORTERS[name])))
    assert not read.tally.unknown
    (page,) = pages(incidents(read.records))
    minutes = (page.at.timestamp() - NOW) / 60 - STOP
    assert page.subject.name == "g"
    assert 0 < minutes <= 10
    assert page.facts["waiting"] == pytest.approx(1200 * minutes, rel=0.1)
