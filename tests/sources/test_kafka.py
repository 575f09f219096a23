"""Against a real broker."""

import json
import signal
import subprocess
import time
import uuid
import zlib

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewPartitions
from msgspec.structs import replace

from benchmarks.speed.fleets import sqs_minutes
from rigs.kafka import kafka_cluster
from rigs.process import STALLWATCH, wait_until
from stallwatch.demo.simulation import END
from stallwatch.formats.native import encode
from stallwatch.schemas.policy import DAY, HOUR, MINUTE
from stallwatch.schemas.settings import Settings
from stallwatch.sources.kafka import feed as kafka_feed
from tests.support.product import (
    HURRIED,
    ago,
    busy_queue,
    complaint,
    depth,
    messages,
    morning_records,
    stallwatch,
    state_from_long_ago,
    story,
    write,
)
from tests.support.topics import Topic, read_all


def scattered(record):
    return zlib.crc32(encode(record)) % 3


def test_kills_and_restarts_publish_what_a_replay_of_the_file_or_topic_does(
    kafka, tmp_path, service
):
    records, topic = morning_records(ago(END)), Topic(kafka, partitions=4)  # one stays idle
    topic.put(sorted(records, key=lambda record: record.ts), scattered)
    expected = stallwatch("replay", write(tmp_path / "in", records), "--json").stdout
    assert stallwatch("replay", topic.url, "--json").stdout == expected

    state_from_long_ago(tmp_path / "state", Settings())
    alerts = f"alerts-{uuid.uuid4().hex}"
    running = service(topic.url, "--to", f"kafka://{kafka.bootstrap}/{alerts}", "--record", "kept")
    for workers, cause in [("1", "workers_stuck"), ("3", "broker_down")]:
        running.start("--workers", workers).publishes(cause, "opened")
        running.kill()
    running.start().says("Up to date")
    running.stop()

    def once(lines):
        """The input ends at about the present, so later messages tell of its silence."""
        return list(dict.fromkeys(lines))[: len(expected.splitlines())]

    published = read_all(kafka, alerts)
    assert once(message.value() for message in published) == expected.splitlines()
    assert all(json.loads(each.value())["id"] == each.key().decode() for each in published)
    assert once(running.alerts.splitlines()) == expected.splitlines()
    assert stallwatch("replay", "kept", "--json").stdout.startswith(expected)


def test_a_fleet_that_is_read_in_bulk_gives_what_its_file_does(kafka, tmp_path, service):
    """It is large enough for cohorts, which a report does without."""
    minutes, topic = sqs_minutes(500, 40, int(ago(40 * MINUTE))), Topic(kafka, partitions=2)
    at = {line: (queue, ts) for queue, ts, lines in minutes for line in lines.splitlines()}
    topic.put(at, lambda line: at[line][0] % 2, lambda line: at[line][1])
    (tmp_path / "in").write_bytes(b"\n".join(at))
    expected = stallwatch("replay", tmp_path / "in", "--json", "--report", tmp_path / "r.html")
    assert story(expected.stdout).count(("consumers_stopped", "opened")) == 5
    assert stallwatch("replay", topic.url, "--json").stdout == expected.stdout

    state_from_long_ago(tmp_path / "state", Settings())
    running = service(topic.url).start()
    running.says("Up to date")
    running.stop()
    assert running.alerts.startswith(expected.stdout)


def test_a_first_start_publishes_only_what_is_still_open(kafka, service):
    start, topic = ago(68 * MINUTE), Topic(kafka)
    records = [record for record in morning_records(start) if record.ts < time.time()]
    ahead = replace(records[0], ts=start + 900 * DAY)
    topic.put([*records[:500], ahead, *records[500:]], stamp=lambda r: min(r.ts, time.time()))
    running = service(topic.url).start()
    running.publishes("consumers_stopped", "opened")
    topic.put([r for r in records if r.subject.name == "orders"][:5], stamp=lambda _: time.time())
    running.says("too late to be used; to judge old data, use `stallwatch replay`")
    running.stop()
    assert story(running.alerts) == [("consumers_stopped", "opened")]
    assert "left out 1 record stamped far ahead" in running.log


def test_total_silence_pages_and_a_lost_broker_neither_resolves_nor_loses(
    start_rig, tmp_path, service
):
    cluster = start_rig(kafka_cluster())
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    topic = Topic(cluster, partitions=2)
    running = service(topic.url, "--to", f"kafka://{cluster.bootstrap}/alerts").start()
    running.says("Up to date")
    now = time.time()
    topic.put(busy_queue(now - 200, now, blocked_at=now - 1), stamp=lambda _: time.time())
    running.publishes("workers_stuck", "opened")  # though nothing has come since

    cluster.nodes[0].kill()
    running.publishes("monitor_blind", "opened")
    running.stop()
    assert "the state keeps them" in running.log
    running.kill()
    running.start().says("Watching")  # a restart does not need the broker

    cluster.nodes[0].start()
    running.publishes("monitor_blind", "resolved")
    on_topic = lambda: {each.value() for each in read_all(cluster, "alerts")}  # noqa: E731
    running.wait_for(lambda: on_topic() == set(running.alerts.splitlines()), "the kept messages")
    running.stop()
    assert [each for each in story(running.alerts) if each[1] != "updated"] == [
        ("workers_stuck", "opened"),
        ("monitor_blind", "opened"),
        ("monitor_blind", "resolved"),
    ]


