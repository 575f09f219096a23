"""What a queue's name says about it."""

import re

from stallwatch.schemas.policy import DAY, HOUR, MINUTE

UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
PROMISE = re.compile(
    r"(?:^|[\W_])(?:within|in|under|latency|sla)[\W_]?(\d{1,5})[\W_]?"
    r"(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)(?:$|[\W_])",
    re.IGNORECASE,
)
DEAD_LETTER = re.compile(
    r"(?:^|[\W_]|(?-i:(?<=[a-z0-9])(?=D)))(?:dlq|dlt|dead[\W_]?letters?(?:[\W_]?queue)?)"
    r"(?=$|[\W_]|(?-i:[A-Z0-9]))",
    re.IGNORECASE,
)


def promised_wait(name: str) -> float | None:
    """The seconds in a name such as `within_30_seconds`."""
    match = PROMISE.search(name)
    return (int(match[1]) * UNITS[match[2][0].lower()] or None) if match else None


def source_names(stem: str) -> tuple[str, ...]:
    """What the queue may be called whose dead-letter queue's name has this stem."""
    return stem, f"{stem}-queue", f"{stem}_queue", f"{stem}Queue"


def dead_letter_source(name: str) -> str | None:
    """`orders.fifo` for `orders-dlq.fifo`; None if the name is no dead-letter queue's."""
    source, marks = DEAD_LETTER.subn("", name, count=1)
    return source.strip("-_.") if marks else None
