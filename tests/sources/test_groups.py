import uuid
from contextlib import suppress

import pytest
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from rigs.process import free_port, wait_until
from stallwatch.formats.tally import Tally
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import ALL_QUEUES
from tests.sources.polling import following, history, latest


def write(kafka, topic, *counts):
    producer = Producer({"bootstrap.servers": kafka.bootstrap})
    for partition, count in enumerate(counts):
        for _ in range(count):
            producer.produce(topic, b"x", partition=partition)
    assert producer.flush(30) == 0


def member(kafka, group):
    return Consumer(
        {"bootstrap.servers": kafka.bootstrap, "group.id": group, "enable.auto.commit": False}
    )


def commit(consumer, offsets):
    def accepted():
        with suppress(KafkaException):  # a new broker has yet to load its coordinator
            return consumer.commit(offsets=offsets, asynchronous=False)

    wait_until(accepted, "a commit")


def test_offsets_lag_and_members(kafka):
    topic, group = kafka.create_topic(partitions=3), f"billing-{uuid.uuid4().hex}"
    write(kafka, topic, 10, 20, 30)
    consumer, console = member(kafka, group), member(kafka, "console-consumer-1")
    offsets = [TopicPartition(topic, 0, 10), TopicPartition(topic, 1, 5)]
    for each in (consumer, console):
        commit(each, offsets)
    console.close()

    found = history(f"kafka+groups://{kafka.bootstrap}")
    assert [latest(found, group, "waiting", partition=p) for p in "012"] == [0, 15, None]
    assert latest(found, group, "committed_offset", topic=topic, partition="1") == 5
    assert latest(found, ALL_QUEUES, "oldest_offset", topic=topic, partition="1") == 0
    assert latest(found, group, "workers") == 0
    assert latest(found, "console-consumer-1", "workers") is None

    with following(f"kafka+groups://{kafka.bootstrap}?groups={group}&interval=0.2") as follower:
        consumer.subscribe([topic])
        write(kafka, topic, 7)
        follower.until(
            lambda: consumer.poll(0) is None and latest(follower.records, group, "workers")
        )
        follower.polls()
    consumer.close()
    assert latest(follower.records, group, "waiting", partition="0") == 7
    assert {record.subject.name for record in follower.records} == {group, ALL_QUEUES}


def test_finding_no_group_is_said(kafka):
    tally = Tally()
    assert not history(f"kafka+groups://{kafka.bootstrap}?groups=nobody", tally=tally)
    assert tally.notes[0].endswith("no consumer group was found")


def test_a_cluster_out_of_reach_is_an_error_and_not_an_empty_list(monkeypatch):
    monkeypatch.setattr("stallwatch.sources.kafka.groups.CONNECT_TIMEOUT", 0.5)
    with pytest.raises(UserError, match="Connection refused"):
        history(f"kafka+groups://127.0.0.1:{free_port()}")
