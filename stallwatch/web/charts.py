"""Which readings are drawn together."""
# ruff: noqa: C408  (a table reads better without a quote around each key)

from stallwatch.detectors.cause import Drawing
from stallwatch.schemas.records import System

CHARTS = {
    "flow": Drawing(
        "Work in and out, a minute",
        "count",
        dict(arrived="Arrived", started="Started", succeeded="Succeeded", finished="Finished"),
        usual=dict(usual_throughput="Usual throughput"),
    ),
    "backlog": Drawing(
        "Backlog", "count", dict(waiting="Waiting", running="Running", retrying="Retrying")
    ),
    "wait": Drawing(
        "Wait against its objective",
        "seconds",
        dict(age="Oldest work", wait="Expected wait"),
        limit=dict(objective="Objective"),
    ),
    "workers": Drawing(
        "Workers",
        "count",
        dict(workers="Workers", running="Running", all_running="Running, all queues"),
        usual=dict(usual_running="Usually running"),
    ),
    "stall": Drawing(
        "Time that work has waited with nothing finishing",
        "seconds",
        dict(stalled="Stalled for"),
        limit=dict(patience="Allowed"),
    ),
    "failing": Drawing(
        "Share of attempts that fail",
        "share",
        dict(failing="Failing"),
        usual=dict(usual_failing="Usual"),
        limit=dict(too_many_failing="Too many"),
    ),
    "job": Drawing(
        "Failures in a row of the job that failed last", "count", dict(job_failures="Failures")
    ),
    "repeats": Drawing(
        "Jobs that succeed a second time, a minute", "count", dict(repeated="Run again")
    ),
    "service": Drawing(
        "Time that a job takes", "seconds", dict(service="Mean"), usual=dict(usual_service="Usual")
    ),
    "commits": Drawing(
        "Longest that a partition has waited for a commit",
        "seconds",
        dict(uncommitted="Without a commit"),
    ),
    "dead": Drawing("Dead letters", "count", dict(dead="In all", died="New, a minute")),
    "replicas": Drawing(
        "Partitions short of replicas",
        "count",
        dict(under_replicated="Under-replicated", under_min_isr="Under min ISR", offline="Offline"),
    ),
    "isr": Drawing(
        "ISR changes since replicas fell behind",
        "count",
        dict(shrinks="Shrinks", expands="Expands"),
    ),
    "behind": Drawing(
        "Time under-replicated",
        "seconds",
        dict(behind="Under-replicated for"),
        limit=dict(restart="Allowed for a restart"),
    ),
    "brokers": Drawing(
        "Brokers",
        "count",
        dict(brokers="Reporting", missing_brokers="Fenced", offline_log_dirs="Offline log dirs"),
    ),
    "controllers": Drawing("Active controllers", "count", dict(controllers="Active")),
    "elections": Drawing(
        "Leader elections",
        "count",
        dict(elections="A minute", unclean="Unclean", controller_queue="Controller's queue"),
    ),
    "requests": Drawing(
        "Time of the slowest kind of request",
        "seconds",
        dict(request_time="Slowest broker"),
        usual=dict(usual_request_time="Usual"),
    ),
    "failed_share": Drawing(
        "Share of requests that fail", "share", dict(failed_share="Worst broker")
    ),
    "failed_requests": Drawing(
        "Failed requests, a minute", "count", dict(failed_requests="Worst broker")
    ),
    "disk": Drawing("Fullest disk", "share", dict(disk_used="Used")),
    "room": Drawing("Least free disk space", "bytes", dict(disk_free="Free")),
    "traffic": Drawing(
        "Bytes in, a second", "bytes", dict(bytes_in="In"), usual=dict(usual_bytes_in="Usual")
    ),
    "memory": Drawing(
        "Memory against its limit", "bytes", dict(memory="Memory"), limit=dict(memory_limit="Limit")
    ),
    "connections": Drawing(
        "Connections against their limit",
        "count",
        dict(connections="Connections"),
        limit=dict(max_connections="Limit"),
    ),
    "pool": Drawing(
        "Connection pools",
        "count",
        dict(pool_busy="In use", pool_waiting="Threads waiting", pool_size="Size"),
    ),
    "cpu": Drawing(
        "Redis's main thread", "share", dict(cpu="Busy"), limit=dict(cpu_limit="Saturated")
    ),
    "value": Drawing(
        "The series against its past",
        "unknown",
        dict(value="Value"),
        usual=dict(usual_value="Usual at this hour"),
    ),
    "rule": Drawing(
        "Your rule", "unknown", dict(ruled="Value"), limit=dict(above="Most", below="Least")
    ),
    "novelty": Drawing(
        "How unlike its past it is", "count", dict(novelty="Score"), limit=dict(unusual="Unusual")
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
