"""Sidekiq's queues and processes, read from its Redis with read commands alone."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from stallwatch.io.drivers import driver
from stallwatch.schemas.records import ALL_QUEUES, Form, Record, Sample, Series, Subject, System
from stallwatch.schemas.vocabulary import Queue, Resource
from stallwatch.sources.polled_feed import PolledFeed
from stallwatch.sources.poller import CONNECT_TIMEOUT, READ_TIMEOUT, Poller, ReadRequest, read_once
from stallwatch.sources.redis.sidekiq_store import Process, Store

Labels = tuple[tuple[str, str], ...]

RETRY_SET_EVERY = 30.0

_REDIS_INFO: dict[str, tuple[str, Form, Labels]] = {
    "used_memory": (Resource.MEMORY_BYTES, Form.LEVEL, ()),
    "maxmemory": (Resource.MEMORY_LIMIT_BYTES, Form.LEVEL, ()),
    "total_commands_processed": (Resource.COMMANDS, Form.TOTAL, ()),
    **{
        f"used_cpu_{mode}{suffix}": (
            Resource.CPU_SECONDS,
            Form.TOTAL,
            (("mode", mode), ("thread", thread)),
        )
        for mode in ("sys", "user")
        for suffix, thread in (("", "all"), ("_main_thread", "main"))
    },
}


class Sidekiq(Poller):
    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request, interval=10)  # Sidekiq's own heartbeat
        address = self.address
        self._redis = driver(address, "redis", "sidekiq")
        self._database = address.path.strip("/") or "0"
        if not self._database.isdecimal():
            raise address.mistake("the path must be a database's number, such as /0")
        self._server = f"{address.host}:{address.port(6379)}"
        secure = address.scheme == "rediss"
        self._client = self._redis.Redis(
            host=address.host,
            port=address.port(6379),
            db=int(self._database),
            username=address.user or None,
            password=address.password or None,
            ssl=secure,
            ssl_ca_certs=(address.take("ca_file") or None) if secure else None,
            ssl_cert_reqs="none" if secure and address.take("verify") == "none" else "required",
            socket_connect_timeout=CONNECT_TIMEOUT,
            socket_timeout=READ_TIMEOUT,
            retry=self._redis.retry.Retry(self._redis.backoff.NoBackoff(), 0),
            protocol=2,
        )
        self._store = Store(self._client, address.take("namespace"))
        address.refuse_unknown_options()
        self._retrying: Counter[tuple[str, str, str]] = Counter()
        self._retries_read = 0.0

    def check(self) -> None:
        try:
            self._store.queues()
        except self._redis.RedisError as error:
            refused = isinstance(error, self._redis.AuthenticationError | self._redis.ResponseError)
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise self.address.mistake(f"{error} Name your CA with ca_file=") from None
            if not refused or re.search("busy|master", str(error), re.IGNORECASE):
                raise
            raise self.address.mistake(f"Redis refused: {error}") from None

    def poll(self) -> Iterator[list[Record]]:
        processes, totals, names = (
            self._store.processes(),
            self._store.totals(),
            self._store.queues(),
        )
        if not (processes or names or any(totals.values())):  # zeros would pass for health
            raise LookupError(
                f"database {self._database} holds nothing of Sidekiq's; check its number, "
                "or set namespace="
            )
        names |= {name for process in processes for name in (*process.threads, *process.started)}
        backlogs, now = self._store.backlogs(sorted(names)), time.time()
        records: list[Record] = [*self._redis_load(now), *self._failing_kinds(now)]
        for name, (waiting, enqueued) in backlogs.items():
            levels = _queue_levels(name, processes, now) | {Queue.WAITING: waiting}
            if enqueued is not None or not waiting:
                levels[Queue.OLDEST_AGE] = max(0, now - (enqueued or now))
            records += [self._sample(now, name, *level) for level in levels.items()]
        for signal, value in (totals | _fleet_levels(processes)).items():
            form = Form.TOTAL if signal in (Queue.FINISHED, Queue.FAILED) else Form.LEVEL
            records.append(self._sample(now, ALL_QUEUES, signal, value, form))
        for process in processes:
            if process.memory:
                worker = Subject(System.WORKER, self.cluster, process.identity)
                series = Series(worker, Resource.MEMORY_BYTES, Form.LEVEL)
                records.append(Sample(now, series, float(process.memory)))
        yield self.counted(records, "sidekiq")

    def close(self) -> None:
        self._client.close()

    def _failing_kinds(self, now: float) -> Iterator[Sample]:
        before = self._retrying
        if now - self._retries_read >= RETRY_SET_EVERY:  # repeated between, to keep in step
            self._retrying, self._retries_read = self._store.retrying(), now
        for key in sorted({*before, *self._retrying}):  # one that has left is sent as 0, once
            name, kind, error = key
            labels = (("error", error), ("kind", kind))
            yield self._sample(now, name, Queue.RETRYING, self._retrying[key], labels=labels)

    def _redis_load(self, now: float) -> Iterator[Sample]:
        try:
            info: dict[str, Any] = self._client.info()
        except self._redis.ResponseError:  # some hosts and ACLs withhold INFO
            return
        subject = Subject(System.REDIS, self.cluster, self._server)
        for field, (signal, form, labels) in _REDIS_INFO.items():
            if field in info:
                yield Sample(now, Series(subject, signal, form, labels=labels), float(info[field]))

    def _sample(
        self,
        now: float,
        name: str,
        signal: str,
        value: float,
        form: Form = Form.LEVEL,
        labels: Labels = (),
    ) -> Sample:
        subject = Subject(System.SIDEKIQ, self.cluster, name)
        return Sample(now, Series(subject, signal, form, labels=labels), float(value))


def _queue_levels(name: str, processes: list[Process], now: float) -> dict[str, float]:
    started = [at for process in processes for at in process.started.get(name, ())]
    serving = [process for process in processes if name in process.threads]
    return {
        Queue.RUNNING: len(started),
        Queue.LONGEST_RUN: max(0, now - min(started, default=now)),
        Queue.WORKERS: sum(process.threads[name] for process in serving if not process.quiet),
        Queue.QUIET_PROCESSES: sum(process.quiet for process in serving),
    }


def _fleet_levels(processes: list[Process]) -> dict[str, int]:
    return {
        Queue.RUNNING: sum(process.busy for process in processes),
        Queue.WORKERS: sum(process.concurrency for process in processes if not process.quiet),
        Queue.PROCESSES: len(processes),
        Queue.QUIET_PROCESSES: sum(process.quiet for process in processes),
    }


history, follow = partial(read_once, Sidekiq), partial(PolledFeed, Sidekiq)
