"""Celery's queues on a Redis broker. It keeps no counts and no times there, only the messages."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec import Struct

from stallwatch.schemas.plumbing import is_plumbing
from stallwatch.schemas.records import Form, System
from stallwatch.schemas.vocabulary import Queue
from stallwatch.sources.redis.library import (
    KeyScan,
    Library,
    Reading,
    answers,
    ask,
    members,
    parse,
)

BINDINGS = "_kombu.binding."
SEPARATOR = "\x06\x16"
# A list for each priority. The colon is the separator that Celery's manual suggests.
PRIORITIES = ["", *(f"{mark}{step}" for mark in (SEPARATOR, ":") for step in range(1, 10))]
FURTHEST_BACK = 50_000  # arrivals between two polls that are counted
MOST_HELD = 500  # messages that are read to tell whose they are


class _Headers(Struct):
    eta: str | None = None


class _Message(Struct):
    headers: _Headers


class _Held(Struct, array_like=True):
    message: _Message
    exchange: str | None
    routing_key: str


class Celery(Library):
    system = System.CELERY

    def __init__(self, namespace: str) -> None:
        super().__init__(namespace)
        self._scan = KeyScan(namespace, f"*{BINDINGS}*")
        self._bindings: set[str] = set()
        self._lists: dict[str, tuple[int, bytes]] = {}  # length and newest message, a poll ago
        self._totals: Counter[tuple[str, str]] = Counter()

    def read(self, client: Any, now: float) -> Iterator[Reading]:
        routes = self._routes(client)
        # A worker subscribes to a pattern, for remote control. A killed one's messages stay held.
        no_workers = bool(routes) and ask(client, "PUBSUB NUMPAT") == 0
        for prefix, queues in routes.items():
            held = Counter[str]() if no_workers else _held(client, prefix, queues)
            for queue in sorted(set(queues.values())):
                name = prefix + queue if len(routes) > 1 else queue
                yield Reading(name, Queue.WAITING, self._follow(client, prefix + queue, name))
                yield Reading(name, Queue.RUNNING, held[queue])
                for signal in (Queue.ARRIVED, Queue.STARTED):
                    yield Reading(name, signal, self._totals[name, signal], Form.TOTAL)

    def _routes(self, client: Any) -> dict[str, dict[str, str]]:
        """By the prefix of its keys, the queue of each routing key."""
        keys = sorted(self._bindings | self._scan.more(client))
        bound = {key: members(client, key) for key in keys if not is_plumbing(key)}
        self._bindings = {key for key, bindings in bound.items() if bindings}
        routes: dict[str, dict[str, str]] = {}
        for key, bindings in bound.items():
            for binding in sorted(bindings):
                parts = binding.split(SEPARATOR if SEPARATOR in binding else ":", 2)
                if len(parts) == 3 and (queue := parts[2]) and not is_plumbing(queue):
                    queues = routes.setdefault(key.partition(BINDINGS)[0], {})
                    queues.setdefault(parts[0], queue)
                    queues[queue] = queue
        return routes

    def _follow(self, client: Any, queue: str, name: str) -> int:
        """Returns its length. How far back the last poll's newest message now lies is the number
        of arrivals, and the rest of the change in length was taken. If that message has gone too,
        these are the least that they can be.
        """
        keys = [queue + priority for priority in PRIORITIES]
        pipeline = client.pipeline(transaction=False)
        for key in keys:
            pipeline.llen(key).lindex(key, 0)
            newest = self._lists.get(key, (0, b""))[1]
            pipeline.lpos(key, newest, maxlen=FURTHEST_BACK if newest else 1)
        found, waiting = answers(pipeline), 0
        first = (name, Queue.ARRIVED) not in self._totals
        self._totals[name, Queue.ARRIVED] += 0
        for key, length, newest, place in zip(keys, *(found[n::3] for n in range(3)), strict=True):
            length, (before, _) = length or 0, self._lists.pop(key, (0, b""))
            if length and newest:
                self._lists[key] = length, newest
            waiting += length
            arrived = min(length, FURTHEST_BACK) if place is None else place
            if not first:
                self._totals[name, Queue.ARRIVED] += arrived
                self._totals[name, Queue.STARTED] += max(0, before + arrived - length)
        return waiting


def _held(client: Any, prefix: str, queues: dict[str, str]) -> Counter[str]:
    """Messages that workers have fetched and not acknowledged, but for those with a later time."""
    key = f"{prefix}unacked"
    if not (size := ask(client, "HLEN", key)):
        return Counter()
    entries = [
        parse(each, _Held) for _, each in islice(client.hscan_iter(key, count=100), MOST_HELD)
    ]
    due = Counter(
        queues.get(each.routing_key, "")
        for each in entries
        if each and not each.message.headers.eta
    )
    return Counter({queue: round(count * size / len(entries)) for queue, count in due.items()})
