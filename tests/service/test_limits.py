"""Past a limit comes a counted refusal, and the subjects that are known stay watched."""

import base64
import gzip
import json
import resource
import time

import pytest
from confluent_kafka import Producer

from stallwatch.formats.limits import MAX_LABELS, MAX_MESSAGE_BYTES, MAX_TEXT, MIB
from stallwatch.schemas.settings import Settings
from stallwatch.service.run import run
from stallwatch.shards import shard
from tests.support.product import HURRIED, busy_queue, complaint, depth, messages, story, write
from tests.support.topics import Topic

SECRET = "card-4111"


def sample(**fields):
    plain = {"ts": time.time(), "system": "sqs", "entity": "a", "metric": "waiting", "value": 1}
    return json.dumps(plain | fields).encode()


def test_oversized_records_are_refused_under_a_memory_cap_and_noted_in_a_topic(
    kafka, tmp_path, service
):
    swollen = b"[" + b"[]," * (80 * MIB) + b"[]]"  # would take 5 GB to parse
    blank = base64.b64encode(gzip.compress(b" " * (MAX_MESSAGE_BYTES - 1))).decode()
    bad = {
        "16 MiB": [gzip.compress(swollen, 1), swollen[: 2 * MAX_MESSAGE_BYTES]],
        "decompressed": [json.dumps({"records": [{"data": blank}] * 2}).encode()],
        "nested": [b'{"a":' * 100_000],
        "4,096 characters": [sample(labels={"a": "x" * (MAX_TEXT + 1)})],
        "256": [sample(labels={f"l{n}": "x" for n in range(MAX_LABELS + 1)})],
        "JSON": [f'{{"job": "1", "event": "queued", "args": ["{SECRET}"'.encode()],
    }
    expected = [words for words, values in bad.items() for _ in values]
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    topic, rejects = Topic(kafka, config={"max.message.bytes": str(10 * MIB)}), Topic(kafka)
    running = service(topic.url, "--rejects", rejects.url).start()
    running.says("Up to date")
    resource.prlimit(running.process.pid, resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))

    options = {"message.max.bytes": 64 * MIB, "compression.type": "zstd"}
    producer = Producer({"bootstrap.servers": kafka.bootstrap, **options})
    for value in (value for values in bad.values() for value in values):
        producer.produce(topic.name, value)
    assert producer.flush(60) == 0
    now = time.time()
    topic.put(busy_queue(now - 200, now, blocked_at=now - 20), stamp=lambda _: time.time())
    running.publishes("workers_stuck", "opened")
    assert running.metric("rejects") == len(expected)
    running.wait_for(lambda: len(messages(rejects.lines())) == len(expected), "the rejects")
    running.stop()

    for offset, (note, words) in enumerate(zip(messages(rejects.lines()), expected, strict=True)):
        assert note["source"] == topic.url
        assert note["place"].startswith(f"{topic.name}/0 offset {offset}")
        assert words in note["reason"]
    assert SECRET not in rejects.lines().decode() + running.log


def test_past_the_limit_of_subjects_the_known_ones_stay_watched(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(shard, "MOST_SUBJECTS", shard.SHARDS)
    start = 1.7e9
    flood = [depth(start + 100, name=f"q{n}") for n in range(500)]
    source = write(tmp_path / "in", [*busy_queue(start, start + 900, start + 400), *flood])
    run(lambda: Settings((str(source),), ("./out",)), False, None, None)
    told = story((tmp_path / "out").read_bytes())
    assert told[:2] == [("monitor_blind", "opened"), ("workers_stuck", "opened")]
    assert f"refused {500 - shard.SHARDS} records of new subjects" in caplog.text


@pytest.mark.parametrize("second", ["sqlite:///b.db", "sqlite:///a.db?table=more"])
def test_two_polled_sources_whose_queues_would_merge_are_refused(second):
    assert "would be mixed up: tell them apart with ?cluster=" in complaint(
        "run", "sqlite:///a.db", second
    )
    assert "mixed up" not in complaint("run", "sqlite:///a.db?cluster=a", second)
