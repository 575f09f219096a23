"""Celery's task events. Their arguments and results are never read."""

from stallwatch.formats.context import Context, Json
from stallwatch.formats.jobs.errors import error_of
from stallwatch.formats.limits import text
from stallwatch.schemas.records import JobEvent, JobStep, System

_STEPS: dict[str, JobStep] = {
    "task-sent": "queued",
    "task-received": "queued",  # a worker holds it, but has not begun
    "task-started": "started",
    "task-succeeded": "succeeded",
    "task-retried": "failed",
    "task-failed": "dead",
    "task-revoked": "cancelled",
}


def read(message: Json, context: Context) -> None:
    if not (step := _STEPS.get(message["type"])):
        return
    job = text(message["uuid"], "uuid")
    # Only task-sent names the queue, and only it and task-received the task.
    earlier = context.open_jobs.pop(("celery", job), None)
    queue = message.get("queue") or (earlier and earlier.subject.name) or context.default_queue
    subject = context.subject(System.JOBS, None, queue)
    kind = text(message.get("name"), "name") or (earlier.kind if earlier else "")
    event = JobEvent(context.times[message["timestamp"]], subject, job, step, kind)
    if step == "queued":
        event.run_at = context.times[message["eta"]] if message.get("eta") else None
    else:
        event.worker = text(message.get("hostname"), "hostname")
        event.error = error_of(message.get("exception"), context.settings.error_text)
    if step == "failed" and earlier and earlier.event == "queued":
        event.run_at = earlier.run_at  # the retry is sent before the failure is reported
    if step in ("queued", "started", "failed"):
        context.hold(("celery", job), event)
    if not (message["type"] == "task-received" and earlier and earlier.event == "queued"):
        context.emit([event])
