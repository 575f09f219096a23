"""There are too few connections, in a process's pool or in the database."""

from stallwatch.detectors.cause import Case, CauseSpec, Family, Need
from stallwatch.detectors.near_miss import NearMiss, longest, too_brief
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Resource
from stallwatch.series.resource import ResourceHistory

CONNECTION_BUDGET = "min(threads, pool) x processes x servers"


class ConnectionLimit(Symptom):
    """A database has nearly all the connections that it allows."""

    detector = "connection_limit"


def detect_connection_limit(
    history: ResourceHistory, policy: Policy
) -> ConnectionLimit | NearMiss | None:
    since = history.crowded.lasted(policy.pause)
    used, most = history.connections, history.max_connections
    if since is None or used is None or most is None:
        rule = "In a deploy, old and new processes hold their connections side by side for a while."
        return too_brief("Time near the most connections", history.crowded, policy.pause, rule)
    text = (
        f"Connections have been near the maximum for {duration(history.now - since)}:"
        f" {used:,.0f} of {most:,.0f} are in use."
    )
    return ConnectionLimit(text=text, since=since, value=used, expected=most)


class PoolWaiters(Symptom, kw_only=True):
    """Threads keep waiting for a connection from their process's pool."""

    detector = "pool_waiters"
    threads_waiting: float
    processes: float
    pool_size: float | None = None
    threads: float | None = None  # in each process


def detect_pool_waiters(history: ResourceHistory, policy: Policy) -> PoolWaiters | NearMiss | None:
    # Process by process, since in a large fleet some thread or other is always waiting.
    onsets = [pool.starved.lasted(policy.pause) for pool in history.pools.values()]
    since = min((onset for onset in onsets if onset is not None), default=None)
    if since is None:
        waits = (pool.starved for pool in history.pools.values())
        return too_brief(
            "Time that threads have waited", longest(waits), policy.pause, "A burst may pass."
        )
    starved = {name: pool for name, pool in history.pools.items() if pool.waiting}
    waiting = sum(pool.waiting for pool in starved.values())
    worst = max(starved.values(), key=lambda pool: pool.waiting)

    culprit = threads = None
    text = f"Threads have waited for a connection for {duration(history.now - since)}"
    text += f": now {count(waiting, 'thread')}"
    if len(history.pools) > 1:
        text += f", in {len(starved):,} of {len(history.pools):,} processes"
        if len(starved) == 1:
            culprit = next(iter(starved))
    pool_size = worst.size or worst.busy or None  # nobody waits until all are taken
    if pool_size:
        text += f", behind a pool of {pool_size:,.0f}"
        threads = policy.threads or pool_size + worst.waiting
    return PoolWaiters(
        text=f"{text}.",
        since=since,
        value=waiting,
        expected=0,
        culprit=culprit,
        threads_waiting=waiting,
        processes=len(history.pools),
        pool_size=pool_size,
        threads=threads,
    )


def diagnose(case: Case) -> Verdict | None:
    if case.system != System.DATABASE:
        return None
    if full := case.symptom(ConnectionLimit):
        return _database_full(case, full)
    found = case.symptom(PoolWaiters)
    return _pool_too_small(case, found) if found else None


def _database_full(case: Case, found: ConnectionLimit) -> Verdict:
    # PostgreSQL keeps its last three connections for superusers.
    refusing = (found.value or 0) >= (found.expected or 0) - 3
    state = "has run" if refusing else "is running"
    return Verdict(
        severity="critical" if refusing else "warning",
        since=found.since,
        summary=f"Database {case.name} {state} out of connections. {found.text}",
        do=[
            "Count the connections by application and state, and end those idle in a transaction.",
            f"Bring {CONNECTION_BUDGET}, over all applications, well under"
            f" {found.expected:,.0f}, or put a pooler such as PgBouncer in front.",
        ],
        avoid=["Adding workers or deploying: new processes need connections of their own."],
        facts=case.report.vitals | found.finding().details,
    )


def _pool_too_small(case: Case, found: PoolWaiters) -> Verdict:
    threads, pool, processes = found.threads, found.pool_size, found.processes
    do = ["Look for slow queries and long transactions, which keep connections from the rest."]
    if threads is None or pool is None:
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
        severity="warning",
        since=found.since,
        summary=f"Connection pool {case.name} is exhausted. {found.text}",
        do=do,
        avoid=["Adding threads: they join the wait for the same connections."],
        facts=case.report.vitals | found.finding().details,
        size=found.value or 0,
    )


CAUSE = CauseSpec(
    name="pool_exhausted",
    family=Family.RESOURCE,
    detectors=(detect_connection_limit, detect_pool_waiters),
    diagnose=diagnose,
    needs=(
        Need(
            (Resource.POOL_WAITING, Resource.MAX_CONNECTIONS),
            "a pool's waiting threads, or the server's maximum of connections",
            only=(System.DATABASE,),
        ),
    ),
    charts=("connections", "pool"),
    runbook="""
Severity: warning. Pages when: one process has threads waiting for 150 s. Needs: the pool's waiting
threads; its size, for the advice.

Severity: warning; critical within 3 of the maximum. Pages when: 90% of a database's connections are
in use for 150 s. Needs: connections and their maximum.

Either a process has more threads than its pool has connections, or all processes together want more
than the database allows. They can hold

    min(threads, pool) x processes x servers

connections. The advice works this out for the processes that report. Threads are taken from the
setting `threads`, or else are the pool's size plus those that wait, which is a lower bound.

1. If threads wait, raise the pool to the number of threads, after checking that the database has
   room. Otherwise run fewer threads.
2. If the database is full, count its connections by application and state, and end those that are
   idle in a transaction. Then lower the product above, or put a pooler in front.
3. Look for slow queries and long transactions.

Do not add threads or workers, or deploy while the database is full.

A pool that is fully busy with nobody waiting is the right size. Each process is judged apart, since
in a large fleet some thread is always waiting for a moment.
""",
)
