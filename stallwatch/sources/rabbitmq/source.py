"""Each queue's depth, consumers and counters, and each node's alarms, from the management API."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count
from typing import Any
from urllib.parse import quote

import orjson

from stallwatch.schemas.plumbing import is_plumbing
from stallwatch.schemas.records import Form, Freeze, Record, Sample, Series, Subject, System
from stallwatch.schemas.vocabulary import Broker, Queue, Resource
from stallwatch.sources.http_client import HttpClient
from stallwatch.sources.polled_feed import PolledFeed
from stallwatch.sources.poller import Poller, ReadRequest, read_once

PAGE_SIZE = 500  # the most that the API allows
LEVELS = {
    "messages_ready": Queue.WAITING,
    "messages_unacknowledged": Queue.RUNNING,
    "consumers": Queue.WORKERS,
}
# A message that needs no acknowledgement is done once it is delivered.
COUNTERS = {
    Queue.ARRIVED: ("publish",),
    Queue.STARTED: ("deliver_get",),
    Queue.SUCCEEDED: ("ack", "deliver_no_ack", "get_no_ack"),
}
QUEUE_COLUMNS = [
    *("vhost", "name", "type", *LEVELS),
    *(f"message_stats.{field}" for fields in COUNTERS.values() for field in fields),
]
NODE_LEVELS = {
    "mem_used": Resource.MEMORY_BYTES,
    "mem_limit": Resource.MEMORY_LIMIT_BYTES,
    "mem_alarm": Resource.MEMORY_ALARM,
    "disk_free": Broker.DISK_FREE_BYTES,
    "disk_free_limit": Resource.DISK_LIMIT_BYTES,
    "disk_free_alarm": Resource.DISK_ALARM,
}


class RabbitMQ(Poller):
    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request, interval=15)
        self._http = HttpClient(request)
        self._api = self.address.path.rstrip("/").removesuffix("/api") + "/api"
        vhost = self.address.take("vhost")
        self._queues_path = f"queues/{quote(vhost, safe='')}" if vhost else "queues"
        self._wanted = self.address.globs("queues", "*")
        self.address.refuse_unknown_options()
        self._counts = True
        self._listed: set[Subject] = set()
        self._holding: dict[tuple[str, int], float] = {}  # since when, by channel and its acks

    def check(self) -> None:
        overview = self._get("overview")
        if not isinstance(overview, dict) or overview.get("disable_stats"):
            raise self.address.mistake(
                "the management plugin's metrics are off; read http://HOST:15692/metrics/per-object"
            )
        self._counts = overview.get("rates_mode") != "none"

    def poll(self) -> Iterator[list[Record]]:
        self.check()
        now = time.time()
        queues = {self._subject(queue): queue for queue in self._queues()}
        records: list[Record] = [*self._nodes(now)]
        held = self._longest_held(queues.values(), now)
        for subject, queue in queues.items():
            records += self._queue_samples(subject, queue, held.get(subject, 0), now)
        # The broker answers and lists them no more, so they were deleted, and did not fall silent.
        records += [Freeze(now, subject) for subject in sorted(self._listed - queues.keys())]
        self._listed = set(queues)
        yield self.counted(records, "rabbitmq")

    def close(self) -> None:
        self._http.close()

    def _queues(self) -> Iterator[dict[str, Any]]:
        for queue in self._pages(self._queues_path, ",".join(QUEUE_COLUMNS)):
            # A stream keeps what has been read, so its depth is no backlog.
            watched = queue.get("type") != "stream" and not is_plumbing(queue["name"])
            if watched and self._wanted.match(queue["name"]):
                yield queue

    def _pages(self, path: str, columns: str) -> Iterator[dict[str, Any]]:
        for page in count(1):
            answer = self._get(path, columns=columns, page=str(page), page_size=str(PAGE_SIZE))
            yield from answer["items"]
            if page >= answer["page_count"]:
                return

    def _subject(self, queue: dict[str, Any]) -> Subject:
        name = queue["name"] if queue["vhost"] == "/" else f"{queue['vhost']}/{queue['name']}"
        return Subject(System.RABBITMQ, self.cluster, name)

    def _longest_held(self, queues: Iterable[dict[str, Any]], now: float) -> dict[Subject, float]:
        """For how long one of each queue's consumers has held messages and acknowledged none.

        That tells a stuck consumer from slow ones, which matters only once messages wait.
        """
        before, self._holding = self._holding, {}
        if not any(each.get("messages_ready") and each.get("consumers", 0) > 1 for each in queues):
            return {}
        columns = "name,messages_unacknowledged,message_stats.ack"
        for channel in self._pages("channels", columns) if self._counts else ():
            if channel.get("messages_unacknowledged"):
                key = channel["name"], (channel.get("message_stats") or {}).get("ack", 0)
                self._holding[key] = before.get(key, now)
        since = {name: at for (name, _), at in self._holding.items()}
        held: dict[Subject, float] = {}
        for consumer in self._get("consumers", columns="queue,channel_details.name"):
            subject, channel = self._subject(consumer["queue"]), consumer.get("channel_details")
            seconds = now - since.get((channel or {}).get("name", ""), now)
            held[subject] = max(seconds, held.get(subject, 0))
        return held

    def _queue_samples(
        self, subject: Subject, queue: dict[str, Any], held: float, now: float
    ) -> list[Sample]:
        """A queue has no levels while it is new or its node is down, and no unused counter."""
        samples = _levels(subject, queue, LEVELS, now)
        if not (samples and self._counts):
            return samples
        samples.append(Sample(now, Series(subject, Queue.LONGEST_RUN, Form.LEVEL), float(held)))
        stats = queue.get("message_stats") or {}
        for signal, fields in COUNTERS.items():
            total = sum(stats.get(field, 0) for field in fields)
            samples.append(Sample(now, Series(subject, signal, Form.TOTAL), float(total)))
        return samples

    def _nodes(self, now: float) -> Iterator[Sample]:
        for node in self._get("nodes", columns=",".join(["name", *NODE_LEVELS])):
            subject = Subject(System.RABBITMQ_NODE, self.cluster, node["name"])
            yield from _levels(subject, node, NODE_LEVELS, now)

    def _get(self, path: str, **fields: str) -> Any:
        status, body = self._http.send(f"{self._api}/{path}", list(fields.items()))
        if status != 200:
            raise ConnectionError(f"the server answered HTTP {status}")
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError:
            raise self.address.mistake(
                "this is not RabbitMQ's management API, whose port is usually 15672"
            ) from None


def _levels(
    subject: Subject, item: dict[str, Any], signals: dict[str, str], now: float
) -> list[Sample]:
    return [
        Sample(now, Series(subject, signal, Form.LEVEL), float(value))
        for field, signal in signals.items()
        if isinstance(value := item.get(field), int | float) and value >= 0
    ]


history, follow = partial(read_once, RabbitMQ), partial(PolledFeed, RabbitMQ)
