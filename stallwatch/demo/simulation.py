"""The made-up morning that the demo plays into a topic: four faults and a harmless burst."""

import random
from collections import deque
from collections.abc import Iterator
from itertools import count

from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Form, JobEvent, Record, Sample, Series, Subject, System
from stallwatch.schemas.vocabulary import Broker, Queue

STEP = 5.0
FIRST_FAULT, END = 50 * MINUTE, 110 * MINUTE
# Minutes after the first fault begins.
WORKERS_BLOCK, BURST, CONSUMERS_STOP = (0, 7), (4, 5), (14, 21)
BROKER_DIES, HANDLER_BREAKS = (27, 35), (39, 47)


def morning(start: float) -> Iterator[tuple[float, list[Record]]]:
    """Each step's end and its records. After the faults, all stays well for ever."""
    dice = random.Random(7)
    exports, kafka = JobQueue("exports", dice), KafkaCluster("events")
    orders, payments, emails = (SqsQueue(name, dice) for name in ("orders", "payments", "emails"))
    for step in count(1):
        elapsed = step * STEP
        now, minute = start + elapsed, (elapsed - FIRST_FAULT) / MINUTE
        records: list[Record] = [*exports.step(now, blocked=_during(WORKERS_BLOCK, minute))]
        if elapsed % 30 == 0:
            records += kafka.scrape(now, dead="2" if _during(BROKER_DIES, minute) else None)
        if elapsed % MINUTE == 0:
            records += orders.minute(now, capacity=0 if _during(CONSUMERS_STOP, minute) else 900)
            records += payments.minute(now, failing=0.6 if _during(HANDLER_BREAKS, minute) else 0)
            records += emails.minute(now, arrivals=2000 if _during(BURST, minute) else 240)
        yield now, records


def _during(window: tuple[int, int], minute: float) -> bool:
    return window[0] < minute <= window[1]


class JobQueue:
    """Six workers, and a job of about five seconds every three."""

    def __init__(self, name: str, dice: random.Random) -> None:
        self._subject, self._dice = Subject(System.JOBS, "shop", name), dice
        self._ids = count(1000)
        self._waiting: deque[str] = deque()
        self._held: dict[str, str] = {}

    def step(self, now: float, blocked: bool) -> Iterator[JobEvent]:
        subject, kind = self._subject, "ExportInvoices"
        for worker in [] if blocked else list(self._held):
            if self._dice.random() < 0.8:
                yield JobEvent(now - 3, subject, self._held.pop(worker), "succeeded", kind, worker)
        for _ in range(self._dice.randint(1, 3)):
            self._waiting.append(str(next(self._ids)))
            yield JobEvent(now - 2, subject, self._waiting[-1], "queued", kind)
        for worker in (f"worker-{n}" for n in range(1, 7)):
            if self._waiting and worker not in self._held:
                job = self._held[worker] = self._waiting.popleft()
                yield JobEvent(now - 1, subject, job, "started", kind, worker, attempt=1)


class SqsQueue:
    def __init__(self, name: str, dice: random.Random) -> None:
        self._subject, self._dice = Subject(System.SQS, "123456789012/eu-west-1", name), dice
        self._arrivals: list[int] = []  # of each minute
        self._waiting = 0

    def minute(
        self, now: float, arrivals: int = 240, capacity: int = 900, failing: float = 0
    ) -> Iterator[Sample]:
        self._arrivals = [round(self._dice.gauss(arrivals, arrivals**0.5)), *self._arrivals[:60]]
        self._waiting += self._arrivals[0]
        deleted = min(self._waiting, round(capacity * (1 - failing)))
        received = round(deleted / (1 - failing)) + self._dice.randint(0, 2) * bool(deleted)
        self._waiting -= deleted
        age, left = 0.0, self._waiting
        for arrived in self._arrivals:
            age, left = age + MINUTE * min(left / arrived, 1), max(left - arrived, 0)
        counts = {Queue.ARRIVED: self._arrivals[0], Queue.STARTED: received}
        levels = {Queue.WAITING: self._waiting, Queue.RUNNING: received // 60}
        for signal, value in (counts | {Queue.SUCCEEDED: deleted}).items():
            yield Sample(now, Series(self._subject, signal, Form.COUNT), value)
        for signal, value in (levels | {Queue.OLDEST_AGE: round(age)}).items():
            yield Sample(now, Series(self._subject, signal, Form.LEVEL), value)


class KafkaCluster:
    """Three brokers, each of which holds a replica of all 90 partitions."""

    def __init__(self, name: str) -> None:
        self._subject = Subject(System.KAFKA, name, name)

    def scrape(self, now: float, dead: str | None) -> Iterator[Sample]:
        alive = [broker for broker in ("1", "2", "3") if broker != dead]
        for broker in alive:
            led = 90 // len(alive)
            levels = {
                Broker.UNDER_REPLICATED: led if dead else 0,
                Broker.ACTIVE_CONTROLLERS: broker == "1",
                Broker.FENCED_BROKERS: broker == "1" and dead is not None,
                Broker.OFFLINE_PARTITIONS: 0,
            }
            for signal, value in levels.items():
                yield Sample(now, Series(self._subject, signal, Form.LEVEL, broker), float(value))
