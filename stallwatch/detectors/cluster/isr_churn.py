"""Replicas keep falling out of sync and coming back."""

from stallwatch.detectors.cluster.suspects import suspects
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory

LEAST_BOUTS = 3
"""One is a hiccup, and two may be chance."""


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    replication = history.replication
    window = max(8 * policy.pause, 8 * history.interval)
    # A broker's departure and return explain what happens around them.
    settled = history.roster.restarted_at + history.interval
    bouts = [at for at in replication.bouts if at > max(history.now - window, settled)]
    if len(bouts) < LEAST_BOUTS or bouts[-1] - bouts[0] < policy.pause:
        return None
    if history.now - bouts[-1] > window / 2:
        return None
    who, details = suspects(history, bouts[0])
    if replication.shrank_at < bouts[1] and "culprit" not in details:
        return None  # without shrinks, a rolling restart or a reassignment looks the same
    text = (
        f"Replicas have fallen out of sync {len(bouts)} times in"
        f" {duration(history.now - bouts[0])}, and caught up in between.{who}"
    )
    return Finding("isr_churn", text, bouts[0], len(bouts), 0, details)
