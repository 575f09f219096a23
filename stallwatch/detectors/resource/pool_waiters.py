"""Threads keep waiting for a connection from their process's pool."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.resource import ResourceHistory


def detect(history: ResourceHistory, policy: Policy) -> Finding | None:
    # Process by process, since in a large fleet some thread or other is always waiting.
    onsets = [pool.starved.lasted(policy.pause) for pool in history.pools.values()]
    since = min((onset for onset in onsets if onset is not None), default=None)
    if since is None:
        return None
    starved = {name: pool for name, pool in history.pools.items() if pool.waiting}
    waiting = sum(pool.waiting for pool in starved.values())
    worst = max(starved.values(), key=lambda pool: pool.waiting)

    details: Facts = {"threads_waiting": waiting, "processes": len(history.pools)}
    text = f"Threads have waited for a connection for {duration(history.now - since)}"
    text += f": now {count(waiting, 'thread')}"
    if len(history.pools) > 1:
        text += f", in {len(starved):,} of {len(history.pools):,} processes"
        if len(starved) == 1:
            details["culprit"] = next(iter(starved))
    if size := worst.size or worst.busy:  # nobody waits until all are taken
        text += f", behind a pool of {size:,.0f}"
        details |= {"pool_size": size, "threads": policy.threads or size + worst.waiting}
    return Finding("pool_waiters", f"{text}.", since, waiting, 0, details)
