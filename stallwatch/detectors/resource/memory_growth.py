"""Memory is heading for its limit."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import duration, size
from stallwatch.schemas.policy import HOUR, MINUTE, Policy
from stallwatch.series.resource import ResourceHistory

NOTICE = ((0.8, HOUR), (0.6, 15 * MINUTE))
"""From this share of the limit, this much time left is too little. The lower it stands, the
likelier it is to level off."""
WARM_UP = 15 * MINUTE
"""A new process loads code and fills its caches, often at an even pace, and from its start."""
NO_EXCUSE = 0.9


def detect(history: ResourceHistory, policy: Policy) -> Finding | None:
    memory = history.memory
    if memory.used is None or memory.limit is None:
        return None
    share = memory.used / memory.limit
    notice = next((seconds for least, seconds in NOTICE if share >= least), None)
    if notice is None or (climb := memory.growth.climb()) is None:
        return None
    age = history.now - memory.started_at
    warming_up = climb.easing or age < min(WARM_UP, 2 * (history.now - climb.since))
    left = climb.seconds_to_fill(memory.limit - memory.used)
    if left is None or left > notice or (warming_up and share < NO_EXCUSE):
        return None
    text = (
        f"Memory stands at {size(memory.used)} of {size(memory.limit)}, and has grown by"
        f" {size(climb.pace * MINUTE)} a minute for {duration(history.now - climb.since)}."
    )
    details: Facts = {"full_in_seconds": round(left, 0)}
    return Finding("memory_growth", text, climb.since, memory.used, memory.limit, details)
