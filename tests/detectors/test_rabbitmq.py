import pytest

from stallwatch.testing import Form, Subject, configured, incidents, pages, sample, the_page

FAULT, MENDED, END = 1800, 2700, 3900
NODE = Subject("rabbitmq_node", "prod", "rabbit@a")


def node(**signals):
    """Each signal is its value when well, and its value during the fault."""
    return [
        sample(NODE, at, signal, values[FAULT <= at < MENDED])
        for at in range(0, END, 15)
        for signal, values in signals.items()
    ]


def queue(name, until=END, arrives=lambda at: True, acks=lambda at: True, prefetch=10):
    """Two messages a second, and one consumer that could do five times as many."""
    subject, records = Subject("rabbitmq", "prod", name), []
    arrived = acked = 0
    for at in range(0, until, 15):
        arrived += 30 * arrives(at)
        acked = min(arrived, acked + 150 * acks(at))
        held = min(prefetch, arrived - acked)
        levels = {"waiting": arrived - acked - held, "running": held, "workers": 1}
        totals = {"arrived": arrived, "started": acked + held, "succeeded": acked}
        records += [sample(subject, at, *each) for each in levels.items()]
        records += [sample(subject, at, *each, Form.TOTAL) for each in totals.items()]
    return records


def well(at):
    return not FAULT <= at < MENDED


@pytest.mark.parametrize(
    ("signals", "word"),
    [
        ({"memory_alarm": (0, 1)}, "memory"),
        ({"disk_alarm": (0, 1), "memory_alarm": (0, 0)}, "disk"),
        ({"memory_bytes": (1e8, 7e8), "memory_limit_bytes": (6e8, 6e8)}, "memory"),
        ({"disk_free_bytes": (1e10, 4e7), "disk_limit_bytes": (5e7, 5e7)}, "disk"),
    ],
)
def test_an_alarm_pages_whether_it_is_stated_or_follows_from_the_numbers(signals, word):
    messages = incidents(node(**signals), restart_every=50)
    page = the_page(messages, "publishers_blocked", by=FAULT + 120)
    assert page.severity == "critical"
    assert f"a {word} alarm" in page.summary


def test_a_node_that_says_it_has_no_alarm_is_believed():
    records = node(memory_alarm=(0, 0), memory_bytes=(1e8, 7e8), memory_limit_bytes=(6e8, 6e8))
    assert incidents(records) == []


@pytest.mark.parametrize(
    "name", ["celeryev.55f3de45", "w1@host.celery.pidbox", "shop/1f.reply.celery.pidbox"]
)
def test_plumbing_pages_nobody_unless_a_policy_asks(name):
    records = queue(name, acks=well)
    assert incidents(records) == []
    assert len(pages(incidents(records, configured(name, ignore=False)))) == 1


def test_a_queue_that_vanishes_while_the_broker_reports_was_deleted():
    assert incidents(queue("mail") + queue("amq.gen-1", until=FAULT)) == []


def test_queues_that_all_vanish_are_a_silent_source():
    elsewhere = [sample(Subject("sqs", "other", "a"), at, "waiting", 0) for at in range(0, END, 15)]
    records = queue("mail", until=FAULT) + queue("search", until=FAULT) + elsewhere
    the_page(incidents(records), "source_silent", resolves=False)


def test_a_consumer_at_its_prefetch_is_stuck_whatever_the_queues_name():
    messages = incidents(queue("mail") + queue("amq.gen-1", acks=well))
    assert the_page(messages, "workers_stuck", by=FAULT + 200).subject.name == "amq.gen-1"
