"""A real cluster that fails in part."""

import time

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from rigs.kafka import BOTH_ROLES, kafka_cluster
from rigs.process import wait_until
from tests.support.product import HURRIED, ago, busy_queue, depth, messages, story
from tests.support.topics import Topic


def block(topic, name, partition=0):
    now = time.time()
    events = busy_queue(now - 200, now, blocked_at=now - 20, name=name)
    topic.put(events, lambda _: partition, stamp=lambda _: time.time())


def changes(running):
    told = (m for m in messages(running.alerts) if m["status"] != "updated")
    return [(m["cause"], m["subject"]["name"], m["status"]) for m in told]


def test_a_leaderless_partition_mutes_no_other_and_a_topic_that_refuses_loses_nothing(
    start_rig, tmp_path, service
):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    cluster = start_rig(kafka_cluster([BOTH_ROLES, "broker"]))
    topic = Topic(cluster, 2, replica_assignment=[[1], [2]])
    alerts = Topic(cluster, replica_assignment=[[1, 2]], config={"min.insync.replicas": "2"})
    running = service(topic.url, "--to", alerts.url).start()
    running.says("Up to date")
    block(topic, "cut-off", partition=1)
    running.publishes("workers_stuck", "opened")

    cluster.nodes[1].stop()  # partition 1 has no leader, and the alerts topic too few replicas
    running.publishes("monitor_blind", "opened")
    block(topic, "mail")
    running.wait_for(lambda: ("workers_stuck", "mail", "opened") in changes(running), "the page")
    running.says("the messages are kept")
    assert running.metric("undelivered") >= 2
    assert running.get("/healthz")[0] == 200

    cluster.nodes[1].start()
    running.publishes("monitor_blind", "resolved")
    running.wait_for(lambda: not running.metric("undelivered"), "the kept messages")
    running.stop()
    assert list(dict.fromkeys(alerts.lines().splitlines())) == running.alerts.splitlines()
    assert changes(running) == [
        ("workers_stuck", "cut-off", "opened"),
        ("monitor_blind", topic.url, "opened"),
        ("workers_stuck", "mail", "opened"),
        ("monitor_blind", topic.url, "resolved"),
    ]


def test_a_topic_whose_size_limit_refuses_a_page_gets_it_once_that_is_mended(
    kafka, tmp_path, service
):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    topic, alerts = Topic(kafka), Topic(kafka, config={"max.message.bytes": "100"})
    block(topic, "mail")
    running = service(topic.url, "--to", alerts.url).start()
    running.says("too large")
    entry = ConfigEntry("max.message.bytes", None, incremental_operation=AlterConfigOpType.DELETE)
    admin = kafka.admin()
    admin.incremental_alter_configs(
        [ConfigResource("topic", alerts.name, incremental_configs=[entry])]
    )
    running.wait_for(lambda: not running.metric("undelivered"), "the kept message")
    assert story(alerts.lines())[0] == ("workers_stuck", "opened")


def test_a_topic_that_was_made_anew_is_read_from_its_start(kafka, reader, caplog):
    def make_anew(values):
        admin = kafka.admin()
        admin.delete_topics([topic.name])[topic.name].result()
        wait_until(lambda: topic.name not in admin.list_topics(timeout=60).topics, "deletion")
        kafka.create_topic(topic.name)
        topic.put(depth(ago(60), value) for value in values)

    topic = Topic(kafka, partitions=2)
    topic.put(depth(ago(60), value) for value in (1, 2))
    live = reader(topic)
    assert live.catch_up() == [1, 2]
    position = live.feed.position()

    make_anew([3, 4, 5])  # already longer than the old one, so that no read fails
    resumed = reader(topic, position)
    assert resumed.catch_up() == [3, 4, 5]
    assert resumed.feed.missed
    assert "was made anew" in caplog.text

    second = resumed.feed.position()[0]
    make_anew([6])
    wait_until(lambda: resumed.catch_up() and resumed.feed.position()[0] != second, "its id", 60)
    assert resumed.catch_up() == [3, 4, 5, 6]
