"""The job libraries that are recognised from their schemas."""

from collections.abc import Collection
from dataclasses import replace

from stallwatch.formats.jobs.library import Library, SideTable, has_signature
from stallwatch.formats.mapping.labels import plain

PG_BOSS = Library(
    "pg-boss",
    table="job",
    signature="name state start_after created_on started_on",
    columns={
        "queue": "name",
        "status": "state",
        "queued_at": "created_on",
        "run_at": "start_after",
        "started_at": "started_on",
        "finished_at": "completed_on",
        "attempt": "retry_count",
        "error": "output",
        "held": "blocked",
        "dead_letter_of": "source_name",
    },
    states={
        "created": "queued",
        "active": "started",
        "retry": "failed",
        "completed": "succeeded",
        "failed": "dead",
        "expired": "dead",
        "cancelled": "cancelled",
    },
    uncounted=("started", "failed", "succeeded", "dead", "cancelled"),
    sql={
        # Of other jobs, `output` is the result.
        "error": "CASE WHEN j.state IN ('retry', 'failed') THEN j.output END",
        "dead_letter_of": """COALESCE(
            {column}, (SELECT min(q.name) FROM {schema}queue q WHERE q.dead_letter = j.name)
        )""",
        # A job names no worker, so every instance that could have taken it must have gone quiet.
        "lost": """CASE WHEN j.state = 'active' THEN (
            SELECT bool_and(i.heartbeat_on < now() - 3 * i.heartbeat_seconds * interval '1 s')
            FROM {schema}instance i
            WHERE i.workers @> jsonb_build_array(jsonb_build_object('queue', j.name))
            AND j.started_on
                BETWEEN i.started_on AND i.heartbeat_on + 3 * i.heartbeat_seconds * interval '1 s'
        ) END""",
    },
    keeps_finished=True,
    reinserts=True,
)

GRAPHILE_WORKER = Library(
    "graphile-worker",
    table="jobs",
    signature="task_identifier run_at attempts max_attempts locked_at",
    columns={
        "queue": "queue_name",
        "kind": "task_identifier",
        "queued_at": "created_at",
        "started_at": "locked_at",
        "worker": "locked_by",
        "attempt": "attempts",
        "max_attempts": "max_attempts",
        "error": "last_error",
    },
)

# The table behind the view `jobs`, which is the one that a change stream carries.
GRAPHILE_WORKER_PRIVATE = replace(
    GRAPHILE_WORKER,
    table="_private_jobs",
    signature="task_id job_queue_id run_at attempts max_attempts locked_at",
    side_tables=(
        SideTable(
            "_private_tasks",
            "id identifier",
            {"kind": "identifier"},
            key="id",
            on="task_id",
            required=False,
        ),
        SideTable(
            "_private_job_queues",
            "id queue_name locked_at locked_by",
            {"queue": "queue_name"},
            key="id",
            on="job_queue_id",
            required=False,
        ),
    ),
)

GOOD_JOB = Library(
    "GoodJob",
    table="good_jobs",
    signature="queue_name created_at scheduled_at performed_at finished_at",
    columns={
        "queue": "queue_name",
        "kind": "job_class",
        "run_at": "scheduled_at",
        "started_at": "performed_at",  # `locked_at` is cleared at the end
        "worker": "locked_by_id",
        "attempt": "executions_count",
    },
    sql={
        "lost": """(
            SELECT p.updated_at < {stale}
            FROM {schema}good_job_processes p WHERE p.id = j.locked_by_id
        )"""
    },
    stale_after=120,  # four heartbeats
)

RIVER = Library(
    "River",
    table="river_job",
    signature="state kind created_at attempted_at finalized_at",
    columns={
        "status": "state",
        "run_at": "scheduled_at",
        "started_at": "attempted_at",
        "finished_at": "finalized_at",
        "worker": "attempted_by",
        "error": "errors",
    },
    states={
        "pending": "held",
        "scheduled": "queued",
        "available": "queued",
        "running": "started",
        "retryable": "failed",
        "completed": "succeeded",
        "discarded": "dead",
        "cancelled": "cancelled",
    },
    last_worker=-1,
    keeps_finished=True,
)

OBAN = Library(
    "Oban",
    table="oban_jobs",
    signature="state worker inserted_at attempted_at",
    columns={
        "status": "state",
        "kind": "worker",
        "queued_at": "inserted_at",
        "run_at": "scheduled_at",
        "started_at": "attempted_at",
        "finished_at": "completed_at",
        "failed_at": "discarded_at",
        "worker": "attempted_by",
        "error": "errors",
    },
    states={
        "suspended": "held",
        "scheduled": "queued",
        "available": "queued",
        "executing": "started",
        "retryable": "failed",
        "completed": "succeeded",
        "discarded": "dead",
        "cancelled": "cancelled",
    },
    keeps_finished=True,
)

