"""Every broker is up, yet replicas are out of sync and not catching up: shrink without expand."""

from stallwatch.detectors.cluster import request_time
from stallwatch.detectors.cluster.suspects import suspects
from stallwatch.detectors.cluster.wording import blame, named, partitions_are, sentence
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    replication = history.replication
    since, behind = replication.behind.since, replication.under_replicated
    if since is None or not behind or history.disturbed_at == history.now:
        return None
    # A leader's shrink and the controller's view reach us up to an interval apart.
    earliest = max(since - history.interval, history.disturbed_at + history.interval)
    dropped = replication.shrank_at >= earliest
    returning = not dropped and history.disturbed_at >= since
    moving = replication.reassigning and not (dropped or returning)
    if dropped:
        patience = policy.pause
    elif returning:
        patience = 2 * policy.restart  # it has all that it missed to copy, as well as the new
    elif moving:
        patience = HOUR  # a new replica copies the whole partition, often throttled
    else:
        patience = policy.restart  # it may have restarted between two samples
    stalled = history.now - max(since, replication.progressed_at, history.disturbed_at)
    if stalled < max(patience, history.interval) and (
        returning or moving or not _writes_wait_for_followers(history, policy)
    ):
        return None

    text = f"{partitions_are(behind)} under-replicated after {duration(history.now - since)}"
    who, details = suspects(history, history.now)
    back = [name for name, node in history.roster.brokers().items() if node.returned_at >= since]
    if dropped:
        text += f", with {count(replication.shrinks, 'ISR shrink')}"
        text += f" and {count(replication.expands, 'expand')} counted"
    elif moving:
        who, details = " Replicas were added, as in a reassignment.", {"role": "new"}
    elif returning and len(back) == 1:
        who, details = " " + sentence(f"{named(back)} is back but not in sync"), blame(back)
    return Finding("under_replication", sentence(text) + who, since, behind, 0, details)


def _writes_wait_for_followers(history: ClusterHistory, policy: Policy) -> bool:
    """Then the follower was slow long before it was dropped, and there is no more to wait for."""
    slow = request_time.detect(history, policy)
    return slow is not None and slow.details.get("phase") == "remote"
