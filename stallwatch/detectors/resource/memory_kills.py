"""Memory rose to its limit and started again from far below, as after an out-of-memory kill."""

from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration, size
from stallwatch.schemas.policy import Policy
from stallwatch.series.resource import ResourceHistory


def detect(history: ResourceHistory, policy: Policy) -> Finding | None:
    kills, limit = history.memory.kills, history.memory.limit
    if not kills or limit is None or history.now - kills[-1] > 4 * policy.pause:
        return None
    text = f"Memory rose to its limit of {size(limit)} and started again from far below"
    if len(kills) > 1:
        text += f", {len(kills)} times in {duration(history.now - kills[0])}"
    return Finding("memory_kills", f"{text}.", kills[0], len(kills), 0)
