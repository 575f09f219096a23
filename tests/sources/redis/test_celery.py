import celery

from tests.sources.polling import following, history, latest


def test_real_celery_waits_hangs_and_is_killed(start_app):
    app, url = start_app("celery")
    app.switch("hang", True)
    app.send("mail", 2)
    with following(url) as follower:

        def mail(*signals):
            return [latest(follower.records, "mail", signal) for signal in signals]

        follower.polls()
        app.send("mail", 18)
        follower.until(lambda: mail("waiting", "arrived", "started") == [20, 18, 0])

        worker = app.worker("mail")  # it runs two tasks, and fetches eight more
        follower.until(lambda: mail("waiting", "running", "arrived", "started") == [10, 8, 18, 10])
        worker.kill()
        follower.until(lambda: mail("running") == [0])
    assert {r.subject.name for r in follower.records if r.subject.system == "celery"} == {"mail"}
    assert "card-4111" not in repr(follower.records)


def test_priorities_add_up_under_any_prefix(store):
    options = {"global_keyprefix": "shop:", "sep": ":", "priority_steps": list(range(10))}
    with celery.Celery(broker=store.url, broker_transport_options=options) as app:
        for priority in (0, 4, 9):
            app.send_task("report", queue="mail", priority=priority)
    assert latest(history(store.url), "mail", "waiting") == 3
