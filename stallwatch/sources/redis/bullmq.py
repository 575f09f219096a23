"""BullMQ: levels from each queue's lists, and outcomes from its stream of events."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Queue
from stallwatch.sources.redis.bullmq_events import Events
from stallwatch.sources.redis.library import (
    KeyScan,
    Library,
    Reading,
    age,
    answers,
    ask,
    number,
    parse,
    text,
)

USUAL_PREFIXES = ("bull", "{bull}")


class _Options(Struct):
    delay: float = 0


class BullMQ(Library):
    system = System.BULLMQ

    def __init__(self, namespace: str) -> None:
        super().__init__(namespace)
        self._scan = KeyScan(namespace and f"{namespace}:", "*:meta")
        self._queues: dict[str, Events] = {}  # by PREFIX:QUEUE

    def read(self, client: Any, now: float) -> Iterator[Reading]:
        keys = sorted({*self._queues, *(key[: -len(":meta")] for key in self._scan.more(client))})
        pipeline = client.pipeline(transaction=False)
        for key in keys:
            pipeline.hmget(f"{key}:meta", "opts.maxLenEvents", "paused")
        metas = dict(zip(keys, answers(pipeline), strict=True))
        self._queues = {
            key: self._queues.get(key) or Events(key)
            for key, meta in metas.items()
            if meta and meta[0] and ":" in key
        }
        connections = _connection_names(client) if self._queues else None
        for key, events in self._queues.items():
            prefix, _, queue = key.rpartition(":")
            name = queue if prefix in (*USUAL_PREFIXES, self.namespace) else key
            workers = None if connections is None else sum(connections[n] for n in _names(key))
            events.catch_up(client)
            yield from events.totals(name)
            yield from _levels(client, name, events, workers, bool(metas[key][1]), now)


def _names(key: str) -> Iterator[str]:
    """What its workers may call themselves. A prefix can hold colons, and so could older queues."""
    yield key  # Python's
    parts = key.split(":")
    for cut in range(1, len(parts)):
        yield ":".join([*parts[:cut], b64encode(":".join(parts[cut:]).encode()).decode()])


def _connection_names(client: Any) -> Counter[str] | None:
    """A worker names its connection, which outlives its locks if it freezes, and not if it dies."""
    listed = ask(client, "CLIENT LIST")
    if listed is None:
        return None
    database = str(client.connection_pool.connection_kwargs["db"])
    names = (each.get("name", "") for each in listed if each.get("db") == database)
    return Counter(name.partition(":w:")[0] for name in names)


def _levels(
    client: Any, name: str, events: Events, workers: int | None, paused: bool, now: float
) -> Iterator[Reading]:
    key, pipeline = events.key, client.pipeline(transaction=False)
    pipeline.llen(f"{key}:wait").llen(f"{key}:paused").zcard(f"{key}:prioritized")
    pipeline.lrange(f"{key}:wait", -2, -1).lrange(f"{key}:paused", -2, -1)  # one may be a marker
    pipeline.zrange(f"{key}:prioritized", 0, 0).zcard(f"{key}:delayed")
    pipeline.llen(f"{key}:active").lindex(f"{key}:active", 0).lindex(f"{key}:active", -1)
    found = answers(pipeline)
    lengths, (delayed, active, newest, oldest) = found[:3], found[6:]
    heads = [text(job) for jobs in found[3:6] for job in jobs or ()]
    markers = sum(job.startswith("0:") for job in heads)  # before version 5
    waiting = None if None in lengths else sum(lengths) - markers

    pipeline.exists(f"{key}:{text(newest)}:lock").hget(f"{key}:{text(oldest)}", "processedOn")
    for job in heads:
        pipeline.hmget(f"{key}:{job}", "timestamp", "processedOn", "opts")
    locked, processed, *details = answers(pipeline)
    due = (events.waiting_since(job) or _due(d) for job, d in zip(heads, details, strict=True))
    if workers == 0 and (locked or events.started):  # some hosts refuse to name connections
        workers = 1
    if workers == 0 and waiting is not None and active is not None:
        waiting, active = waiting + active, 0  # the next worker takes these up again
    started = number(processed)
    yield Reading(name, Queue.WAITING, waiting)
    since = min(filter(None, due), default=started and started / 1000)
    yield Reading(name, Queue.OLDEST_AGE, age(now, since, waiting))
    yield Reading(name, Queue.RUNNING, active)
    yield Reading(name, Queue.LONGEST_RUN, age(now, started and started / 1000, active))
    yield Reading(name, Queue.DELAYED, delayed)
    yield Reading(name, Queue.WORKERS, 0 if paused else workers)
    yield Reading(name, Queue.QUIET_PROCESSES, max(1, workers or 0) if paused else 0)


def _due(fields: list[bytes | None] | None) -> float | None:
    """When a job that was not seen to arrive began to wait."""
    added, processed, options = fields or (None, None, None)
    if (stamp := number(added)) is None:
        return None
    delay = (parse(options, _Options) or _Options()).delay
    return max(stamp + delay, number(processed) or 0) / 1000