SOLID_QUEUE = Library(
    "Solid Queue",
    table="solid_queue_jobs",
    signature="queue_name class_name active_job_id created_at finished_at",
    columns={"queue": "queue_name", "kind": "class_name", "run_at": "scheduled_at"},
    side_tables=(
        SideTable(
            "solid_queue_claimed_executions",
            "job_id process_id created_at",
            {"started_at": "created_at", "worker": "process_id"},
        ),
        SideTable(
            "solid_queue_failed_executions",
            "job_id error created_at",
            {"failed_at": "created_at", "error": "error"},
        ),
        SideTable(
            "solid_queue_blocked_executions",
            "job_id concurrency_key expires_at",
            {"held": "job_id"},
            required=False,
        ),
    ),
    sql={
        # A job that was blocked, or is retried by hand, has waited only since then.
        "run_at": """COALESCE(
            (SELECT r.created_at FROM {schema}solid_queue_ready_executions r WHERE r.job_id = j.id),
            {column}
        )""",
        "lost": """(
            SELECT p.id IS NULL OR p.last_heartbeat_at < {stale}
            FROM {schema}solid_queue_claimed_executions c
            LEFT JOIN {schema}solid_queue_processes p ON p.id = c.process_id WHERE c.job_id = j.id
        )""",
    },
    stale_after=120,  # two heartbeats
)

QUE = Library(
    "Que",
    table="que_jobs",
    signature="job_class run_at error_count expired_at",
    columns={
        "kind": "job_class",
        "queued_at": "run_at",  # it keeps no time of queueing
        "run_at": "run_at",
        "failed_at": "expired_at",
        "attempt": "error_count",
        "error": "last_error_message",
    },
    uncounted=("started", "succeeded"),
    sql={
        "kind": """CASE WHEN j.job_class = 'ActiveJob::QueueAdapters::QueAdapter::JobWrapper'
            THEN j.args -> 0 ->> 'job_class' ELSE j.job_class END""",
        # A job that has failed is put off a moment before it is unlocked.
        "locked": """j.run_at <= now() AND j.id IN (
            SELECT (classid::bigint << 32) + objid::bigint
            FROM pg_locks JOIN {schema}que_lockers USING (pid) WHERE locktype = 'advisory'
        )""",
    },
    caveat="Que shows a running job only by a lock, so here it counts as waiting: "
    "read the live table to tell them apart",
)

PROCRASTINATE = Library(
    "procrastinate",
    table="procrastinate_jobs",
    signature="queue_name task_name status queueing_lock attempts",
    columns={
        "queue": "queue_name",
        "kind": "task_name",
        "run_at": "scheduled_at",
        "worker": "worker_id",
        "attempt": "attempts",
    },
    states={
        "todo": "queued",
        "doing": "started",
        "aborting": "started",
        "succeeded": "succeeded",
        "failed": "dead",
        "cancelled": "cancelled",
        "aborted": "cancelled",
    },
    uncounted=("started",),
    side_tables=(
        SideTable(
            "procrastinate_events",
            "job_id type at",
            {"queued_at": "at", "started_at": "at", "finished_at": "at"},
            types={
                "queued_at": ("deferred",),
                "started_at": ("started",),
                "finished_at": (
                    "succeeded",
                    "failed",
                    "deferred_for_retry",
                    "cancelled",
                    "aborted",
                ),
            },
        ),
    ),
    sql={
        "lost": """j.status = 'doing' AND NOT EXISTS (
            SELECT 1 FROM {schema}procrastinate_workers w
            WHERE w.id = j.worker_id AND w.last_heartbeat >= {stale}
        )"""
    },
    stale_after=60,  # six heartbeats, and twice its own `stalled_worker_timeout`
)

DELAYED_JOB = Library(
    "Delayed Job",
    table="delayed_jobs",
    signature="attempts last_error run_at locked_at failed_at",
    columns={
        "started_at": "locked_at",
        "worker": "locked_by",
        "attempt": "attempts",
        "error": "last_error",
    },
    uncounted=("started", "succeeded", "queued"),
)

LIBRARIES = (
    PG_BOSS,
    GRAPHILE_WORKER,
    GRAPHILE_WORKER_PRIVATE,
    GOOD_JOB,
    RIVER,
    OBAN,
    SOLID_QUEUE,
    QUE,
    PROCRASTINATE,
    DELAYED_JOB,
)
_SIDE_TABLES = [side for library in LIBRARIES for side in library.side_tables]
OWNERS = {side.name: library for library in LIBRARIES for side in library.side_tables}
_INCIDENTAL = {"", "id", "createdat", "queuename", "priority", "isavailable"}


def library_of(columns: Collection[str]) -> Library | None:
    return next((library for library in LIBRARIES if has_signature(library, columns)), None)


def side_table_of(columns: Collection[str]) -> SideTable | None:
    """Their signatures are too short to go by unless there is next to nothing else."""
    own = {plain(name) for name in columns if not name.startswith("__")} - _INCIDENTAL
    for side in _SIDE_TABLES:
        if has_signature(side, columns) and own <= set(map(plain, side.signature.split())):
            return side
    return None
