"""Memory that used to have room now stays at its limit."""

from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration, size
from stallwatch.schemas.policy import Policy
from stallwatch.series.resource import ResourceHistory


def detect(history: ResourceHistory, policy: Policy) -> Finding | None:
    memory = history.memory
    since = memory.full.lasted(policy.pause / 2)
    if since is None or memory.lives_full or memory.used is None or memory.limit is None:
        return None
    text = (
        f"Memory has been at its limit for {duration(history.now - since)}:"
        f" {size(memory.used)} of {size(memory.limit)}."
    )
    return Finding("memory_full", text, since, memory.used, memory.limit)
