import pytest

from stallwatch.schemas.records import ALL_QUEUES
from stallwatch.testing import DAY, Form, Subject, configured, incidents, pages, sample, the_page

FAULT, MENDED, END = 1800, 2700, 3900
NODE = Subject("rabbitmq_node", "prod", "rabbit@a")


def node(**signals):
    """Each signal is its value when well, and its value during the fault."""
    return [
        sample(NODE, at, signal, values[FAULT <= at < MENDED])
        for at in range(0, END, 15)
        for signal, values in signals.items()
    ]


def queue(name, until=END, arrives=lambda at: True, acks=lambda at: True, prefetch=10, start=0):
    """Two messages a second, and one consumer that could do five times as many."""
    subject, records = Subject("rabbitmq", "prod", name), []
    arrived = acked = 0
    for at in range(int(start), until, 15):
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


def test_a_consumer_that_is_connected_and_takes_nothing_is_stuck():
    page = the_page(incidents(queue("mail", acks=well, prefetch=0)), "workers_stuck")
    assert "1 consumer connected" in page.summary


def test_an_alarm_explains_the_queues_whose_arrivals_stop_with_it():
    messages = incidents(queue("mail", arrives=well, start=-DAY) + node(memory_alarm=(0, 1)))
    assert the_page(messages, "publishers_blocked").subject == NODE
    assert {message.cause for message in messages} == {"publishers_blocked", "producers_stopped"}


@pytest.mark.parametrize(("stalled_at", "paged"), [(FAULT, 1), (FAULT - 240, 2)])
def test_an_alarm_explains_a_stall_that_follows_it_but_not_one_that_came_first(stalled_at, paged):
    records = queue("mail", acks=lambda at: not stalled_at <= at < MENDED)
    assert len(pages(incidents(records + node(memory_alarm=(0, 1))))) == paged


def test_the_sum_of_all_queues_bears_no_advice_on_capacity():
    records = queue(ALL_QUEUES, acks=lambda at: 1 if well(at) else 0.05)
    page = the_page(incidents(records), "under_capacity")
    assert "per-object" in page.advice.do[-1]
    assert not {"workers_needed", "utilization"} & page.facts.keys()
    assert not any(character.isdigit() for step in page.advice.do for character in step)


def two_consumers(speeds):
    """Three messages a second. `speeds(at)` is what each consumer can acknowledge in 15 s."""
    subject, records = Subject("rabbitmq", "prod", "mail"), []
    arrived, acked = 0, {"<0.1.0>": 0, "<0.2.0>": 0}
    for at in range(0, END, 15):
        arrived += 45
        for channel, speed in zip(acked, speeds(at), strict=True):
            acked[channel] += min(speed, arrived - sum(acked.values()))
            records.append(
                sample(subject, at, "succeeded", acked[channel], Form.TOTAL, channel=channel)
            )
        pending = arrived - sum(acked.values())
        levels = {"waiting": max(0, pending - 20), "running": min(20, pending + 2), "workers": 2}
        records += [sample(subject, at, *each) for each in levels.items()]
        records.append(sample(subject, at, "arrived", arrived, Form.TOTAL))
    return records


@pytest.mark.parametrize(("ill", "cause"), [((24, 0), "workers_stuck"), ((12, 12), "slow_jobs")])
def test_one_consumer_at_its_prefetch_is_told_from_two_slow_ones(ill, cause):
    records = two_consumers(lambda at: (24, 24) if at < FAULT else ill)
    the_page(incidents(records), cause, resolves=False)
