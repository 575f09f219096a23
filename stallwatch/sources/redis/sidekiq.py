"""Sidekiq 6 to 8. No structure here has a field for a job's arguments."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct, field

from stallwatch.schemas.records import ALL_QUEUES, DEFAULT_QUEUE, Form, System
from stallwatch.schemas.vocabulary import Queue, Resource
from stallwatch.sources.redis.library import (
    Library,
    Reading,
    age,
    answers,
    ask,
    members,
    number,
    parse,
)

RETRY_SET_EVERY = 30.0
RETRY_SLICES, RETRY_SLICE, RETRY_BYTES = 20, 25, 2_000_000
MOST_FAILING_KINDS = 50


class _Job(Struct):
    queue: str = DEFAULT_QUEUE
    kind: str = field(default="", name="class")
    wrapped: str | None = None  # the real class, under Active Job
    error_class: str | None = None
    enqueued_at: Any = None


class _Work(Struct):
    queue: str
    run_at: Any = None


class _Capsule(Struct):
    concurrency: float
    weights: dict[str, Any]


class _Capsules(Struct):  # from 8.0.9
    capsules: dict[str, _Capsule]


class _Queues(Struct):  # due to go in 9.0
    queues: list[str]


class _Concurrency(Struct):  # until 8.1.1; since then it is a field of the process's hash
    concurrency: Any


class _Process(NamedTuple):
    identity: str
    quiet: bool
    busy: float
    concurrency: float | None
    kilobytes: float | None
    threads: dict[str, float] | None  # for each queue that it serves, if that can be read
    started: dict[str, list[float | None]]  # of each queue's running jobs


class Sidekiq(Library):
    system = System.SIDEKIQ

    def __init__(self, namespace: str) -> None:
        super().__init__(namespace)
        self._prefix = f"{namespace}:" if namespace else ""
        self._retrying: Counter[tuple[str, str, str]] = Counter()
        self._retries_read = 0.0

    def read(self, client: Any, now: float) -> Iterator[Reading]:
        processes, totals = self._processes(client), self._totals(client)
        listed = members(client, f"{self._prefix}queues")
        names = {name for name in listed if not name.startswith(f"{self._prefix}queue:")}  # RQ's
        if not (processes or names or any(total.value for total in totals)):
            return
        names |= {name for each in processes for name in (*(each.threads or ()), *each.started)}
        yield from self._failing_kinds(client, now)
        yield from self._backlogs(client, sorted(names), now)
        for name in sorted(names):
            yield from _queue_workers(name, processes, now)
        yield from totals
        yield from _all_workers(processes)

    def _totals(self, client: Any) -> list[Reading]:
        pipeline = client.pipeline(transaction=False)
        pipeline.mget(f"{self._prefix}stat:processed", f"{self._prefix}stat:failed")
        for key in ("retry", "schedule", "dead"):
            pipeline.zcard(self._prefix + key)
        counters, *sizes = answers(pipeline)
        counted = zip((Queue.FINISHED, Queue.FAILED), counters or (), strict=False)
        sized = zip((Queue.RETRYING, Queue.DELAYED, Queue.DEAD), sizes, strict=True)
        return [
            *(Reading(ALL_QUEUES, signal, number(n or 0), Form.TOTAL) for signal, n in counted),
            *(Reading(ALL_QUEUES, signal, size) for signal, size in sized),
        ]

    def _backlogs(self, client: Any, names: list[str], now: float) -> Iterator[Reading]:
        pipeline = client.pipeline(transaction=False)
        for name in names:
            pipeline.llen(f"{self._prefix}queue:{name}").lindex(f"{self._prefix}queue:{name}", -1)
        found = answers(pipeline)
        for name, length, head in zip(names, found[::2], found[1::2], strict=True):
            job = parse(head, _Job)
            enqueued = _seconds(job.enqueued_at) if job else None
            yield Reading(name, Queue.WAITING, length)
            yield Reading(name, Queue.OLDEST_AGE, age(now, enqueued, length))

    def _processes(self, client: Any) -> list[_Process]:
        """The live ones. A crashed process stays in the set, but its hash expires in a minute."""
        identities = sorted(members(client, f"{self._prefix}processes"))
        pipeline = client.pipeline(transaction=False)
        for key in (self._prefix + identity for identity in identities):
            pipeline.hmget(key, "info", "quiet", "busy", "rss", "concurrency")
            pipeline.hvals(f"{key}:work").hvals(f"{key}:workers")  # its name until 6.4.1
        found = answers(pipeline)
        return [
            _process(identity, fields, (work or []) + (older or []))
            for identity, fields, work, older in zip(
                identities, found[::3], found[1::3], found[2::3], strict=True
            )
            if fields and fields[0] is not None
        ]

    def _failing_kinds(self, client: Any, now: float) -> Iterator[Reading]:
        before = self._retrying
        if now - self._retries_read >= RETRY_SET_EVERY:  # repeated between, to keep in step
            self._retrying, self._retries_read = self._retry_set(client), now
        for key in sorted({*before, *self._retrying}):  # one that has left is sent as 0, once
            name, kind, error = key
            labels = (("error", error), ("kind", kind))
            yield Reading(name, Queue.RETRYING, self._retrying[key], labels=labels)

    def _retry_set(self, client: Any) -> Counter[tuple[str, str, str]]:
        """By queue, class and error: exact for a small set, else scaled from slices across it."""
        key, seen = f"{self._prefix}retry", Counter[tuple[str, str, str]]()
        size, budget = ask(client, "ZCARD", key) or 0, RETRY_BYTES
        step = max(RETRY_SLICE, -(-size // RETRY_SLICES))
        for first in range(0, size, step):
            for entry in client.zrange(key, first, first + RETRY_SLICE - 1):
                budget -= len(entry)
                if job := parse(entry, _Job):
                    seen[job.queue, job.wrapped or job.kind, job.error_class or ""] += 1
            if budget < 0:
                break
        read, commonest = seen.total(), seen.most_common(MOST_FAILING_KINDS)
        return Counter({what: round(count * size / read) for what, count in commonest})


def _process(identity: str, fields: list[bytes | None], work: list[bytes]) -> _Process:
    info, quiet, busy, kilobytes, stated = fields
    in_info = parse(info, _Concurrency)
    concurrency = number(stated or (in_info and in_info.concurrency))
    started = defaultdict(list)
    for job in filter(None, (parse(entry, _Work) for entry in work)):
        started[job.queue].append(_seconds(job.run_at))
    return _Process(
        identity,
        quiet in (b"true", b"1"),
        number(busy) or len(work),
        concurrency,
        number(kilobytes),
        _threads(info, concurrency),
        started,
    )


def _threads(info: bytes | None, concurrency: float | None) -> dict[str, float] | None:
    if (listed := parse(info, _Capsules)) and listed.capsules:
        threads: dict[str, float] = defaultdict(float)
        for capsule in listed.capsules.values():
            for name in capsule.weights:
                # `info` is written once, and the concurrency of a running process can change.
                alone = concurrency if len(listed.capsules) == 1 else None
                threads[name] += alone or number(capsule.concurrency) or 0
        return threads
    served = parse(info, _Queues)
    return dict.fromkeys(served.queues, concurrency) if served and concurrency else None


def _queue_workers(name: str, processes: list[_Process], now: float) -> Iterator[Reading]:
    started = [at for process in processes for at in process.started.get(name, ())]
    earliest = min(filter(None, started), default=None)
    serving = [(p.quiet, p.threads[name]) for p in processes if p.threads and name in p.threads]
    threads = sum(count for quiet, count in serving if not quiet)
    # A process that cannot be read may be the one that serves it.
    unknown = not threads and any(p.threads is None and not p.quiet for p in processes)
    yield Reading(name, Queue.RUNNING, len(started))
    yield Reading(name, Queue.LONGEST_RUN, age(now, earliest, len(started)))
    yield Reading(name, Queue.WORKERS, None if unknown else threads)
    yield Reading(name, Queue.QUIET_PROCESSES, sum(quiet for quiet, _ in serving))


def _all_workers(processes: list[_Process]) -> Iterator[Reading]:
    active = [process.concurrency for process in processes if not process.quiet]
    yield Reading(ALL_QUEUES, Queue.RUNNING, sum(process.busy for process in processes))
    yield Reading(ALL_QUEUES, Queue.WORKERS, None if None in active else sum(filter(None, active)))
    yield Reading(ALL_QUEUES, Queue.PROCESSES, len(processes))
    yield Reading(ALL_QUEUES, Queue.QUIET_PROCESSES, len(processes) - len(active))
    for process in processes:
        if process.kilobytes:  # 0 where Sidekiq cannot tell
            used = process.kilobytes * 1024
            yield Reading(process.identity, Resource.MEMORY_BYTES, used, system=System.WORKER)


def _seconds(value: Any) -> float | None:
    """Version 8 writes milliseconds, and its jobs can share a queue with older ones."""
    stamp = number(value)
    return stamp / 1000 if stamp and stamp > 1e11 else stamp or None
