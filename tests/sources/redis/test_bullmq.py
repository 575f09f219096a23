import signal
import time

import pytest
import redis

from rigs.job_apps import BULLMQ_VERSION
from tests.sources.polling import following, history, latest


def test_real_bullmq_works_fails_freezes_and_is_killed(start_app, version=BULLMQ_VERSION):
    app, url = start_app("bullmq", bullmq_version=version)
    app.switch("fail", True)
    worker = app.worker("mail")
    with following(url) as watch:

        def mail(*signals, **labels):
            return [latest(watch.records, "mail", each, **labels) for each in signals]

        watch.polls()
        app.send("mail", 3)  # they are removed when done, and each has two attempts
        watch.until(lambda: mail("arrived", "failed", kind="sync_account") == [1, 2])
        watch.until(lambda: mail("arrived", "succeeded", kind="send_receipt") == [2, 2])
        assert mail("work_seconds", kind="send_receipt") >= [0.2]

        app.switch("fail", False)
        app.switch("hang", True)
        app.send("mail", 5)
        watch.until(lambda: mail("waiting", "running", "workers") == [3, 2, 1])
        assert min(mail("oldest_age", "longest_run")) > 0

        worker.send(signal.SIGSTOP)
        client = redis.Redis.from_url(url.partition("?")[0].replace("watcher:pw@", ""))
        client.delete(*client.keys("*:lock"))  # as they would expire
        watch.polls(3)
        assert mail("waiting", "running", "workers") == [3, 2, 1]

        worker.kill()
        watch.until(lambda: mail("waiting", "running", "workers") == [5, 0, 0])
    assert "card-4111" not in repr(watch.records)


def add_queue(store, key, **meta):
    store.hset(f"{key}:meta", mapping={"opts.maxLenEvents": 10_000} | meta)


def test_prefixes_are_found_and_kept_apart(store):
    for key, waiting in (("bull:mail", 1), ("{shop}:mail", 2)):
        add_queue(store, key)
        store.lpush(f"{key}:wait", *range(1, waiting + 1))
    store.hset("user:7:meta", "colour", "red")
    found = history(store.url)
    assert {r.subject.name for r in found if r.subject.system == "bullmq"} == {
        "mail",
        "{shop}:mail",
    }
    assert latest(found, "{shop}:mail", "waiting") == 2
    assert latest(history(f"{store.url}?namespace={{shop}}"), "mail", "waiting") == 2


def test_a_paused_queue_waits_with_no_workers(store):
    add_queue(store, "bull:mail", paused=1)
    store.lpush("bull:mail:paused", 1)
    store.zadd("bull:mail:prioritized", {2: 1})
    found = history(store.url)
    signals = ("waiting", "workers", "quiet_processes")
    assert [latest(found, "mail", each) for each in signals] == [2, 0, 1]


def test_a_delayed_job_waits_from_when_it_was_due(store):
    add_queue(store, "bull:mail")
    store.lpush("bull:mail:wait", 1)
    added = int((time.time() - 3660) * 1000)
    store.hset("bull:mail:1", mapping={"timestamp": added, "opts": '{"delay": 3600000}'})
    assert latest(history(store.url), "mail", "oldest_age") == pytest.approx(60, abs=10)


def test_a_job_that_meets_a_rate_limit_has_not_failed(store):
    add_queue(store, "bull:mail")
    with following(f"{store.url}?interval=0.05") as watch:
        watch.polls()
        for event in ("waiting", "active", "waiting", "active", "completed"):
            store.xadd("bull:mail:events", {"event": event, "jobId": 1})
        watch.until(lambda: latest(watch.records, "mail", "succeeded") == 1)
    assert [latest(watch.records, "mail", each) for each in ("arrived", "failed")] == [1, 0]


def test_an_account_with_only_these_keys_leaves_the_workers_unknown(store):
    add_queue(store, "bull:mail")
    store.lpush("bull:mail:active", 1)
    store.execute_command("ACL SETUSER bull on >pw ~bull:* +@read +select")
    found = history(store.url.replace("//", "//bull:pw@"))
    assert [latest(found, "mail", each) for each in ("running", "workers")] == [1, None]
