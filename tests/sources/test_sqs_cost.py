"""The poller on a simulated clock, with a CloudWatch that counts what it is asked for."""

import random
from bisect import bisect_left
from types import SimpleNamespace

import pytest

from stallwatch.formats.tally import Tally
from stallwatch.io.urls import Address
from stallwatch.schemas.settings import Settings
from stallwatch.sources.aws import schedule, sqs
from stallwatch.sources.aws.cloudwatch import CloudWatch
from stallwatch.sources.poller import ReadRequest
from tests.scenarios.harness import incidents, pages
from tests.scenarios.world import EPOCH

ALL_METRICS = 8  # that SQS has for a queue and we understand
FIRST_POLL = 90  # minutes


class Account(CloudWatch):
    def __init__(self, queues):
        """`queues` holds, by queue and metric, the value of each minute."""
        super().__init__(None, {})
        self.queues, self.now, self.asked = queues, 0, 0

    def listed(self, namespace, recent):
        return (("", {"QueueName": name}) for name in self.queues)

    def points(self, metrics, start, end):
        self.asked += len(metrics)
        minutes = range(0, 10**7, 60)
        first, last = (bisect_left(minutes, at - EPOCH) for at in (start, min(end, self.now - 60)))
        found = [
            (metric, EPOCH + minute * 60, value)
            for metric in metrics
            for minute, value in enumerate(
                self.queues[metric.queue].get(metric.name, [])[first:last], first
            )
        ]
        return sorted(found, key=lambda point: point[1])


def follow(queues, minutes, monkeypatch, tally=None):
    """The first pages, and how many metrics were asked for each minute after the first poll."""
    account, records, delays = Account(queues), [], {}
    account.now = EPOCH + FIRST_POLL * 60 + 20
    monkeypatch.setattr(sqs, "time", SimpleNamespace(time=lambda: account.now))
    request = ReadRequest(Address("sqs://eu-west-1"), Settings(), tally or Tally(), EPOCH, True)
    poller = sqs.Sqs(request)
    poller._account, poller._cloudwatch = "1", account
    poller._sqs = SimpleNamespace(urls=dict, described=lambda urls, ts: [])
    for minute in range(FIRST_POLL, minutes):
        for record in (record for page in poller.poll() for record in page):
            records.append(record)
            delays[id(record)] = account.now - record.ts if minute > FIRST_POLL else poller.delay
        account.asked *= minute > FIRST_POLL
        account.now += 60
    found = pages(incidents(records, delay=lambda record: delays[id(record)]))
    return found, account.asked / (minutes - FIRST_POLL - 1)


def queue(minutes, rate, fault="", onset=0, seed=0):
    rng, rows, waiting, age = random.Random(seed), [], 0, 0
    for minute in range(minutes):
        now = fault if minute >= onset else ""
        mean = 8 * rate if now == "surge" else rate
        sent = max(0, round(rng.gauss(mean, mean**0.5)))
        received = min(waiting + sent, 0 if now == "stop" else 2 * rate)
        deleted = received // 2 if now == "failures" else received
        waiting += sent - received
        age = age + 60 * max(0, 1 - received / sent) if waiting else rng.randint(0, 3)
        rows.append((age, waiting, min(received, 5), sent, received, deleted, 0))
    names = [schedule.AGE, schedule.VISIBLE, "ApproximateNumberOfMessagesNotVisible"]
    names += [schedule.SENT, schedule.RECEIVED, schedule.DELETED, "NumberOfEmptyReceives"]
    return {name: list(map(float, values)) for name, *values in zip(names, *rows, strict=True)}


@pytest.mark.parametrize("fault", ["stop", "surge", "failures"])
@pytest.mark.parametrize("onset", range(120, 120 + schedule.CYCLE))
def test_a_busy_queue_pages_no_later_than_if_all_were_read_each_minute(fault, onset, monkeypatch):
    queues = {"orders": queue(160, 300, fault, onset)}
    (page,), _ = follow(queues, 160, monkeypatch)
    monkeypatch.setattr(schedule, "CYCLE", 1)
    (costly,), _ = follow(queues, 160, monkeypatch)
    assert (page.cause, page.at) == (costly.cause, costly.at)


@pytest.mark.parametrize(("rate", "share"), [(3000, 1 / 3), (20, 1 / 3), (0, 0.26), (None, 1 / 7)])
def test_a_healthy_queue_costs_a_third_at_most_and_is_never_silent(rate, share, monkeypatch):
    queues = {"orders": {} if rate is None else queue(330, rate)}
    found, asked = follow(queues, 330, monkeypatch)
    assert not found
    assert asked <= share * ALL_METRICS


def test_the_cost_is_told_and_true(monkeypatch):
    queues, tally = {f"q{n}": queue(131, 100, seed=n) for n in range(10)}, Tally()
    _, asked = follow(queues, 131, monkeypatch, tally)
    told = float(tally.notes[0].partition("$")[2].split()[0])
    assert told == pytest.approx(asked * 30 * 1440 * 0.01 / 1000, rel=0.1)
    assert "of its past costs about $0.01" in tally.notes[1]
