"""Which readings are drawn together, and which charts prove which cause."""
# ruff: noqa: C408  (a table reads better without a quote around each key)

from typing import Literal

from msgspec import Struct

from stallwatch.schemas.records import System

Unit = Literal["count", "seconds", "share", "bytes", "unknown"]


class Chart(Struct):
    title: str
    unit: Unit
    lines: dict[str, str]  # the label of each reading
    usual: dict[str, str] = {}  # learned norms
    limit: dict[str, str] = {}  # at most one, which the lines are held against
    proves: str = ""  # causes, with spaces between

    @property
    def guides(self) -> dict[str, str]:
        return self.usual | self.limit


STALLS = "consumers_stopped workers_stuck queue_starved poison_job unregistered_kind"
BACKLOGS = "under_capacity slow_jobs"
REPLICAS = "broker_down replica_lagging isr_flapping log_dir_offline partitions_offline"
CHARTS = {
    "flow": Chart(
        "Work in and out, a minute",
        "count",
        dict(arrived="Arrived", started="Started", succeeded="Succeeded", finished="Finished"),
        usual=dict(usual_throughput="Usual throughput"),
        proves=f"{STALLS} {BACKLOGS} processing_failures producers_stopped duplicate_runs",
    ),
    "backlog": Chart(
        "Backlog",
        "count",
        dict(waiting="Waiting", running="Running", retrying="Retrying"),
        proves=f"{STALLS} {BACKLOGS} partition_stuck",
    ),
    "wait": Chart(
        "Wait against its objective",
        "seconds",
        dict(age="Oldest work", wait="Expected wait"),
        limit=dict(objective="Objective"),
        proves=f"{STALLS} {BACKLOGS} partition_stuck",
    ),
    "workers": Chart(
        "Workers",
        "count",
        dict(workers="Workers", running="Running", all_running="Running, all queues"),
        usual=dict(usual_running="Usually running"),
        proves="consumers_stopped workers_stuck queue_starved under_capacity",
    ),
    "stall": Chart(
        "Time that work has waited with nothing finishing",
        "seconds",
        dict(stalled="Stalled for"),
        limit=dict(patience="Allowed"),
    ),
    "failing": Chart(
        "Share of attempts that fail",
        "share",
        dict(failing="Failing"),
        usual=dict(usual_failing="Usual"),
        limit=dict(too_many_failing="Too many"),
        proves="processing_failures poison_job dead_letters",
    ),
    "service": Chart(
        "Time that a job takes",
        "seconds",
        dict(service="Mean"),
        usual=dict(usual_service="Usual"),
        proves="slow_jobs",
    ),
    "commits": Chart(
        "Longest that a partition has waited for a commit",
        "seconds",
        dict(uncommitted="Without a commit"),
        proves="partition_stuck",
    ),
    "dead": Chart(
        "Dead letters", "count", dict(dead="In all", died="New, a minute"), proves="dead_letters"
    ),
    "replicas": Chart(
        "Partitions short of replicas",
        "count",
        dict(under_replicated="Under-replicated", under_min_isr="Under min ISR", offline="Offline"),
        proves=f"{REPLICAS} unclean_election",
    ),
    "isr": Chart(
        "ISR changes since replicas fell behind",
        "count",
        dict(shrinks="Shrinks", expands="Expands"),
        proves=REPLICAS,
    ),
    "behind": Chart(
        "Time under-replicated",
        "seconds",
        dict(behind="Under-replicated for"),
        limit=dict(restart="Allowed for a restart"),
    ),
    "brokers": Chart(
        "Brokers",
        "count",
        dict(brokers="Reporting", missing_brokers="Fenced", offline_log_dirs="Offline log dirs"),
        proves="broker_down replica_lagging log_dir_offline partitions_offline",
    ),
    "controllers": Chart(
        "Active controllers",
        "count",
        dict(controllers="Active"),
        proves="no_controller split_controller",
    ),
    "elections": Chart(
        "Leader elections",
        "count",
        dict(elections="A minute", unclean="Unclean", controller_queue="Controller's queue"),
        proves="election_storm unclean_election",
    ),
    "requests": Chart(
        "Time of the slowest kind of request",
        "seconds",
        dict(request_time="Slowest broker"),
        usual=dict(usual_request_time="Usual"),
        proves="slow_requests replica_lagging",
    ),
    "failed_share": Chart(
        "Share of requests that fail",
        "share",
        dict(failed_share="Worst broker"),
        proves="request_failures",
    ),
    "failed_requests": Chart(
        "Failed requests, a minute",
        "count",
        dict(failed_requests="Worst broker"),
        proves="request_failures",
    ),
    "disk": Chart("Fullest disk", "share", dict(disk_used="Used"), proves="disk_filling"),
    "room": Chart("Least free disk space", "bytes", dict(disk_free="Free"), proves="disk_filling"),
    "traffic": Chart(
        "Bytes in, a second",
        "bytes",
        dict(bytes_in="In"),
        usual=dict(usual_bytes_in="Usual"),
        proves="traffic_shift slow_requests",
    ),
    "memory": Chart(
        "Memory against its limit",
        "bytes",
        dict(memory="Memory"),
        limit=dict(memory_limit="Limit"),
        proves="memory_cliff",
    ),
    "connections": Chart(
        "Connections against their limit",
        "count",
        dict(connections="Connections"),
        limit=dict(max_connections="Limit"),
        proves="pool_exhausted",
    ),
    "pool": Chart(
        "Connection pools",
        "count",
        dict(pool_busy="In use", pool_waiting="Threads waiting", pool_size="Size"),
        proves="pool_exhausted",
    ),
    "cpu": Chart(
        "Redis's main thread",
        "share",
        dict(cpu="Busy"),
        limit=dict(cpu_limit="Saturated"),
        proves="redis_saturated",
    ),
    "value": Chart(
        "The series against its past",
        "unknown",
        dict(value="Value"),
        usual=dict(usual_value="Usual at this hour"),
        proves="unusual_metric",
    ),
    "novelty": Chart(
        "How unlike its past it is",
        "count",
        dict(novelty="Score"),
        limit=dict(unusual="Unusual"),
        proves="unusual_metric",
    ),
}
DIALECTS: dict[str, dict[str, str]] = {
    System.SQS: dict(
        arrived="Sent",
        started="Received",
        succeeded="Deleted",
        waiting="Visible",
        running="In flight",
        usual_running="Usually in flight",
    ),
    System.GROUP: dict(arrived="Produced", succeeded="Committed", waiting="Lag", workers="Members"),
}
"""A system's own words for some readings."""
