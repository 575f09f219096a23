import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import ALL_QUEUES, System
from tests.sources.polling import following, history, latest, samples


def add_process(store, name, info, work=(), prefix="", **fields):
    store.sadd(f"{prefix}processes", name)
    store.hset(prefix + name, mapping={"info": json.dumps(info), "busy": len(work)} | fields)
    for thread, job in enumerate(work):
        store.hset(f"{prefix}{name}:work", thread, json.dumps(job))


def test_real_sidekiq_at_work_and_then_quiet(sidekiq):
    sidekiq.push("FailJob", "card-4111", count=3)
    sidekiq.push("DoomedJob")
    sidekiq.push("SleepJob", 600, "card-4111", queue="slow", count=5)
    worker = sidekiq.worker(["default", "slow"], threads=2)
    with following(f"{sidekiq.redis_url}?interval=0.2&cluster=prod") as follower:
        seen = follower.records
        follower.until(
            lambda: latest(seen, "slow", "running") == 2 and latest(seen, ALL_QUEUES, "failed") == 4
        )
        assert (latest(seen, "slow", "waiting"), latest(seen, "slow", "workers")) == (3, 2)
        theirs = float(sidekiq.ruby("puts Sidekiq::Queue.new('slow').latency"))
        follower.polls()
        assert latest(seen, "slow", "oldest_age") == pytest.approx(theirs, abs=3)
        assert 0 < latest(seen, "slow", "longest_run") <= latest(seen, "slow", "oldest_age") + 1
        totals = {name: latest(seen, ALL_QUEUES, name) for name in ("finished", "dead", "running")}
        assert totals == {"finished": 4, "dead": 1, "running": 2}

        worker.send(signal.SIGTSTP)
        follower.until(lambda: latest(seen, "slow", "quiet_processes") == 1)
    assert (latest(seen, "slow", "workers"), latest(seen, ALL_QUEUES, "workers")) == (0, 0)
    assert latest(seen, ALL_QUEUES, "processes") == 1
    assert [r.value > 10 * 2**20 for r in seen if r.subject.system == System.WORKER][-1]
    assert {record.subject.cluster for record in seen} == {"prod"}
    assert "card-4111" not in repr(seen)


def test_a_failing_class_is_named(sidekiq):
    sidekiq.push("FailJob", count=3)
    sidekiq.worker()
    with following(f"{sidekiq.redis_url}?interval=0.1") as follower:
        follower.until(lambda: latest(follower.records, ALL_QUEUES, "retrying") == 3)
    found = history(sidekiq.redis_url)
    assert latest(found, "default", "retrying", kind="FailJob", error="KeyError") == 3


# What each version's heartbeat writes, from lib/sidekiq/launcher.rb at its tag: the key of its
# running jobs, and the parts of `info` and of the process's hash that say what it can take.
QUEUES, CAPSULES = {"queues": ["mail"]}, {"default": {"concurrency": 5, "weights": {"mail": 0}}}
HEARTBEATS = {
    "6.0.0": ("workers", QUEUES | {"concurrency": 5}, {}),
    "6.4.2": ("work", QUEUES | {"concurrency": 5}, {"rss": 1024}),
    "7.3.10": ("work", QUEUES | {"concurrency": 5, "weights": [{"mail": 0}]}, {"rss": 1024}),
    "8.0.9": ("work", QUEUES | {"concurrency": 5, "capsules": CAPSULES}, {"rss": 1024}),
    "8.1.2": ("work", QUEUES | {"capsules": CAPSULES}, {"rss": 1024, "concurrency": 5}),
    "without what 8.1.7 deprecates": ("work", {"capsules": CAPSULES}, {"concurrency": 5}),
}


@pytest.mark.parametrize("version", HEARTBEATS)
def test_each_versions_heartbeat(store, version):
    work, info, fields = HEARTBEATS[version]
    store.sadd("processes", "web:1:a")
    store.hset("web:1:a", mapping={"info": json.dumps(info), "busy": 1, "quiet": "false"} | fields)
    job = {"queue": "mail", "payload": "{}", "run_at": int(time.time()) - 40}
    store.hset(f"web:1:a:{work}", "tid", json.dumps(job))
    found = history(store.url)
    for name in ("mail", ALL_QUEUES):
        assert (latest(found, name, "workers"), latest(found, name, "running")) == (5, 1)
    assert latest(found, "mail", "longest_run") == pytest.approx(40, abs=10)


def test_version_8_has_milliseconds_and_capsules(store):
    now = time.time()
    store.sadd("queues", "new", "old")
    store.lpush("queue:new", json.dumps({"enqueued_at": int((now - 90) * 1000), "args": []}))
    store.lpush(
        "queue:old", json.dumps({"enqueued_at": now - 60}), json.dumps({"enqueued_at": now})
    )
    capsules = {
        "default": {"concurrency": 5, "mode": "strict", "weights": {"new": 0, "old": 0}},
        "single": {"concurrency": 1, "mode": "strict", "weights": {"serial": 0}},
    }
    add_process(store, "web:1:a", {"capsules": capsules}, concurrency=6, quiet="false")
    found = history(store.url)
    assert latest(found, "new", "oldest_age") == pytest.approx(90, abs=5)
    assert latest(found, "old", "oldest_age") == pytest.approx(60, abs=5)
    assert [latest(found, q, "workers") for q in ("new", "serial", ALL_QUEUES)] == [5, 1, 6]


