"""Which causes cannot be found for a subject, and what data would change that."""

from stallwatch.schemas.incident import Cause
from stallwatch.schemas.records import ALL_QUEUES, Subject, System
from stallwatch.schemas.vocabulary import Broker, Queue, Resource
from stallwatch.series.queue.names import dead_letter_source

Need = tuple[Cause, tuple[str, ...], str]  # a cause, signals of which one will do, and the remedy

OUTFLOW = (Queue.SUCCEEDED, Queue.FINISHED, Queue.STARTED, Queue.COMMITTED_OFFSET)
BACKLOG = (Queue.WAITING, Queue.OLDEST_AGE, Queue.ARRIVED, Queue.COMMITTED_OFFSET)
JOB_EVENTS = "job_events"
QUEUE: list[Need] = [
    (Cause.CONSUMERS_STOPPED, (*OUTFLOW, Queue.OLDEST_AGE), "a count of finished work, or its age"),
    (Cause.UNDER_CAPACITY, BACKLOG, "the queue's depth, or the age of its oldest work"),
    (Cause.SLOW_JOBS, OUTFLOW, "a count of finished work"),
    (Cause.PRODUCERS_STOPPED, (Queue.ARRIVED, *OUTFLOW), "a count of arrivals"),
]
HELD: Need = (Cause.WORKERS_STUCK, (Queue.RUNNING,), "a gauge of work in flight, or busy threads")
FAILURES: Need = (
    Cause.PROCESSING_FAILURES,
    (Queue.FAILED, Queue.FINISHED, Queue.STARTED),
    "a count of failures, or of receives beside deletes",
)
BY_JOB: list[Need] = [
    (cause, (JOB_EVENTS,), "job events")
    for cause in (Cause.POISON_JOB, Cause.UNREGISTERED_KIND, Cause.DUPLICATE_RUNS)
]
DEAD: Need = (Cause.DEAD_LETTERS, (Queue.DEAD, Queue.DIED), "the size of the dead set")
BEHIND = (Broker.UNDER_REPLICATED,)
KAFKA: list[Need] = [
    (
        Cause.BROKER_DOWN,
        (*BEHIND, Broker.FENCED_BROKERS, Broker.ACTIVE_BROKERS),
        "FencedBrokerCount",
    ),
    (Cause.REPLICA_LAGGING, BEHIND, "UnderReplicatedPartitions"),
    (Cause.ISR_FLAPPING, (*BEHIND, Broker.ISR_SHRINKS), "IsrShrinksPerSec and IsrExpandsPerSec"),
    (Cause.LOG_DIR_OFFLINE, (Broker.OFFLINE_LOG_DIRS,), "OfflineLogDirectoryCount"),
    (Cause.DISK_FILLING, (Broker.DISK_USED_SHARE, Broker.DISK_FREE_BYTES), "the disks' free bytes"),
    (Cause.NO_CONTROLLER, (Broker.ACTIVE_CONTROLLERS,), "ActiveControllerCount"),
    (Cause.SPLIT_CONTROLLER, (Broker.ACTIVE_CONTROLLERS,), "ActiveControllerCount"),
    (Cause.PARTITIONS_OFFLINE, (Broker.OFFLINE_PARTITIONS,), "OfflinePartitionsCount"),
    (Cause.UNCLEAN_ELECTION, (Broker.UNCLEAN_ELECTIONS,), "UncleanLeaderElectionsPerSec"),
    (
        Cause.ELECTION_STORM,
        (Broker.ELECTIONS, Broker.CONTROLLER_QUEUE),
        "LeaderElectionRateAndTimeMs, which exists only with ZooKeeper",
    ),
    (Cause.SLOW_REQUESTS, (Broker.TOTAL_MS, Broker.LOCAL_MS, Broker.QUEUE_MS), "TotalTimeMs"),
    (
        Cause.REQUEST_FAILURES,
        (Broker.FAILED_PRODUCES, Broker.FAILED_FETCHES, Broker.BYTES_REJECTED),
        "FailedProduceRequestsPerSec",
    ),
    (
        Cause.TRAFFIC_SHIFT,
        (Broker.BYTES_IN, Broker.BYTES_OUT, Broker.REQUESTS, Broker.LEADERS),
        "BytesInPerSec",
    ),
]
NEEDS: dict[str, list[Need]] = {
    System.SQS: [
        *QUEUE,
        (Cause.WORKERS_STUCK, (Queue.RUNNING,), "ApproximateNumberOfMessagesNotVisible"),
        (Cause.PROCESSING_FAILURES, (Queue.STARTED,), "NumberOfMessagesReceived"),
        (Cause.PROCESSING_FAILURES, (Queue.SUCCEEDED,), "NumberOfMessagesDeleted"),
    ],
    System.GROUP: [
        *QUEUE,
        (Cause.WORKERS_STUCK, (Queue.WORKERS,), "kafka_consumergroup_members"),
        (
            Cause.PARTITION_STUCK,
            (Queue.COMMITTED_OFFSET, Queue.END_OFFSET),
            "kafka_consumergroup_current_offset",
        ),
    ],
    System.KAFKA: KAFKA,
    System.WORKER: [
        (Cause.MEMORY_CLIFF, (Resource.MEMORY_BYTES,), "container_memory_working_set_bytes"),
        (Cause.MEMORY_CLIFF, (Resource.MEMORY_LIMIT_BYTES,), "its limit, or set memory_limit"),
    ],
    System.DATABASE: [
        (
            Cause.POOL_EXHAUSTED,
            (Resource.POOL_WAITING, Resource.MAX_CONNECTIONS),
            "a pool's waiting threads, or the server's maximum of connections",
        )
    ],
    System.REDIS: [(Cause.REDIS_SATURATED, (Resource.CPU_SECONDS,), "Redis's CPU seconds")],
    System.METRIC: [],
    System.OTHER: [],
    System.MONITOR: [],
}
ANY_QUEUE = [*QUEUE, HELD, FAILURES, DEAD, *BY_JOB]


def blind_spots(
    subject: Subject, signals: set[str], job_events: bool, shared: set[str]
) -> dict[Cause, str]:
    """`shared` holds the signals that the system reports for all its queues together."""
    if job_events or subject.name == ALL_QUEUES or dead_letter_source(subject.name) is not None:
        return {}
    missing: dict[Cause, str] = {}
    for cause, any_of, remedy in NEEDS.get(subject.system, ANY_QUEUE):
        if (signals | shared).isdisjoint(any_of):
            missing[cause] = f"{missing[cause]} and {remedy}" if cause in missing else remedy
    return missing
