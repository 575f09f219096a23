"""From a worker's, a database's or Redis's findings to one cause."""

from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.findings import Facts, Finding, Report
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import MINUTE, Policy
from stallwatch.schemas.records import System

CONNECTION_BUDGET = "min(threads, pool) x processes x servers"
SLOW_COMMAND = 1e-4
"""Seconds of CPU. Pushing or popping a small job takes a tenth of this or less."""


def diagnose(report: Report, policy: Policy) -> Verdict | None:
    for system, detector, rule in RULES:
        if system == report.subject.system and (found := report.finding(detector)):
            return rule(report, found)
    return None


def _memory_cliff(report: Report, found: Finding) -> Verdict:
    left = found.details.get("full_in_seconds")
    if isinstance(left, int | float):
        headline, urgent = f"will run out of memory in about {duration(left)}", left < 10 * MINUTE
    else:
        headline, urgent = "has probably been killed for lack of memory", (found.value or 0) > 1
    first = (
        "Confirm the kill (OOMKilled, exit code 137), and check that the jobs it held ran again."
        if left is None
        else "Restart it gracefully before then, so that no job is cut off."
    )
    return Verdict(
        cause=Cause.MEMORY_CLIFF,
        severity="critical" if urgent else "warning",
        since=found.since,
        summary=f"Worker {report.subject.name} {headline}. {found.text}",
        do=[
            first,
            "Find the jobs that ran while it grew, and make them load their rows in batches.",
            "If no job stands out, compare two heap dumps to find the leak.",
        ],
        avoid=["Only raising the limit: steady growth reaches any limit, just later."],
        facts=_facts(report, found),
    )


def _pool_too_small(report: Report, found: Finding) -> Verdict:
    threads, pool, processes = (found.details.get(n) for n in ("threads", "pool_size", "processes"))
    do = ["Look for slow queries and long transactions, which keep connections from the rest."]
    if not (
        isinstance(threads, int | float)
        and isinstance(pool, int | float)
        and isinstance(processes, int | float)
    ):
        do.insert(0, f"Give each thread a connection, if the database allows {CONNECTION_BUDGET}.")
    elif threads > pool:
        do[:0] = [
            f"Raise the pool from {pool:.0f} to at least {threads:.0f}, one for each thread, or"
            f" run only {count(pool, 'thread')} in each process.",
            f"First check that the database has room: {CONNECTION_BUDGET} goes from"
            f" {pool * processes:,.0f} to {threads * processes:,.0f} connections.",
        ]
    else:
        do.insert(0, "The pool covers the threads, so find what leaks connections or adds threads.")
    return Verdict(
        cause=Cause.POOL_EXHAUSTED,
        severity="warning",
        since=found.since,
        summary=f"Connection pool {report.subject.name} is exhausted. {found.text}",
        do=do,
        avoid=["Adding threads: they join the wait for the same connections."],
        facts=_facts(report, found),
        size=found.value or 0,
    )


def _database_full(report: Report, found: Finding) -> Verdict:
    # PostgreSQL keeps its last three connections for superusers.
    refusing = (found.value or 0) >= (found.expected or 0) - 3
    state = "has run" if refusing else "is running"
    return Verdict(
        cause=Cause.POOL_EXHAUSTED,
        severity="critical" if refusing else "warning",
        since=found.since,
        summary=f"Database {report.subject.name} {state} out of connections. {found.text}",
        do=[
            "Count the connections by application and state, and end those idle in a transaction.",
            f"Bring {CONNECTION_BUDGET}, over all applications, well under"
            f" {found.expected:,.0f}, or put a pooler such as PgBouncer in front.",
        ],
        avoid=["Adding workers or deploying: new processes need connections of their own."],
        facts=_facts(report, found),
    )


def _redis_busy(report: Report, found: Finding) -> Verdict:
    do = [
        "Push jobs in bulk, and pass ids in place of large arguments.",
        "Read SLOWLOG GET and INFO commandstats for costly commands, such as KEYS or a long scan.",
    ]
    commands = found.details.get("commands_per_second")
    if isinstance(commands, int | float) and commands * SLOW_COMMAND < 1:
        do.reverse()
    return Verdict(
        cause=Cause.REDIS_SATURATED,
        severity="warning",
        since=found.since,
        summary=f"Redis {report.subject.name} has filled its one main thread. {found.text}",
        do=[*do, "Move caches, or some of the queues, to a Redis of their own."],
        avoid=[
            "Adding workers: they only send more commands.",
            "Adding cores: commands run on one.",
        ],
        facts=_facts(report, found),
    )


def _redis_full(report: Report, found: Finding) -> Verdict:
    return Verdict(
        cause=Cause.REDIS_SATURATED,
        severity="warning",
        since=found.since,
        summary=(
            f"Redis {report.subject.name} has reached maxmemory, so it refuses writes or evicts"
            f" keys. {found.text}"
        ),
        do=[
            "Raise maxmemory if the host has room.",
            "Find what grew with redis-cli --bigkeys: a backlog, the retry or dead set, a cache.",
        ],
        avoid=["Turning eviction on where jobs are kept: it drops them without a trace."],
        facts=_facts(report, found),
    )


def _facts(report: Report, found: Finding) -> Facts:
    return report.vitals | found.details


RULES = (
    (System.WORKER, "memory_kills", _memory_cliff),
    (System.WORKER, "memory_growth", _memory_cliff),
    (System.DATABASE, "connection_limit", _database_full),
    (System.DATABASE, "pool_waiters", _pool_too_small),
    (System.REDIS, "memory_full", _redis_full),
    (System.REDIS, "main_thread", _redis_busy),
)
