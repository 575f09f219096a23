"""Every job library that is found in one Redis database, read with read commands alone."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from stallwatch.io.drivers import driver
from stallwatch.schemas.records import Form, Record, Sample, Series, Subject, System
from stallwatch.schemas.vocabulary import Resource
from stallwatch.sources.polled_feed import PolledFeed
from stallwatch.sources.poller import Poller, ReadRequest, read_once
from stallwatch.sources.redis.bullmq import BullMQ
from stallwatch.sources.redis.celery import Celery
from stallwatch.sources.redis.connection import Connection
from stallwatch.sources.redis.library import Labels, Reading, ask, number
from stallwatch.sources.redis.rq import RQ
from stallwatch.sources.redis.sidekiq import Sidekiq

_INFO: dict[str, tuple[str, Form, Labels]] = {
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


class RedisSource(Poller):
    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request, interval=10)  # Sidekiq's own heartbeat
        self._refusal = driver(self.address, "redis", "redis").ResponseError
        self._connection = Connection(self.address)
        namespace = self.address.take("namespace")
        self._libraries = [library(namespace) for library in (Sidekiq, RQ, BullMQ, Celery)]
        self.address.refuse_unknown_options()

    def check(self) -> None:
        self._connection.check()

    def poll(self) -> Iterator[list[Record]]:
        client, now = self._connection.primary(), time.time()
        records: list[Record] = []
        for library in self._libraries:
            try:
                found = self._samples(library.system, library.read(client, now), now)
            except self._refusal as error:
                reason = self.address.explain(error)
                self.request.tally.note(
                    f"{self.address.name}: {library.system} is not read: {reason}"
                )
                continue
            records += self.counted(found, str(library.system)) if found else []
        if not records:  # zeros would pass for health
            raise LookupError(
                f"database {self._connection.database} holds nothing of Sidekiq, RQ, BullMQ or "
                "Celery; check its number and what the account may read, or set namespace="
            )
        load = self._samples(System.REDIS, self._load(client), now)
        self.request.tally.samples += len(load)
        yield load + records

    def close(self) -> None:
        self._connection.close()

    def _load(self, client: Any) -> Iterator[Reading]:
        info = ask(client, "INFO") or {}  # some hosts and ACLs withhold it
        for field, (signal, form, labels) in _INFO.items():
            yield Reading(self._connection.name, signal, number(info.get(field)), form, labels)

    def _samples(self, system: str, readings: Iterator[Reading], now: float) -> list[Record]:
        samples: list[Record] = []
        for name, signal, value, form, labels, own_system in readings:
            if value is not None:
                subject = Subject(own_system or system, self.cluster, name)
                samples.append(Sample(now, Series(subject, signal, form, "", labels), float(value)))
        return samples


history, follow = partial(read_once, RedisSource), partial(PolledFeed, RedisSource)
