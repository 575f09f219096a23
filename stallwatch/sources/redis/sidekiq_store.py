"""How Sidekiq 6 to 8 lay out their Redis. No structure here has a field for a job's arguments."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field

from stallwatch.schemas.records import DEFAULT_QUEUE
from stallwatch.schemas.vocabulary import Queue

RETRY_SLICES, RETRY_SLICE, RETRY_BYTES = 20, 25, 2_000_000
MOST_FAILING_KINDS = 50

_T = TypeVar("_T")


class _Job(Struct):
    queue: str = DEFAULT_QUEUE
    kind: str = field(default="", name="class")
    wrapped: str | None = None  # the real class, under Active Job
    error_class: str | None = None
    enqueued_at: float | None = None


class _Work(Struct):
    queue: str
    run_at: float


class _Capsule(Struct):
    concurrency: int
    weights: dict[str, int]


class _Info(Struct):
    concurrency: int
    queues: list[str] = []
    capsules: dict[str, _Capsule] = {}


class Process(NamedTuple):
    identity: str
    quiet: bool
    busy: int
    concurrency: int
    memory: int  # bytes, or 0 where Sidekiq does not know
    threads: dict[str, int]  # for each queue that it serves
    started: dict[str, list[float]]  # of each queue's running jobs


class Store:
    def __init__(self, client: Any, namespace: str) -> None:
        self._client = client
        self._prefix = f"{namespace}:" if namespace else ""

    def queues(self) -> set[str]:
        return self._members("queues")

    def totals(self) -> dict[str, int]:
        ask = self._client.pipeline(transaction=False)
        ask.mget(f"{self._prefix}stat:processed", f"{self._prefix}stat:failed")
        for key in ("retry", "schedule", "dead"):
            ask.zcard(self._prefix + key)
        counters, *sizes = ask.execute()
        signals = (Queue.FINISHED, Queue.FAILED, Queue.RETRYING, Queue.DELAYED, Queue.DEAD)
        return {signal: int(n or 0) for signal, n in zip(signals, counters + sizes, strict=True)}

    def backlogs(self, names: list[str]) -> dict[str, tuple[int, float | None]]:
        """Each queue's length, and when its next job was enqueued."""
        ask = self._client.pipeline(transaction=False)
        for name in names:
            ask.llen(f"{self._prefix}queue:{name}").lindex(f"{self._prefix}queue:{name}", -1)
        answers, backlogs = ask.execute(), {}
        for name, length, head in zip(names, answers[::2], answers[1::2], strict=True):
            job = _parse(head, _Job)
            backlogs[name] = (
                length,
                _seconds(job.enqueued_at) if job and job.enqueued_at else None,
            )
        return backlogs

    def processes(self) -> list[Process]:
        """The live ones. A crashed process stays in the set, but its hash expires in a minute."""
        identities = sorted(self._members("processes"))
        ask = self._client.pipeline(transaction=False)
        for key in (self._prefix + identity for identity in identities):
            ask.hmget(key, "info", "quiet", "busy", "rss")
            ask.hvals(f"{key}:work").hvals(f"{key}:workers")  # renamed during version 6
        answers = iter(ask.execute())
        found = [
            _process(name, next(answers), next(answers) + next(answers)) for name in identities
        ]
        return [process for process in found if process]

    def retrying(self) -> Counter[tuple[str, str, str]]:
        """By queue, class and error: exact for a small set, else scaled from slices across it."""
        key, seen = f"{self._prefix}retry", Counter[tuple[str, str, str]]()
        size, budget = self._client.zcard(key), RETRY_BYTES
        step = max(RETRY_SLICE, -(-size // RETRY_SLICES))
        for first in range(0, size, step):
            for text in self._client.zrange(key, first, first + RETRY_SLICE - 1):
                budget -= len(text)
                if job := _parse(text, _Job):
                    seen[job.queue, job.wrapped or job.kind, job.error_class or ""] += 1
            if budget < 0:
                break
        read, commonest = seen.total(), seen.most_common(MOST_FAILING_KINDS)
        return Counter({what: round(count * size / read) for what, count in commonest})

    def _members(self, key: str) -> set[str]:
        return {name.decode(errors="replace") for name in self._client.smembers(self._prefix + key)}


def _process(identity: str, fields: list[bytes | None], work: list[bytes]) -> Process | None:
    text, quiet, busy, kilobytes = fields
    if text is None:
        return None
    info = msgspec.json.decode(text, type=_Info)  # to skip it would read as fewer workers
    threads: Counter[str] = Counter()
    for capsule in info.capsules.values():
        threads.update(dict.fromkeys(capsule.weights, capsule.concurrency))
    started = defaultdict(list)
    for job in filter(None, (_parse(entry, _Work) for entry in work)):
        started[job.queue].append(_seconds(job.run_at))
    return Process(
        identity,
        quiet in (b"true", b"1"),
        int(busy or 0),
        info.concurrency,
        int(kilobytes or 0) * 1024,
        threads or dict.fromkeys(info.queues, info.concurrency),
        started,
    )


def _parse(text: bytes | None, shape: type[_T]) -> _T | None:
    try:
        return msgspec.json.decode(text or b"", type=shape, strict=False)
    except (ValueError, msgspec.DecodeError, RecursionError):  # anyone can push anything
        return None


def _seconds(stamp: float) -> float:
    """Version 8 writes milliseconds, and its jobs can share a queue with older ones."""
    return stamp / 1000 if stamp > 1e11 else stamp
