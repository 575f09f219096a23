"""Sidekiq's exporters, and GitLab's own metrics of it."""

from functools import partial

from msgspec.structs import replace

from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.records import Form, System
from stallwatch.schemas.vocabulary import Queue

KIND = {"kind": "{worker|job_name}"}
PROCESS = {"process": "{identity|hostname|instance}"}

per_queue = partial(MetricRow, system=System.SIDEKIQ, subject="{queue}")
named_queue = partial(per_queue, subject="{name|queue}")
overall = partial(per_queue, subject="")
per_kind = partial(per_queue, form=Form.TOTAL, labels=KIND)
per_process = partial(overall, labels=PROCESS, instance="")
counted_in_redis = partial(overall, form=Form.TOTAL, instance="")

YABEDA = [
    per_queue("sidekiq_jobs_waiting_count", signal=Queue.WAITING),
    per_queue("sidekiq_queue_latency", signal=Queue.OLDEST_AGE),
    per_kind("sidekiq_jobs_enqueued_total", signal=Queue.ARRIVED),
    per_kind("sidekiq_jobs_executed_total", signal=Queue.FINISHED),
    per_kind("sidekiq_jobs_success_total", signal=Queue.SUCCEEDED),
    per_kind("sidekiq_jobs_failed_total", signal=Queue.FAILED, labels=KIND | {"error": "{error}"}),
    per_kind("sidekiq_job_runtime_seconds_sum", signal=Queue.WORK_SECONDS),
    per_queue("sidekiq_running_job_runtime_seconds", signal=Queue.LONGEST_RUN, labels=KIND),
    per_queue("sidekiq_jobs_retry_count", signal=Queue.RETRYING),
    overall("sidekiq_jobs_scheduled_count", signal=Queue.DELAYED),
    overall("sidekiq_jobs_dead_count", signal=Queue.DEAD),
    overall("sidekiq_active_workers_count", signal=Queue.RUNNING),
    overall("sidekiq_active_processes", signal=Queue.PROCESSES),
]
PROMETHEUS_EXPORTER = [
    per_queue("sidekiq_queue_backlog", signal=Queue.WAITING),
    per_queue("sidekiq_queue_latency_seconds", signal=Queue.OLDEST_AGE, when={"queue": ".+"}),
    per_kind("sidekiq_jobs_total", signal=Queue.FINISHED),
    per_kind("sidekiq_failed_jobs_total", signal=Queue.FAILED, when={"job_name": ".+"}),
    per_kind("sidekiq_dead_jobs_total", signal=Queue.DIED),
    per_kind("sidekiq_job_duration_seconds_sum", signal=Queue.WORK_SECONDS),
    counted_in_redis("sidekiq_stats_processed", signal=Queue.FINISHED),
    counted_in_redis("sidekiq_stats_failed", signal=Queue.FAILED),
    overall("sidekiq_stats_retry_size", signal=Queue.RETRYING),
    overall("sidekiq_stats_scheduled_size", signal=Queue.DELAYED),
    overall("sidekiq_stats_dead_size", signal=Queue.DEAD),
    overall("sidekiq_stats_workers_size", signal=Queue.RUNNING),
    overall("sidekiq_stats_processes_size", signal=Queue.PROCESSES),
    per_process("sidekiq_process_busy", signal=Queue.RUNNING),
    per_process(
        "sidekiq_process_concurrency", signal=Queue.WORKERS, when={"quiet": "true"}, scale=0
    ),
    per_process("sidekiq_process_concurrency", signal=Queue.WORKERS),
]
# sidekiq_queue_busy_workers is left out: a process's busy threads are credited to all its queues.
STRECH = [
    named_queue("sidekiq_queue_enqueued_jobs", signal=Queue.WAITING),
    named_queue("sidekiq_queue_latency_seconds", signal=Queue.OLDEST_AGE),
    named_queue("sidekiq_queue_max_processing_time_seconds", signal=Queue.LONGEST_RUN),
    named_queue("sidekiq_queue_workers", signal=Queue.WORKERS),
    named_queue("sidekiq_queue_processes", signal=Queue.PROCESSES),
    counted_in_redis("sidekiq_processed_jobs_total", signal=Queue.FINISHED),
    counted_in_redis("sidekiq_failed_jobs_total", signal=Queue.FAILED),
    overall("sidekiq_retry_jobs", signal=Queue.RETRYING),
    overall("sidekiq_scheduled_jobs", signal=Queue.DELAYED),
    overall("sidekiq_dead_jobs", signal=Queue.DEAD),
    overall("sidekiq_busy_workers", signal=Queue.RUNNING),
    overall("sidekiq_workers", signal=Queue.WORKERS),
    overall("sidekiq_processes", signal=Queue.PROCESSES),
    overall(
        "sidekiq_host_processes",
        signal=Queue.QUIET_PROCESSES,
        when={"quiet": "true"},
        labels={"process": "{host}"},
        instance="",
    ),
]
# gitlab-exporter has gauges of nearly the same names, by job class and with no queue.
_IN_A_QUEUE = {"queue": ".+"}
_OF_A_PROCESS = {"process": "{instance|pod}", "pid": "{pid}"}
GITLAB = [
    # A scheduled job is counted again, as immediate, when it is due.
    per_kind(
        "sidekiq_enqueued_jobs_total",
        signal=Queue.ARRIVED,
        when=_IN_A_QUEUE | {"scheduling": "(immediate)?"},
    ),
    per_kind("sidekiq_jobs_completion_seconds_count", signal=Queue.FINISHED),
    per_kind("sidekiq_jobs_completion_count", signal=Queue.FINISHED),
    per_kind("sidekiq_jobs_completion_seconds_sum", signal=Queue.WORK_SECONDS),
    per_kind("sidekiq_jobs_dead_total", signal=Queue.DIED),
    per_queue(
        "sidekiq_running_jobs",
        signal=Queue.RUNNING,
        labels=KIND | _OF_A_PROCESS,
        when=_IN_A_QUEUE,
        instance="",
    ),
    per_process("sidekiq_concurrency", signal=Queue.WORKERS, labels=_OF_A_PROCESS),
    named_queue("sidekiq_queue_size", signal=Queue.WAITING),
    counted_in_redis("sidekiq_jobs_processed_total", signal=Queue.FINISHED),
    overall("sidekiq_jobs_retry_size", signal=Queue.RETRYING),
    overall("sidekiq_jobs_scheduled_size", signal=Queue.DELAYED),
    overall("sidekiq_jobs_dead_size", signal=Queue.DEAD),
    overall("sidekiq_workers_size", signal=Queue.RUNNING),
    overall("sidekiq_processes_size", signal=Queue.PROCESSES),
]

TABLES = {
    "yabeda-sidekiq": YABEDA,
    "prometheus_exporter": [
        *PROMETHEUS_EXPORTER,
        *(replace(row, name=f"ruby_{row.name}") for row in PROMETHEUS_EXPORTER),
    ],
    "sidekiq-prometheus-exporter": STRECH,
    "GitLab and gitlab-exporter": GITLAB,
}