def test_a_missing_input_topic_is_named_and_not_made(kafka, tmp_path):
    line = complaint("run", f"kafka://{kafka.bootstrap}/no-such-topic", "--state", "state")
    assert "has no topic 'no-such-topic'" in line
    assert "no-such-topic" not in kafka.admin().list_topics(timeout=60).topics
    assert not (tmp_path / "state" / "manifest.json").exists()


def test_a_feed_carries_on_from_its_position_and_finds_added_partitions(kafka, reader):
    topic = Topic(kafka)
    topic.put([depth(ago(HOUR), 1), depth(ago(MINUTE), 2)])
    first = reader(topic, since=ago(10 * MINUTE))
    assert first.catch_up() == [2]

    topic.put([depth(time.time(), 3)])
    second = reader(topic, first.feed.position())
    assert second.catch_up() == [3]
    admin = kafka.admin()
    admin.create_partitions([NewPartitions(topic.name, 2)])[topic.name].result()
    topic.put([depth(time.time(), 4)], partition=lambda _: 1)
    wait_until(lambda: second.catch_up() == [3, 4], "the new partition", 60)


def test_expired_offsets_are_reported_and_all_that_remains_is_read(kafka, reader, caplog):
    topic = Topic(kafka)
    topic.put([depth(ago(100 - n), n) for n in range(10)])
    admin = kafka.admin()
    for done in admin.delete_records([TopicPartition(topic.name, 0, 7)]).values():
        done.result()
    resumed = reader(topic, (None, [(0, 2, ago(200))]))
    assert resumed.catch_up() == [7, 8, 9]
    assert resumed.feed.missed
    assert "offsets 2 to 6 were deleted before they were read" in caplog.text


def test_a_partition_that_runs_ahead_waits_and_loses_nothing(kafka, reader, monkeypatch):
    monkeypatch.setattr(kafka_feed, "MESSAGES_A_READ", 50)
    monkeypatch.setattr(kafka_feed, "MOST_AHEAD", 400)
    topic, start = Topic(kafka, partitions=2), ago(HOUR)
    for number in (0, 1):
        topic.put([depth(start + n, n) for n in range(1500)], lambda _, number=number: number)
    feed, arrivals, most_waiting = reader(topic).feed, [], 0
    deadline = time.time() + 60
    while len(arrivals) < 3000 and time.time() < deadline:
        arrivals += [batch.arrived for batch in feed.read() for _ in batch.records]
        most_waiting = max(most_waiting, sum(at > feed.clock for at in arrivals))
        time.sleep(0.005)
    assert sorted(arrivals) == [start + n // 2 for n in range(3000)]
    assert most_waiting < 500


def test_after_a_restart_a_partition_that_was_ahead_waits_for_the_others(
    kafka, reader, monkeypatch
):
    monkeypatch.setattr(kafka_feed, "MESSAGES_A_READ", 50)
    topic, start = Topic(kafka, partitions=3), ago(HOUR)
    for number in range(3):
        topic.put([depth(start + n, n) for n in range(1000)], lambda _, number=number: number)
    ahead = [(number, 900, start + 898) for number in (0, 2)]
    values = reader(topic, (None, [*ahead, (1, 0, start - 1)])).catch_up()
    assert values[:890] == list(range(890))
    assert sorted(values) == sorted([*range(1000), *range(900, 1000), *range(900, 1000)])


def test_a_file_forwarded_to_a_topic_replays_alike(kafka, morning_file, morning_messages):
    url = f"kafka://{kafka.bootstrap}/forwarded-{uuid.uuid4().hex}"
    stallwatch("record", morning_file, "--to", url)
    assert stallwatch("replay", url, "--json").stdout == morning_messages


def test_the_demo_feed_starts_just_before_its_first_fault(kafka):
    topic = Topic(kafka)
    with subprocess.Popen([STALLWATCH, "demo", "--to", topic.url]) as feed:
        try:
            watcher = Consumer({"bootstrap.servers": kafka.bootstrap, "group.id": "reader"})
            end = lambda: watcher.get_watermark_offsets(TopicPartition(topic.name, 0), 60)[1]  # noqa: E731
            wait_until(lambda: end() > 5000, "the quiet start", 60)
            watcher.close()
        finally:
            feed.send_signal(signal.SIGTERM)
    assert feed.returncode == 0
    times = [
        line["ts"] for line in messages(b"\n".join(m.value() for m in read_all(kafka, topic.name)))
    ]
    assert 49 * MINUTE < max(times) - min(times) < 52 * MINUTE
    assert max(times) <= time.time()
