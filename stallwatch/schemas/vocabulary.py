"""The signals that detectors read. Every collector's spelling is mapped to one of these.

They are plain constants, since a member of an enum takes ten times as long to look up.
"""


def signals_of(group: type) -> list[str]:
    return [signal for name, signal in vars(group).items() if name.isupper()]


class Queue:
    """Shared by the queues of every system. The label `kind` splits one by job class."""

    # Events
    ARRIVED = "arrived"
    STARTED = "started"  # deliveries, so retries count again
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # attempts; the label `error` may give the class
    FINISHED = "finished"  # attempts, failed or not
    DIED = "died"  # jobs given up on
    WORK_SECONDS = "work_seconds"  # run time of the attempts that finished
    EMPTY_POLLS = "empty_polls"
    # Levels
    WAITING = "waiting"
    RUNNING = "running"
    OLDEST_AGE = "oldest_age"  # seconds
    LONGEST_RUN = "longest_run"  # seconds that the oldest running job has run
    SERVICE_TIME = "service_time"  # mean seconds an attempt
    DELAYED = "delayed"
    RETRYING = "retrying"
    DEAD = "dead"  # size of the dead set
    KEPT = "kept"  # finished jobs that are still stored. It is trimmed, so it counts nothing.
    WORKERS = "workers"  # threads or consumers that can take work, quiet ones left out
    PROCESSES = "processes"
    QUIET_PROCESSES = "quiet_processes"
    RETENTION = "retention"  # seconds until waiting work is dropped
    # Consumer groups, with the labels `topic` and `partition`; their lag is WAITING
    COMMITTED_OFFSET = "committed_offset"
    END_OFFSET = "end_offset"  # of ALL_QUEUES where the collector names no group
    OLDEST_OFFSET = "oldest_offset"  # likewise
    # Statements by a source, whose value is 1 unless it is a count
    HEARTBEAT = "heartbeat"  # every job event up to now has been sent
    SNAPSHOT = "snapshot"  # the same, and this is the end of a table that was read once
    UNFOLLOWED = "unfollowed"  # with a heartbeat: how many waiting jobs there are no events for
    INFO = "info"  # its labels are the subject's
    DEAD_LETTER_OF = "dead_letter_of"  # the subject takes the dead letters of the label `queue`


TABLE_READ = frozenset({Queue.HEARTBEAT, Queue.SNAPSHOT, Queue.UNFOLLOWED})
STATEMENTS = TABLE_READ | {Queue.INFO, Queue.DEAD_LETTER_OF}


class Broker:
    """Of a Kafka cluster. A series' instance is the broker or controller that reported it."""

    # Levels
    UNDER_REPLICATED = "under_replicated"  # by `topic` and `partition` from kafka_exporter
    UNDER_MIN_ISR = "under_min_isr"
    PARTITIONS = "partitions"
    LEADERS = "leaders"
    OFFLINE_LOG_DIRS = "offline_log_dirs"
    ACTIVE_CONTROLLERS = "active_controllers"
    OFFLINE_PARTITIONS = "offline_partitions"
    FENCED_BROKERS = "fenced_brokers"
    ACTIVE_BROKERS = "active_brokers"
    CONTROLLER_QUEUE = "controller_queue"
    ELECTION_MS = "election_ms"
    PURGATORY = "purgatory"  # label `request`: Produce or Fetch
    DISK_USED_SHARE = "disk_used_share"  # 0 to 1; these three may have the label `disk`
    DISK_FREE_BYTES = "disk_free_bytes"
    DISK_SIZE_BYTES = "disk_size_bytes"
    # Levels with the labels `request` and `quantile` ("0.5", "0.99", "mean", ...)
    TOTAL_MS = "total_ms"
    QUEUE_MS = "queue_ms"
    LOCAL_MS = "local_ms"
    REMOTE_MS = "remote_ms"
    RESPONSE_QUEUE_MS = "response_queue_ms"
    RESPONSE_SEND_MS = "response_send_ms"
    CONVERSION_MS = "conversion_ms"
    # Events
    ISR_SHRINKS = "isr_shrinks"
    ISR_EXPANDS = "isr_expands"
    FAILED_ISR_UPDATES = "failed_isr_updates"
    ELECTIONS = "elections"
    UNCLEAN_ELECTIONS = "unclean_elections"
    REQUESTS = "requests"  # label `request`
    TIMED_REQUESTS = "timed_requests"  # the count of TOTAL_MS; label `request`
    # Events, for one `topic` or, without that label, for the whole broker
    BYTES_IN = "bytes_in"
    BYTES_OUT = "bytes_out"
    BYTES_REJECTED = "bytes_rejected"
    PRODUCE_REQUESTS = "produce_requests"
    FETCH_REQUESTS = "fetch_requests"
    FAILED_PRODUCES = "failed_produces"
    FAILED_FETCHES = "failed_fetches"


class Resource:
    """Of what workers depend on: their memory, their database and their Redis."""

    MEMORY_BYTES = "memory_bytes"  # of a worker or of Redis
    MEMORY_LIMIT_BYTES = "memory_limit_bytes"  # 0 means no limit
    POOL_SIZE = "pool_size"  # of a database; the instance is the process that owns the pool
    POOL_BUSY = "pool_busy"
    POOL_WAITING = "pool_waiting"
    CONNECTIONS = "connections"
    MAX_CONNECTIONS = "max_connections"
    CPU_SECONDS = "cpu_seconds"  # events, of Redis; labels `mode` and `thread` ("main" or "all")
    COMMANDS = "commands"  # events, of Redis
    MEMORY_ALARM = "memory_alarm"  # 1 while a RabbitMQ node blocks publishers for it
    DISK_ALARM = "disk_alarm"  # likewise
    DISK_LIMIT_BYTES = "disk_limit_bytes"  # the `disk_free_bytes` below which it does


class Monitor:
    """Of one of our own inputs, which is the subject's name."""

    UNREACHABLE = "unreachable"  # seconds so far, or 0; the label `reason` says why
