import redis
import rq

from stallwatch.schemas.records import ALL_QUEUES
from stallwatch.sources.redis import rq as reader
from tests.sources.polling import following, history, latest


def test_real_rq_works_fails_hangs_and_is_killed(start_app, monkeypatch):
    app, url = start_app("rq")
    app.switch("fail", True)
    app.send("mail", 3)
    with following(url) as follower:

        def mail(*signals):
            return [latest(follower.records, "mail", signal) for signal in signals]

        follower.polls()
        assert mail("waiting", "running", "workers") == [3, 0, 0]
        assert mail("oldest_age") > [0]

        worker = app.worker("mail")
        follower.until(lambda: mail("succeeded", "failed", "waiting") == [2, 1, 0])
        app.switch("fail", False)
        app.switch("hang", True)
        app.send("mail", 2)
        follower.until(lambda: mail("waiting", "running", "workers") == [1, 1, 1])
        follower.until(lambda: mail("longest_run") > [0])

        app.switch("hang", False)
        follower.until(lambda: mail("succeeded", "running") == [4, 0])
        monkeypatch.setattr(reader, "HEARTBEAT", 0)
        follower.polls()
        assert mail("workers") == [1]
        worker.kill()
        follower.until(lambda: mail("workers") == [0])
        assert mail("succeeded") == [4]
    assert {record.subject.system for record in follower.records} == {"rq", "redis"}
    assert "card-4111" not in repr(follower.records)


def test_a_worker_with_several_queues_counts_for_all_of_them(store):
    connection = redis.Redis.from_url(store.url)
    worker = rq.Worker(["high", "low"], connection=connection)
    worker.register_birth()
    with following(f"{store.url}?interval=0.05") as follower:
        follower.polls()
        worker.increment_failed_job_count()
        follower.until(lambda: latest(follower.records, ALL_QUEUES, "failed") == 1)
    assert [latest(follower.records, "low", each) for each in ("workers", "failed")] == [1, None]


def test_suspended_workers_take_nothing(store):
    connection = redis.Redis.from_url(store.url)
    rq.Worker(["mail"], connection=connection).register_birth()
    rq.suspension.suspend(connection)
    found = history(store.url)
    assert [latest(found, "mail", each) for each in ("workers", "quiet_processes")] == [0, 1]


def test_a_key_prefix_is_not_taken_for_a_namespace_of_sidekiqs(store):
    store.sadd("shop:queues", "shop:queue:mail")
    found = history(f"{store.url}?namespace=shop")
    assert {record.subject.system for record in found} == {"rq", "redis"}
