"""Queues and partitions a scrape at a time, and what exporters would print of them."""

import random
from collections import deque

from stallwatch.testing import EPOCH, HOUR, MINUTE, incidents, pages
from tests.formats.reading import Read

FAULT = HOUR
MENDED = FAULT + 20 * MINUTE
END = 2 * HOUR
TIMES = range(0, END, 30)
STALLS = {"consumers_stopped", "workers_stuck", "partition_stuck"}


class Line:
    """First in, first out. `left` are the few that a scrape catches on their way through."""

    def __init__(self, rate, seed=1, left=(0, 0, 1, 3)):
        self.rng, self.rate, self.left = random.Random(seed), rate, left
        self.jobs, self.age = deque(), 0
        self.came = self.went = 0
        self.arrived = self.done = 1_000_000 * seed

    @property
    def waiting(self):
        return len(self.jobs)

    def step(self, now, works=True, fed=True):
        self.came = round(self.rng.gauss(self.rate, self.rate**0.5)) if fed else 0
        self.jobs += [now - self.rng.random()] * self.came
        left = self.rng.choice(self.left) if fed else 0
        self.went = max(0, min(self.waiting - left, 5 * self.rate)) if works else 0
        for _ in range(self.went):
            self.jobs.popleft()
        self.arrived, self.done = self.arrived + self.came, self.done + self.went
        self.age = round(now - self.jobs[0], 3) if self.jobs else 0
        return self


def is_well(now):
    return not FAULT <= now < MENDED


def scrape(now, labels, **values):
    inside = ",".join(f'{name}="{value}"' for name, value in labels.items())
    return [f"{name}{{{inside}}} {value} {(EPOCH + now) * 1000}" for name, value in values.items()]


def gauges(now, waiting, age, queue="default", **labels):
    values = {"sidekiq_jobs_waiting_count": waiting, "sidekiq_queue_latency": age}
    return scrape(now, {"queue": queue, **labels}, **{k: v for k, v in values.items() if v != ""})


def counters(now, arrived, done, queue="default", **labels):
    labels = {"queue": queue, **labels}
    return scrape(now, labels, sidekiq_jobs_enqueued_total=arrived, sidekiq_jobs_success_total=done)


def sidekiq(now, line, **labels):
    own = gauges(now, line.waiting, line.age, **labels)
    return own + counters(now, line.arrived, line.done, **labels)


def partition(now, number, end, committed, lag=None, oldest=None, topic="orders", **labels):
    group = labels.pop("group", "ledger")
    place = {"topic": topic, "partition": number, **labels}
    lines = scrape(now, place, kafka_topic_partition_current_offset=end)
    if oldest is not None:
        lines += scrape(now, place, kafka_topic_partition_oldest_offset=oldest)
    return lines + scrape(
        now,
        {"consumergroup": group, **place},
        kafka_consumergroup_current_offset=committed,
        kafka_consumergroup_lag=end - committed if lag is None else lag,
    )


def told(lines, settings=None, name="metrics.prom"):
    """The messages, which a restart at any point does not change."""
    records = Read("\n".join(lines) + "\n", name).records
    messages = incidents(records, settings)
    assert incidents(records[::-1], settings, restart_every=31) == messages
    return messages


def one_page(messages, causes, within=5 * MINUTE, after=FAULT):
    (page,) = pages(messages)
    assert page.cause in causes
    assert 0 <= page.at.timestamp() - EPOCH - after <= within
    return page


def evidence(message):
    return " ".join(finding.text for finding in message.findings)


def recovered(messages):
    return messages[-1].facts.get("resolution") == "recovered"
