"""With the default timing, where the tests in CI hurry."""

import time

from rigs.kafka import kafka_cluster
from tests.support.product import busy_queue, story
from tests.support.topics import Topic


def test_the_broker_is_down_for_over_a_minute(start_rig, service):
    cluster = start_rig(kafka_cluster())
    topic, alerts, now = Topic(cluster), Topic(cluster), time.time()
    events = [
        *busy_queue(now - 900, now, blocked_at=now - 300),
        *busy_queue(now - 900, now, name="ok"),
    ]
    topic.put(sorted(events, key=lambda event: event.ts))
    running = service(topic.url, "--to", alerts.url).start()
    running.publishes("workers_stuck", "opened")

    cluster.nodes[0].kill()
    time.sleep(60)
    running.publishes("monitor_blind", "opened")
    assert running.get("/healthz")[0] == 200
    cluster.nodes[0].start()
    running.publishes("monitor_blind", "resolved")
    running.wait_for(lambda: not running.metric("undelivered"), "the kept messages")
    running.stop()
    assert list(dict.fromkeys(alerts.lines().splitlines())) == running.alerts.splitlines()
    assert [each for each in story(running.alerts) if each[1] != "updated"] == [
        ("workers_stuck", "opened"),
        ("monitor_blind", "opened"),
        ("monitor_blind", "resolved"),
    ]
