"""BullMQ's own `exportPrometheusMetrics`."""

from functools import partial

from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.records import Form, System
from stallwatch.schemas.vocabulary import Queue

row = partial(MetricRow, system=System.BULLMQ, subject="{queue}")
jobs = partial(row, "bullmq_job_count")
# These are kept in Redis, and stay at 0 unless the workers have the option `metrics`.
counter = partial(row, form=Form.TOTAL, instance="", skip_zero=True)

TABLES = {
    "BullMQ": [
        jobs(
            signal=Queue.WAITING,
            when={"state": "waiting|prioritized|paused"},
            labels={"state": "{state}"},
        ),
        jobs(signal=Queue.RUNNING, when={"state": "active"}),
        jobs(signal=Queue.DELAYED, when={"state": "delayed"}),
        jobs(signal=Queue.KEPT, when={"state": "completed"}),
        counter("bullmq_job_completed_total", signal=Queue.SUCCEEDED),
        counter("bullmq_job_failed_total", signal=Queue.FAILED),
    ]
}
