"""A PostgreSQL job table, worked by Ruby threads on ActiveRecord's pool and read by SQL."""

import json
import random
from typing import Any

import psycopg

from lab.testbed import CLUSTER, FAULT, Testbed, experiment
from rigs.databases import postgres
from rigs.process import HOST, Process, answers, free_port, wait_until

QUEUE, KINDS = "default", ("SendReceipt", "SyncAccount")
SCHEMA = """
CREATE TABLE job_kinds (kind text PRIMARY KEY);
CREATE TABLE jobs (
    id bigserial PRIMARY KEY, kind text, seconds float, time_limit float,
    worker text, attempts int DEFAULT 0, error text,
    queued_at timestamptz DEFAULT now(), run_at timestamptz,
    started_at timestamptz, finished_at timestamptz, cancelled_at timestamptz
);
CREATE INDEX ON jobs (run_at) WHERE started_at IS NULL;
"""


class Table:
    """Gets `rate` jobs a second that hold a connection for `seconds` on average."""

    def __init__(self, testbed: Testbed, rate: int = 3, seconds: float = 1, **worker: Any) -> None:
        self.testbed, self.url, self.port = testbed, testbed.start(postgres()).url, free_port()
        self.db = testbed.start(psycopg.connect(self.url, autocommit=True))
        self.db.execute(SCHEMA)
        self.worker = self.start_worker(**worker)

        def arrivals() -> None:
            for _ in range(random.randint(0, 2 * rate)):
                self.add(random.choice(KINDS), seconds * random.uniform(0.4, 1.6))

        testbed.every(1, arrivals)
        metrics = f"http://{HOST}:{self.port}/metrics"
        wait_until(lambda: answers(metrics), "the worker")
        testbed.scrape("worker", "worker-1:9394", metrics)
        testbed.record(f"{self.url}?registry=job_kinds&cluster={CLUSTER}")

    def add(self, kind: str, seconds: float, later: float = 0, time_limit: float | None = None):
        query = (
            "INSERT INTO jobs (kind, seconds, time_limit, run_at) "
            "VALUES (%s, %s, %s, now() + %s * interval '1 s') RETURNING id"
        )
        return self.db.execute(query, (kind, seconds, time_limit, later)).fetchone()[0]

    def start_worker(self, **options: Any) -> Process:
        usual = {"name": "worker-1", "kinds": KINDS, "threads": 10, "pool": 10}
        where = {"url": self.url, "metrics_port": self.port}
        return self.testbed.worker("table_worker.rb", json.dumps(usual | where | options))

    def deploy(self, **options: Any) -> None:
        self.worker.stop()
        self.worker = self.start_worker(**options)


@experiment
def table_poison_row(testbed: Testbed) -> None:
    """A single-threaded worker goes on claiming rows while it retries one that times out."""
    table = Table(testbed, rate=2, seconds=0.1, threads=1, claim_ahead=True)
    with testbed.fault(QUEUE, "poison_job") as label:
        label.culprit = str(table.add("SyncAccount", seconds=3600, time_limit=30))
        testbed.wait(FAULT)
        table.db.execute("UPDATE jobs SET cancelled_at = now() WHERE id = %s", [label.culprit])


@experiment
def table_unregistered_kind(testbed: Testbed) -> None:
    """A new kind is queued every 20 s before any worker knows it."""
    table, kind = Table(testbed), "ExportLedger"
    with testbed.fault(QUEUE, "unregistered_kind", kind):
        testbed.every(20, lambda: table.add(kind, seconds=2))
        testbed.wait(FAULT)
        table.deploy(kinds=[*KINDS, kind])


@experiment
def table_pool_too_small(testbed: Testbed) -> None:
    """A deploy leaves ten threads with two connections, where the load needs three."""
    table = Table(testbed)
    with testbed.fault("primary", "pool_exhausted"):
        table.deploy(pool=2)
        testbed.wait(FAULT)
        table.deploy()


@experiment
def table_long_jobs(testbed: Testbed) -> None:
    """Four of ten threads take jobs of 7 minutes, among jobs of a second."""
    table = Table(testbed, kinds=[*KINDS, "ExportLedger"])
    with testbed.harmless():
        for _ in range(4):
            table.add("ExportLedger", seconds=420)
        testbed.wait(420)


@experiment
def table_scheduled_rows(testbed: Testbed) -> None:
    """300 rows are queued to run 7 to 9 minutes later, and 500 to run the next day."""
    table = Table(testbed)
    with testbed.harmless():
        for _ in range(300):
            table.add("SendReceipt", seconds=1, later=random.uniform(420, 540))
        for _ in range(500):
            table.add("SendReceipt", seconds=1, later=86_400)
        testbed.wait(540)