@pytest.mark.parametrize(
    "damage",
    [
        ("HSET", "odd", "info", "not json"),
        ("HSET", "odd", "info", "[]"),
        ("HSET", "odd", "info", '{"concurrency": "many", "queues": 3, "capsules": null}'),
        ("HSET", "odd", "info", "{}", "busy", "x", "rss", "nan", "concurrency", "-1"),
        ("SET", "odd", "not a hash"),
        ("SET", "good:work", "not a hash"),
        ("HSET", "good:work", "tid", '{"queue": "mail", "run_at": "soon"}'),
        ("SET", "queue:other", "not a list"),
        ("SET", "retry", "not a sorted set"),
        ("SET", "stat:processed", "lots"),
        ("SET", "rq:queues", "not a set"),
        ("SET", "bull:mail:meta", "not a hash"),
        ("SET", "_kombu.binding.celery", "not a set"),
    ],
    ids=str,
)
def test_one_odd_key_or_field_leaves_the_rest_readable(store, damage):
    add_process(store, "good", {"concurrency": 10, "queues": ["mail"]})
    store.sadd("processes", "odd")
    store.sadd("queues", "mail", "other")
    store.lpush("queue:mail", "{}")
    store.execute_command(*damage)
    found = history(store.url)
    assert (latest(found, "mail", "waiting"), latest(found, "mail", "workers")) == (1, 10)


def test_an_unreadable_process_is_not_taken_for_no_workers(store):
    add_process(store, "odd", "something new")
    store.sadd("queues", "mail")
    found = history(store.url)
    assert [latest(found, "mail", signal) for signal in ("waiting", "workers")] == [0, None]
    assert latest(found, ALL_QUEUES, "processes") == 1


def test_a_crashed_process_is_no_capacity_and_a_namespace_is_followed(store):
    add_process(store, "up", {"concurrency": 10, "queues": ["mail"]}, prefix="app:")
    store.sadd("app:processes", "crashed")
    found = history(f"{store.url}?namespace=app")
    assert (latest(found, "mail", "workers"), latest(found, ALL_QUEUES, "processes")) == (10, 1)
    with pytest.raises(UserError, match=r"nothing of Sidekiq.*namespace="):
        history(store.url)


def test_an_unreadable_job_leaves_the_age_unknown(store):
    store.sadd("queues", "mail")
    store.lpush("queue:mail", b"\xff not json")
    found = history(store.url)
    assert (latest(found, "mail", "waiting"), latest(found, "mail", "oldest_age")) == (1, None)


def test_a_large_retry_set_is_estimated_from_a_few_hundred_jobs(store):
    def job(n):
        kind = "Sync" if n % 5 else "Mail"
        return json.dumps({"jid": n, "class": "Wrapper", "wrapped": kind, "error_class": "Boom"})

    store.zadd("retry", {job(n): n for n in range(20_000)})
    sent = store.info()["total_net_output_bytes"]
    found = history(store.url)
    assert store.info()["total_net_output_bytes"] - sent < 100_000
    assert latest(found, "default", "retrying", kind="Sync") == 16_000
    assert latest(found, "default", "retrying", kind="Mail") == 4_000


def test_an_account_that_can_only_read_is_enough(store):
    store.sadd("queues", "mail")
    store.execute_command("ACL SETUSER watcher on >s3/cr@t ~* +@read +select +info")
    url = store.url.replace("//", "//watcher:s3/cr@t@")
    found = history(url)
    server = store.url.split("/")[2]
    assert latest(found, server, "memory_bytes") > 0
    assert len(samples(found, server, "cpu_seconds", thread="main")) == 2

    store.execute_command("ACL SETUSER watcher -info")
    assert {record.subject.system for record in history(url)} == {System.SIDEKIQ}


def test_a_wrong_password_stops_the_start_and_is_not_shown(store):
    url = store.url.replace("//", "//nobody:hunter2@")
    with pytest.raises(UserError, match="Redis refused") as refusal, following(url):
        pass
    assert "hunter2" not in str(refusal.value)


def test_a_missing_driver_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(UserError, match=r'pip install "\.\[redis\]"'):
        history("redis://127.0.0.1:1")


def test_the_command_line_reads_it(sidekiq):
    sidekiq.push("SleepJob", queue="mail", count=2)
    command = [Path(sys.executable).with_name("stallwatch"), "inspect", "--json", sidekiq.redis_url]
    seen = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (seen["rejected"], seen["samples"] > 0) == (0, True)
    assert "mail" in json.dumps(seen["subjects"])
