"""The rows that need a real broker."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from functools import cached_property
from math import ceil, inf
from pathlib import Path

import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.speed import fleets
from benchmarks.speed.meter import Cost, Meter, Row, best, stallwatch
from benchmarks.speed.replays import speed_up
from rigs.kafka import Kafka, kafka_cluster
from rigs.process import free_port

QUIX = Path(__file__).resolve().parents[2] / "build" / "quix" / "bin" / "python"
PARTITIONS = 4
STEPS, STALL_AT = 60, 45
PERIOD = GRACE = 5
# So that a stall pages, within seconds and not minutes.
QUICK_TO_PAGE = "[defaults]\npause = 10\n"
WARM_UP, STALLS_BEGIN_FOR, LAST_PAGE_WITHIN = 25, 20, 20


class Live:
    def __init__(self, folder: Path, size: float, stack: ExitStack) -> None:
        self._folder, self._stack = folder, stack
        self._queues = round(2000 * size)
        self._events = self._queues * STEPS * len(fleets.METRICS)

    @cached_property
    def _kafka(self) -> Kafka:
        return self._stack.enter_context(kafka_cluster())

    @cached_property
    def _producer(self) -> Producer:
        tuning = {"linger.ms": 50, "compression.type": "lz4", "queue.buffering.max.messages": 0}
        return Producer({"bootstrap.servers": self._kafka.bootstrap, "log_level": 0, **tuning})

    def _send(self, topic: str, queue: int, at: float, lines: bytes) -> None:
        """One point a message, keyed by its series."""
        for n, line in enumerate(lines.splitlines()):
            self._producer.produce(topic, line, b"%d/%d" % (queue, n), timestamp=int(at * 1000))

    def _past(self, period: int = 60) -> str:
        """A new topic each time: in an old one, the queues would have fallen silent since."""
        topic, end = self._kafka.create_topic(partitions=PARTITIONS), int(time.time())
        times = range(end // period * period - STEPS * period, end // period * period, period)
        fleet = fleets.Queues(period, dict.fromkeys(range(0, self._queues, 100), times[STALL_AT]))
        for at in times:
            for queue in range(self._queues):
                self._send(topic, queue, at, fleet.lines(queue, at))
            self._producer.flush()
        return topic

    def _serve(self, topic: str, *flags: object) -> Meter:
        port, url = free_port(), f"kafka://{self._kafka.bootstrap}/{topic}"
        options = ("--state", f"state-{port}", "--listen", port, *flags)
        service = stallwatch(self._folder, "run", url, *options)
        self._stack.callback(service.process.kill)
        service.wait_until(lambda log: "Up to date" in log)
        return service

    def _catch_up(self, workers: int) -> Cost:
        """The output is what it pages for. Its times are those of each start, so they differ."""
        service = self._serve(self._past(), "--json", "--workers", workers)
        caught_up = service.seconds()
        service.wait_until(lambda _: bool(service.output()))
        service.process.send_signal(signal.SIGTERM)
        cost = service.cost()
        messages = map(orjson.loads, cost.output.splitlines())
        pages = {(each["subject"]["name"], each["cause"]) for each in messages}
        return cost._replace(wall=caught_up, output=orjson.dumps(sorted(pages)))

    @cached_property
    def _alone(self) -> Cost:
        return best(2, lambda: self._catch_up(1))

    def quix(self) -> Iterator[Row]:
        script = Path(__file__).with_name("quix_mean.py")
        Meter(self._folder, QUIX, "-c", "import quixstreams").cost()  # compiles it
        command = (self._folder, QUIX, script, self._kafka.bootstrap)
        ours = self._events / self._alone.cpu
        rival = best(2, lambda: Meter(*command, self._past(), self._events).cost())
        theirs = self._events / rival.cpu
        measure, ratio = "Live from Kafka, recovery on, against Quix Streams", ours / theirs
        detail = f"{ours:,.0f} events a CPU second against {theirs:,.0f}"
        yield Row(measure, f"{ratio:.1f}x", "at least 4x", ratio >= 4, detail)

    def workers(self) -> Iterator[Row]:
        yield speed_up("catching up from Kafka", self._alone, best(2, lambda: self._catch_up(2)))

    def _catch_up_in_no_cohort(self) -> Cost:
        service = self._serve(self._past(PERIOD), "--config", "quick.toml")
        service.process.send_signal(signal.SIGTERM)
        return service.cost()

    def latency(self) -> Iterator[Row]:
        """Queues that report so often are in no cohort, so their full load is measured apart."""
        (self._folder / "quick.toml").write_text(QUICK_TO_PAGE)
        rate = self._events / best(2, self._catch_up_in_no_cohort).cpu / 2
        queues = round(rate * PERIOD / len(fleets.METRICS))
        topic = self._kafka.create_topic(partitions=PARTITIONS)
        alerts = self._kafka.create_topic(config={"message.timestamp.type": "LogAppendTime"})
        to = f"kafka://{self._kafka.bootstrap}/{alerts}"
        calm = fleets.Queues(PERIOD, {})
        # So that it knows their names, as a service that has been running does.
        for queue in range(queues):
            self._send(topic, queue, now := time.time(), calm.lines(queue, now))
        self._producer.flush()
        time.sleep(GRACE + 2)
        service = self._serve(topic, "--to", to, "--config", "quick.toml")
        self._produce(topic, queues)
        service.process.send_signal(signal.SIGTERM)
        service.cost()
        found = list(self._delays(alerts))
        delays, opened = sorted(delay for delay, _ in found), sum(seq == 0 for _, seq in found)
        # A page that never came is later than any other.
        delays += [inf] * max(0, ceil(queues / fleets.QUEUES_AN_ACCOUNT) - opened)
        p50, p99 = (delays[ceil(share * len(delays)) - 1] for share in (0.5, 0.99))
        detail = f"median {p50:.2f} s; {len(found)} messages, at {rate:,.0f} events a second"
        measure = "From a tick's close to the alerts topic, p99 at half load"
        yield Row(measure, f"{p99:.2f} s", "under 1 s", p99 < 1, detail)

    def _produce(self, topic: str, queues: int) -> None:
        """At an even pace, each queue once a period. One queue of each account stalls."""
        start, victims = time.time(), range(0, queues, fleets.QUEUES_AN_ACCOUNT)
        stops = {queue: start + WARM_UP + STALLS_BEGIN_FOR * queue / queues for queue in victims}
        fleet, seconds = fleets.Queues(PERIOD, stops), WARM_UP + STALLS_BEGIN_FOR + LAST_PAGE_WITHIN
        for n in range(queues * seconds // PERIOD):
            at, queue = start + n * PERIOD / queues, n % queues
            if n % 100 == 0:
                self._producer.poll(0)
                time.sleep(max(0, at - time.time()))
            self._send(topic, queue, at, fleet.lines(queue, at))
        self._producer.flush()

    def _delays(self, alerts: str) -> Iterator[tuple[float, int]]:
        """A tick closes a grace after its end, which is the `at` of what it decides."""
        settings = {"bootstrap.servers": self._kafka.bootstrap, "group.id": "bench"}
        with closing(Consumer(settings)) as consumer:
            partition = TopicPartition(alerts, 0, OFFSET_BEGINNING)
            consumer.assign([partition])
            for message in consumer.consume(consumer.get_watermark_offsets(partition)[1], 30):
                told = orjson.loads(message.value())
                closed = datetime.fromisoformat(told["at"]).timestamp() + GRACE
                yield message.timestamp()[1] / 1000 - closed, told["seq"]
