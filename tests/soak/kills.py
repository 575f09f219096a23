"""Two services read one busy topic. One is left alone, and the other is killed again and again."""

import json
import os
import random
import threading
import time
from contextlib import ExitStack
from datetime import datetime
from itertools import count

from confluent_kafka import Producer

from stallwatch.formats.native import encode
from stallwatch.schemas.records import JobEvent, Subject
from stallwatch.schemas.settings import Settings, Time
from tests.support.product import Service, state_from_long_ago
from tests.support.topics import Topic

KILLS = int(os.environ.get("KILLS", "100"))
QUEUES, PARTITIONS, STEP = 24, 4, 0.2
TICK = 0.5
SETTINGS = f"""
[time]
tick = {TICK}
grace = 5
[defaults]
pause = 4
objective = 8
resolve_after = 2
"""


def queue_life(number, start):
    """Each step's events: a job comes, and in turn the workers keep up, hang or are gone."""
    subject, chance = Subject("jobs", f"cluster-{number % 20}", f"q{number}"), random.Random(number)
    waiting, running, mood, until = [], [], "well", start + 200 + chance.uniform(0, 60)
    for step in count():
        at = start + step * STEP
        if at > until:
            mood = chance.choice(["hung", "gone"]) if mood == "well" else "well"
            until = at + (chance.uniform(60, 120) if mood == "well" else chance.uniform(15, 30))
        waiting.append(str(step))
        events = [JobEvent(at, subject, str(step), "queued")]
        while mood != "hung" and running:
            events.append(JobEvent(at, subject, running.pop(), "succeeded", worker="w"))
        while mood != "gone" and waiting and len(running) < 4:
            running.append(waiting.pop(0))
            events.append(JobEvent(at + 0.01, subject, running[-1], "started", worker="w"))
        yield events


def load(topic, ended):
    producer = Producer({"bootstrap.servers": topic.kafka.bootstrap, "enable.idempotence": True})
    start = time.time() - 200
    lives = [queue_life(number, start) for number in range(QUEUES)]
    for step in count():
        if ended.wait(start + step * STEP - time.time()):
            break
        for event in (event for life in lives for event in next(life)):
            producer.produce(topic.name, encode(event), event.job)
        producer.flush()


def published(topic, until):
    """By (id, seq), each of which must have had only one content."""
    found = {}
    for line in topic.lines().splitlines():
        message = json.loads(line)
        assert found.setdefault((message["id"], message["seq"]), message) == message
    return {k: m for k, m in found.items() if datetime.fromisoformat(m["at"]).timestamp() <= until}


def test_kills_at_random_moments_change_no_message(kafka, tmp_path):
    def service(name):
        (folder := tmp_path / name).mkdir()
        (folder / "stallwatch.toml").write_text(SETTINGS)
        state_from_long_ago(folder / "state", Settings(time=Time(tick=TICK)))
        alerts = Topic(kafka)
        made = Service(folder, topic.url, "--to", alerts.url, "--listen", "0")
        made.patience = 900
        stack.callback(made.kill)
        return made, alerts

    def finish(running):
        running.wait_for(lambda: 0 < running.metric("lag") < time.time() - end - 1, "the end")
        running.wait_for(lambda: not running.metric("undelivered"), "the last deliveries")
        running.stop()

    # The broker's own stamps, so that a slow producer cannot make records miss the grace.
    topic = Topic(kafka, PARTITIONS, config={"message.timestamp.type": "LogAppendTime"})
    chance, began = random.Random(), time.time()
    with ExitStack() as stack:
        (calm, calm_alerts), (victim, victim_alerts) = service("calm"), service("victim")
        stack.callback((ended := threading.Event()).set)
        threading.Thread(target=load, args=(topic, ended)).start()
        calm.start()
        for kill in range(KILLS):
            victim.start("--workers", str(chance.randint(1, 3)))
            victim.wait_for(lambda: victim.metric("lag"), "its first tick")
            if kill % 3 == 2:  # or on a slow machine every kill would come while it catches up
                victim.says("Up to date")
            time.sleep(chance.uniform(0, 4))
            assert victim.process.poll() is None, victim.log
            victim.kill()
            print(f"\rkilled {kill + 1} times", end="", flush=True)
        end = time.time()
        finish(victim.start())
        events = calm.metric("job_events")
        finish(calm)

    expected = published(calm_alerts, end)
    assert published(victim_alerts, end) == expected
    assert len(expected) >= KILLS
    print(f" in {end - began:.0f} s: {events:,.0f} events, the same {len(expected):,} messages")
