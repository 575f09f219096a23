"""Advice in a system's own terms, which is added to what its cause advises of any queue."""

from stallwatch.schemas.findings import Report
from stallwatch.schemas.records import ALL_QUEUES, Subject, System

# By job library or system, then by cause.
WORDS: dict[str, dict[str, str]] = {
    "pg-boss": {
        "consumers_stopped": "Check that a running process calls boss.work() for this queue.",
        "workers_stuck": "pg-boss keeps a job active until its expireInSeconds have passed, even "
        "if its process has died, and then fails it.",
        "processing_failures": "The errors are in the column output. After the fix, boss.retry() "
        "runs the failed jobs again.",
        "dead_letters": "The errors are in the column output. boss.retry() runs failed jobs again, "
        "and boss.redrive() empties a dead letter queue.",
        "under_capacity": "Raise localConcurrency or batchSize in boss.work(), or add processes.",
    },
    "graphile-worker": {
        "consumers_stopped": "Check that a runner is up with this task in its task list, and that "
        "no dead worker has the named queue locked.",
        "workers_stuck": "A dead worker's jobs stay locked for 4 hours: pass its locked_by to "
        "graphile_worker.force_unlock_workers().",
        "processing_failures": "The errors are in last_error, in graphile_worker.jobs.",
        "dead_letters": "These jobs have used their max_attempts. Read last_error; "
        "graphile_worker.reschedule_jobs() with attempts := 0 runs them again.",
        "under_capacity": "Raise the runner's concurrency. A named queue runs one job at a time.",
    },
    "GoodJob": {
        "consumers_stopped": "Check that `good_job start` runs, that its --queues take this one, "
        "and that the dashboard does not show it paused.",
        "workers_stuck": "The dashboard's Processes page shows the locked_by_id of each job.",
        "processing_failures": "Each attempt's error is in good_job_executions.",
        "dead_letters": "These jobs are discarded: the dashboard can retry them.",
        "under_capacity": "Raise --max-threads, and the database pool with it, or add processes.",
    },
    "River": {
        "consumers_stopped": "Check that a started client has this queue in Config.Queues, and "
        "that paused_at in river_queue is empty.",
        "workers_stuck": "A dead client's jobs stay running until RescueStuckJobsAfter. JobTimeout "
        "ends a hung job only if it heeds its context.",
        "processing_failures": "Each attempt's error is in the column errors of river_job.",
        "dead_letters": "These jobs are discarded. Read their errors; JobRetry runs one again.",
        "under_capacity": "Raise the queue's MaxWorkers, or add clients.",
    },
    "Oban": {
        "consumers_stopped": "Check that a node has this queue under `queues`, and that "
        "Oban.check_queue does not show it paused.",
        "workers_stuck": "A dead node's jobs stay executing until Lifeline rescues them. A "
        "worker's timeout/1 ends a hung one.",
        "processing_failures": "Each attempt's error is in the column errors of oban_jobs.",
        "dead_letters": "These jobs are discarded: Oban.retry_all_jobs runs them again.",
        "under_capacity": "Raise the queue's limit, at once with Oban.scale_queue, or add nodes.",
    },
    "Solid Queue": {
        "consumers_stopped": "Check that bin/jobs runs a dispatcher, and a worker for this queue "
        "in config/queue.yml, and that solid_queue_pauses does not list it.",
        "workers_stuck": "solid_queue_claimed_executions names the process that holds each job.",
        "processing_failures": "The errors are in solid_queue_failed_executions.",
        "dead_letters": "They stay in solid_queue_failed_executions until you retry or discard "
        "them.",
        "under_capacity": "Raise the worker's threads or processes in config/queue.yml.",
    },
    "Que": {
        "consumers_stopped": "Check that que_lockers lists a process with this queue: `que` serves "
        "only those given with --queue-name.",
        "workers_stuck": "Que.job_states names the host and process that lock each job. Ending "
        "that process frees them.",
        "processing_failures": "The errors are in last_error_message, in que_jobs.",
        "dead_letters": "These jobs are expired: clear expired_at to run one again.",
        "under_capacity": "Raise --worker-count, and the database pool with it, or add processes.",
    },
    "procrastinate": {
        "consumers_stopped": "Check that `procrastinate worker` runs for this queue. A dead one's "
        "jobs stay doing and keep their locks: retry those of job_manager.get_stalled_jobs().",
        "workers_stuck": "A killed worker's jobs stay doing: after the restart, retry those of "
        "job_manager.get_stalled_jobs().",
        "processing_failures": "Only the worker's log has the errors. After the fix, "
        "job_manager.retry_job() runs a failed job again.",
        "dead_letters": "These jobs are failed: job_manager.retry_job() runs one again.",
        "under_capacity": "Raise the worker's --concurrency. Jobs with one lock run one at a time.",
    },
    "Delayed Job": {
        "consumers_stopped": "Check that `delayed_job` or `rake jobs:work` runs, and that its "
        "queues include this one.",
        "workers_stuck": "A dead worker's job stays locked for max_run_time, 4 hours unless set: "
        "clear its locked_at and locked_by.",
        "processing_failures": "The errors are in last_error, in delayed_jobs.",
        "dead_letters": "These jobs have a failed_at: clear it and attempts to run one again.",
        "under_capacity": "Each worker runs one job at a time, so add worker processes.",
    },
    "rq": {
        "consumers_stopped": "Check that `rq info` lists a worker for this queue, and that none "
        "is suspended: `rq resume` wakes those.",
        "workers_stuck": "`rq info` shows the busy workers. send_stop_job_command() ends a job, "
        "and job_timeout bounds the next.",
        "processing_failures": "The tracebacks are in the queue's FailedJobRegistry. After the "
        "fix, `rq requeue` runs those jobs again.",
        "under_capacity": "Each worker runs one job at a time: add some, as with `rq worker-pool`.",
    },
    "bullmq": {
        "consumers_stopped": "Check that a Worker runs with this queue's name and prefix, and "
        "that the queue is not paused: queue.resume() undoes that.",
        "workers_stuck": "Look for a blocked event loop, or a promise that never settles: BullMQ "
        "has no time-out. After a restart, its stalled jobs run again by themselves.",
        "processing_failures": "queue.getFailed() has each failedReason. After the fix, "
        "queue.retryJobs() runs those jobs again.",
        "under_capacity": "Raise the Worker's concurrency if its jobs wait on I/O, and check its "
        "limiter. Otherwise add processes.",
    },
    "celery": {
        "consumers_stopped": "Check that `celery inspect active_queues` shows a worker with this "
        "queue, as given with -Q.",
        "workers_stuck": "`celery inspect active` shows the tasks that hang, and a worker that "
        "does not reply is frozen. task_time_limit ends the next.",
        "processing_failures": "The workers log each traceback. A failed task is acknowledged "
        "and gone, so send it again after the fix.",
        "under_capacity": "Raise --concurrency, or at once with `celery control pool_grow`.",
    },
    "rabbitmq": {
        "consumers_stopped": "`rabbitmqctl list_consumers` shows who consumes. The broker's log "
        "says why a channel was closed, as by consumer_timeout.",
        "workers_stuck": "A consumer that holds its whole prefetch gets no more until it "
        "acknowledges. Closing its connection requeues what it holds.",
        "processing_failures": "Messages are rejected or requeued. A quorum queue's delivery "
        "limit and a dead letter exchange end such a loop.",
        "under_capacity": "If the queue's consumer capacity is low while the consumers idle, "
        "raise their prefetch first.",
    },
}
PER_OBJECT = "per-object metrics (/metrics/per-object) or the management API (rabbitmq+http://)"


def is_summed(subject: Subject) -> bool:
    """Whether it is what RabbitMQ's plain /metrics gives, plumbing and all."""
    return subject.system == System.RABBITMQ and subject.name == ALL_QUEUES


def own_advice(report: Report, cause: str) -> list[str]:
    if is_summed(report.subject) and cause in WORDS[System.RABBITMQ]:
        return [
            "Find the queue: rabbitmqctl list_queues name messages_ready "
            "messages_unacknowledged consumers.",
            f"To name the queue and its cause, stallwatch needs {PER_OBJECT}.",
        ]
    words = WORDS.get(report.labels.get("library", "")) or WORDS.get(report.subject.system, {})
    return [words[cause]] if cause in words else []
