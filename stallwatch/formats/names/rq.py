"""RQ, as rq-exporter reports it."""

from functools import partial

from msgspec.structs import replace

from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.records import Form, System
from stallwatch.schemas.vocabulary import Queue

jobs = partial(MetricRow, "rq_jobs", System.RQ, subject="{queue}")
# Every copy of the exporter reads the same Redis, so the worker is the instance.
worker = partial(MetricRow, system=System.RQ, subject="{queues}", instance="{name}")
counter = partial(worker, form=Form.TOTAL)
level = partial(worker, "rq_workers", labels={"process": "{name}"}, instance="")

BY_WORKER = [
    level(signal=Queue.WORKERS, when={"state": "suspended"}, scale=0),
    level(signal=Queue.WORKERS),
    counter("rq_workers_success_total", signal=Queue.SUCCEEDED),
    counter("rq_workers_failed_total", signal=Queue.FAILED),
    counter("rq_workers_working_time_total", signal=Queue.WORK_SECONDS),
]

TABLES = {
    "rq-exporter": [
        jobs(Queue.WAITING, when={"status": "queued"}),
        jobs(Queue.RUNNING, when={"status": "started"}),
        jobs(Queue.DELAYED, when={"status": "scheduled"}),
        jobs(Queue.KEPT, when={"status": "finished"}),
        # What a worker with several queues has done cannot be told apart by queue.
        *(replace(row, subject="", when=row.when | {"queues": ".*,.*"}) for row in BY_WORKER),
        *BY_WORKER,
    ]
}
