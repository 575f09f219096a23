"""RabbitMQ, and Celery's exporters."""

from functools import partial

from msgspec.structs import replace

from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.records import Form, System
from stallwatch.schemas.vocabulary import Broker, Queue, Resource

rabbit = partial(MetricRow, system=System.RABBITMQ, subject="{queue}")
counted = partial(rabbit, form=Form.TOTAL)
node = partial(
    MetricRow, system=System.RABBITMQ_NODE, subject="{rabbitmq_node|pod|instance}", instance=""
)
celery = partial(MetricRow, system=System.CELERY, subject="{queue_name|queue}")
# Every copy of a Celery exporter hears the same events, so the worker is the instance.
task = partial(
    celery, form=Form.TOTAL, labels={"kind": "{name|task}"}, instance="{hostname|worker}"
)
per_worker = partial(celery, subject="", labels={"process": "{hostname|worker}"}, instance="")

RABBITMQ = [
    rabbit("rabbitmq_queue_messages_ready", signal=Queue.WAITING),
    rabbit("rabbitmq_queue_messages_unacked", signal=Queue.RUNNING),
    rabbit("rabbitmq_queue_messages_unacknowledged", signal=Queue.RUNNING),
    rabbit("rabbitmq_queue_consumers", signal=Queue.WORKERS),
    counted("rabbitmq_queue_messages_published_total", signal=Queue.ARRIVED),
    counted("rabbitmq_channel_messages_acked_total", signal=Queue.SUCCEEDED),
    counted("rabbitmq_channel_messages_delivered_ack_total", signal=Queue.STARTED),
    counted("rabbitmq_channel_get_ack_total", signal=Queue.STARTED, labels={"by": "get"}),
    # A message that needs no acknowledgement is done once it is delivered.
    counted(
        "rabbitmq_channel_messages_delivered_total", signal=Queue.SUCCEEDED, labels={"by": "push"}
    ),
    counted("rabbitmq_channel_get_total", signal=Queue.SUCCEEDED, labels={"by": "get"}),
]
# Newer versions count by queue too. Only the detailed endpoint gives these without the others.
BY_QUEUE = [
    replace(row, name=row.name.replace("queue_", "queue_exchange_").replace("channel_", "queue_"))
    for row in RABBITMQ
    if row.form
]
NODE = [
    node("rabbitmq_process_resident_memory_bytes", signal=Resource.MEMORY_BYTES),
    node("rabbitmq_resident_memory_limit_bytes", signal=Resource.MEMORY_LIMIT_BYTES),
    node("rabbitmq_alarms_memory_used_watermark", signal=Resource.MEMORY_ALARM),
    node("rabbitmq_disk_space_available_bytes", signal=Broker.DISK_FREE_BYTES),
    node("rabbitmq_disk_space_available_limit_bytes", signal=Resource.DISK_LIMIT_BYTES),
    node("rabbitmq_alarms_free_disk_space_watermark", signal=Resource.DISK_ALARM),
]

CELERY_EXPORTER = [
    celery("celery_queue_length", signal=Queue.WAITING),
    celery("celery_active_worker_count", signal=Queue.PROCESSES),
    celery("celery_active_process_count", signal=Queue.WORKERS),
    per_worker("celery_worker_tasks_active", signal=Queue.RUNNING),
    per_worker("celery_worker_up", signal=Queue.PROCESSES),
    task("celery_task_sent_total", signal=Queue.ARRIVED),
    task("celery_task_started_total", signal=Queue.STARTED),
    task("celery_task_succeeded_total", signal=Queue.SUCCEEDED),
    task(
        "celery_task_failed_total",
        signal=Queue.FAILED,
        labels={"kind": "{name}", "error": "{exception}"},
    ),
    task(
        "celery_task_retried_total",
        signal=Queue.FAILED,
        labels={"kind": "{name}", "error": "Retry"},
    ),
    task("celery_task_runtime_sum", signal=Queue.WORK_SECONDS),
]
FLOWER = [
    per_worker("flower_worker_number_of_currently_executing_tasks", signal=Queue.RUNNING),
    per_worker("flower_worker_online", signal=Queue.PROCESSES),
    task("flower_events_total", signal=Queue.ARRIVED, when={"type": "task-sent"}),
    task("flower_events_total", signal=Queue.STARTED, when={"type": "task-started"}),
    task("flower_events_total", signal=Queue.SUCCEEDED, when={"type": "task-succeeded"}),
    task("flower_events_total", signal=Queue.FAILED, when={"type": "task-(failed|retried)"}),
    task("flower_task_runtime_seconds_sum", signal=Queue.WORK_SECONDS),
]
OLDER_CELERY = [
    task("celery_tasks_total", signal=Queue.ARRIVED, when={"state": "PENDING"}),
    task("celery_tasks_total", signal=Queue.STARTED, when={"state": "STARTED"}),
    task("celery_tasks_total", signal=Queue.SUCCEEDED, when={"state": "SUCCESS"}),
    task("celery_tasks_total", signal=Queue.FAILED, when={"state": "FAILURE|RETRY"}),
    task("celery_tasks_runtime_seconds_sum", signal=Queue.WORK_SECONDS),
    celery("celery_workers", signal=Queue.PROCESSES, subject=""),
    celery("celery_tasks", signal=Queue.RUNNING, when={"state": "STARTED"}),
    task("celery_tasks", signal=Queue.SUCCEEDED, when={"state": "SUCCESS"}),
    task("celery_tasks", signal=Queue.FAILED, when={"state": "FAILURE"}),
]


def _in_any_vhost(row: MetricRow) -> list[MetricRow]:
    """A queue outside the default virtual host is known as VHOST/QUEUE."""
    labels = ("vhost", "queue_vhost") if row.signal == Queue.ARRIVED else ("vhost",)
    named = [
        replace(row, subject=f"{{{each}}}/{{queue}}", when={each: "(?!/$).+"}) for each in labels
    ]
    return [*named, row]


def _detailed(row: MetricRow) -> MetricRow:
    return replace(row, name=row.name.replace("rabbitmq_", "rabbitmq_detailed_"))


TABLES = {
    "RabbitMQ": [
        *(variant for row in RABBITMQ for variant in _in_any_vhost(row)),
        *(
            variant
            for row in RABBITMQ + BY_QUEUE
            # The detailed endpoint also prints a 0 for no queue at all.
            for variant in _in_any_vhost(replace(_detailed(row), when={"queue": ".+"}))
        ),
        *NODE,
        *map(_detailed, NODE),
    ],
    "celery-exporter": CELERY_EXPORTER,
    "Flower": FLOWER,
    "Older Celery exporters": OLDER_CELERY,
}
