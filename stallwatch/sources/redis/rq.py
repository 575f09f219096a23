"""RQ. It counts outcomes by worker, so those of a worker with several queues are shared."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from stallwatch.schemas.records import ALL_QUEUES, Form, System
from stallwatch.schemas.vocabulary import Queue
from stallwatch.sources.redis.library import (
    Library,
    Reading,
    age,
    answers,
    ask,
    members,
    number,
    text,
)

HEARTBEAT = 30.0  # of a worker that runs a job
COUNTERS = {
    Queue.SUCCEEDED: "successful_job_count",
    Queue.FAILED: "failed_job_count",
    Queue.WORK_SECONDS: "total_working_time",
}


class _Worker(NamedTuple):
    queues: list[str]
    alive: bool
    counts: dict[str, float]


class RQ(Library):
    system = System.RQ

    def __init__(self, namespace: str) -> None:
        super().__init__(namespace)
        self._prefix = f"{namespace or 'rq'}:"
        self._workers: dict[str, _Worker] | None = None  # at the last poll
        self._totals: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(COUNTERS, 0))

    def read(self, client: Any, now: float) -> Iterator[Reading]:
        workers = self._read_workers(client, now)
        self._count(workers)
        alive = [worker for worker in workers.values() if worker.alive]
        serving = Counter(name for worker in alive for name in worker.queues)
        shared = {name for worker in alive if len(worker.queues) > 1 for name in worker.queues}
        suspended = bool(ask(client, "EXISTS", f"{self._prefix}suspended"))
        running: dict[str, int] = {}
        for name in sorted({*self._names(client, "queue"), *serving}):
            waiting, enqueued, held, started = self._read_queue(client, name, now)
            running[name] = held if serving[name] else 0  # a killed worker leaves its job listed
            yield Reading(name, Queue.WAITING, waiting)
            yield Reading(name, Queue.OLDEST_AGE, age(now, enqueued, waiting))
            yield Reading(name, Queue.RUNNING, running[name])
            yield Reading(name, Queue.LONGEST_RUN, age(now, started, running[name]))
            yield Reading(name, Queue.WORKERS, 0 if suspended else serving[name])
            yield Reading(name, Queue.QUIET_PROCESSES, serving[name] if suspended else 0)
        for name in shared:  # its own counts would be only a part
            self._totals.pop(name, None)
        for name in sorted(self._totals.keys() & {*running, ALL_QUEUES}):
            for signal, total in self._totals[name].items():
                yield Reading(name, signal, total, Form.TOTAL)
        if ALL_QUEUES in self._totals:
            yield Reading(ALL_QUEUES, Queue.RUNNING, sum(running[name] for name in shared))

    def _names(self, client: Any, of: str) -> list[str]:
        keys, start = members(client, f"{self._prefix}{of}s"), f"{self._prefix}{of}:"
        return sorted(key.removeprefix(start) for key in keys if key.startswith(start))

    def _read_workers(self, client: Any, now: float) -> dict[str, _Worker]:
        """A killed worker's hash stays for up to 8 minutes, but its subscription ends at once."""
        names, before, workers = self._names(client, "worker"), self._workers or {}, {}
        pipeline = client.pipeline(transaction=False)
        for name in names:
            fields = ("queues", "last_heartbeat", *COUNTERS.values())
            pipeline.hmget(f"{self._prefix}worker:{name}", *fields)
            pipeline.pubsub_numsub(f"{self._prefix}pubsub:{name}")
        found = answers(pipeline)
        for name, values, channel in zip(names, found[::2], found[1::2], strict=True):
            subscribed = channel and channel[0][1] > 0
            if values and values[0]:
                queues, heartbeat, *counts = values
                beating = now - (_time(heartbeat) or 0) < 2 * HEARTBEAT
                counted = {s: number(n) or 0 for s, n in zip(COUNTERS, counts, strict=True)}
                alive = bool(subscribed or beating or channel is None)
                workers[name] = _Worker(text(queues).split(","), alive, counted)
            elif subscribed and name in before:  # frozen for so long that its hash has expired
                workers[name] = before[name]
        return workers

    def _count(self, workers: dict[str, _Worker]) -> None:
        """Workers come and go with every deploy, so their counters are folded into lasting ones."""
        before = workers if self._workers is None else self._workers
        for name, worker in workers.items():
            totals = self._totals[worker.queues[0] if len(worker.queues) == 1 else ALL_QUEUES]
            for signal, count in worker.counts.items():
                earlier = before[name].counts[signal] if name in before else 0
                totals[signal] += count - earlier if count >= earlier else count
        self._workers = workers

    def _read_queue(
        self, client: Any, name: str, now: float
    ) -> tuple[int | None, float | None, int, float | None]:
        """How many jobs wait and since when, and how many are held and since when."""
        queue, held = f"{self._prefix}queue:{name}", f"{self._prefix}wip:{name}"
        pipeline = client.pipeline(transaction=False)
        pipeline.llen(queue).lindex(queue, 0).zrangebyscore(held, now, "+inf")
        waiting, head, executions = answers(pipeline)
        pipeline.hget(f"{self._prefix}job:{text(head)}", "enqueued_at")
        for execution in executions or ():  # JOB:EXECUTION, or JOB before version 2
            job = text(execution).rsplit(":", 1)[0]
            pipeline.hget(f"{self._prefix}job:{job}", "started_at")
        enqueued, *started = map(_time, answers(pipeline))
        return waiting, enqueued, len(started), min(filter(None, started), default=None)


def _time(value: bytes | None) -> float | None:
    try:
        return datetime.fromisoformat(text(value)).timestamp()
    except ValueError:
        return None
