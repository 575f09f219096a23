"""The management API and the Prometheus plugin of a real node tell the same story."""

import kombu
import pytest

from rigs.rabbitmq import rabbitmq
from stallwatch.schemas.errors import UserError
from tests.sources.polling import following, history, latest


def test_a_consumer_at_its_prefetch_and_a_memory_alarm(start_rig):
    broker = start_rig(rabbitmq(stats_every=1))
    broker.control("add_vhost", "shop")
    broker.control("set_permissions", "-p", "shop", "guest", ".*", ".*", ".*")
    with kombu.Connection(broker.amqp_url[:-1] + "shop") as connection:
        mail = connection.SimpleQueue("mail")
        mail.consumer.qos(prefetch_count=3)
        for number in range(10):
            mail.put(number)
        mail.get().ack()
        broker.control("set_vm_memory_high_watermark", "absolute", "10MB")

        def tells_it(found):
            signals = ("arrived", "waiting", "running", "workers")
            limits = [r.value for r in found if r.series.signal == "memory_limit_bytes"]
            told = [latest(found, "shop/mail", each) for each in signals]
            return told == [10, 6, 3, 1] and limits[-1] == 10_000_000

        for url in (f"{broker.management_url}?vhost=shop&", f"{broker.metrics_url}/per-object?"):
            with following(f"{url}interval=1") as follower:
                follower.until(lambda: tells_it(follower.records))
    assert latest(history(broker.management_url), "rabbit@localhost", "memory_alarm") == 1
    with pytest.raises(UserError, match="refused the login"):
        history(broker.management_url.replace(":guest@", ":wrong@"))


def test_a_monitoring_account_sees_for_how_long_a_consumer_has_held_its_prefetch(start_rig):
    broker = start_rig(rabbitmq(stats_every=1))
    broker.control("add_user", "watcher", "pw")
    broker.control("set_user_tags", "watcher", "monitoring")
    broker.control("set_permissions", "watcher", "^$", "^$", "^$")
    with kombu.Connection(broker.amqp_url) as connection:
        for _ in range(2):
            mail = connection.SimpleQueue("mail", channel=connection.channel())
            mail.consumer.qos(prefetch_count=1)
            mail.put("first")
            mail.put("second")
            mail.get()
        url = broker.management_url.replace("guest:guest", "watcher:pw")
        with following(f"{url}?interval=1") as follower:
            follower.until(lambda: (latest(follower.records, "mail", "longest_run") or 0) > 2)
    assert latest(follower.records, "rabbit@localhost", "memory_alarm") == 0
