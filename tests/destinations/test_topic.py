"""`notify` and the reader on a real alerts topic."""

import re
import shutil
import signal
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from rigs.process import STALLWATCH, Process
from stallwatch.destinations.kafka import AlertsTopic, Entry
from stallwatch.io.kafka.alerts_topic import AlertsReader
from stallwatch.reader import read
from stallwatch.schemas.settings import Settings
from tests.destinations.incidents import eventually, message, resolved
from tests.support.product import stallwatch


@pytest.fixture
def topic(kafka):
    name = kafka.create_topic(partitions=2)
    with closing(AlertsTopic(f"kafka://{kafka.bootstrap}/{name}", Settings())) as topic:
        yield topic


def notify(topic, folder, *servers):
    places = [f"--to=webhook+{server.url}/hunter2" for server in servers]
    return Process([STALLWATCH, "notify", topic.name, *places], folder / "notify.log")


def committed(topic, process, server):
    group = re.search(rf"{server.url}\S*, as group (\S+)", process.log.read_text())
    with closing(AlertsReader(topic.name, Settings(), group[1] if group else "none")) as reader:
        reader.position = {0: 0, 1: 0}
        return sum(reader.committed().values())


def test_offsets_follow_delivery_and_a_kill_loses_nothing(topic, serve, tmp_path):
    live, dead = serve(), serve()
    dead.trouble = (503, "")
    topic.send([message("history"), resolved("history")])
    with notify(topic, tmp_path, live, dead) as process:
        eventually(lambda: process.log.read_text().count("Delivering") == 2)
        topic.write([Entry(b"junk", b"not JSON")])
        topic.send([message("a"), message("b")])
        eventually(lambda: committed(topic, process, live) == 5 and dead.tries)
        assert sorted(live.outline) == [("a", "opened"), ("b", "opened")]
        assert committed(topic, process, dead) <= 3
        process.kill()

        topic.send([message("a"), resolved("a"), message("brief"), resolved("brief")])
        dead.trouble = None
        process.start()
        eventually(lambda: [committed(topic, process, each) for each in (live, dead)] == [9, 9])
        over = [("a", "resolved"), ("brief", "resolved")]
        assert sorted(live.outline[2:]) == over
        assert sorted(dead.outline) == sorted([*over, ("b", "opened")])
        process.stop()
    kept = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(kept) > 2 and not any(b"hunter2" in data for data in kept)


def test_with_its_state_lost_it_repeats_only_what_is_open(topic, serve, tmp_path):
    server = serve()
    topic.send([message("ends"), message("lasts"), message("over")])
    with notify(topic, tmp_path, server) as process:
        eventually(lambda: len(server.taken) == 3)
        process.send(signal.SIGHUP)  # as `systemctl reload` does, which must not end it
        eventually(lambda: "take a restart" in process.log.read_text())
        topic.send([resolved("over")])
        eventually(lambda: committed(topic, process, server) == 4)
        process.kill()
        shutil.rmtree(tmp_path / "home")
        topic.send([resolved("ends")])
        process.start()
        eventually(lambda: len(server.taken) >= 6)
        assert server.outline[4:] == [("ends", "resolved"), ("lasts", "opened")]


def test_a_test_incident_on_the_topic_is_a_cloud_event(kafka, topic):
    stallwatch("notify", "--test", "--for", "0", "--to", topic.name)
    opened, over = read(topic.name)
    with closing(Consumer({"bootstrap.servers": kafka.bootstrap, "group.id": "t"})) as consumer:
        consumer.assign([TopicPartition(topic.name.rpartition("/")[2], n, 0) for n in (0, 1)])
        _, last = consumer.consume(2, 60)
    headers = {name: value.decode() for name, value in last.headers()}
    assert (
        headers.items()
        >= {
            "content-type": "application/json",
            "ce_specversion": "1.0",
            "ce_id": f"{opened.id}-1",
            "ce_source": "/stallwatch",
            "ce_type": "stallwatch.incident.resolved",
            "ce_time": f"{over.at:%Y-%m-%dT%H:%M:%SZ}",
            "ce_subject": "stallwatch/test/test",
        }.items()
    )


def test_the_reader_follows_a_topic_without_repeats(topic):
    topic.send([message("a"), message("a")])
    with closing(read(topic.name, follow=True)) as messages:
        assert next(messages) == message("a")
        topic.send([message("a"), resolved("a")])
        assert next(messages) == resolved("a")


def test_incidents_lists_what_is_still_open_on_a_topic(topic):
    topic.send([message("over"), message("lasts"), resolved("over"), message("over")])
    (line,) = stallwatch("incidents", topic.name, "--open", "--json").stdout.splitlines()
    assert b'"id":"lasts"' in line
