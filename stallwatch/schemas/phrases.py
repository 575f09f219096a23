"""Numbers as a tired person reads them."""

from stallwatch.schemas.policy import DAY, HOUR, MINUTE


def number(value: float) -> str:
    """Whole from ten upward, and two significant digits below that."""
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 4):.2g}"


def figure(value: float) -> str:
    """The unit is unknown, and 99.2 may be far from 99.9, so more digits than elsewhere."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def count(value: float, noun: str) -> str:
    whole = round(value)
    return f"{whole:,} {noun}{'' if whole == 1 else 's'}"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.01 else f"{share:.0%}"


def duration(seconds: float) -> str:
    if seconds < 2 * MINUTE:
        return f"{number(seconds)} s"
    if seconds < 2 * HOUR:
        return f"{number(round(seconds / 30) / 2)} min"
    return f"{number(seconds / HOUR)} h" if seconds < 2 * DAY else f"{number(seconds / DAY)} days"


def rate(per_second: float, beside: float | None = None) -> str:
    """Rates that stand in one sentence take their unit from the same `beside`."""
    scale = beside or per_second
    if scale >= 10:
        return f"{number(per_second)} a second"
    if scale * MINUTE >= 1 or scale == 0:
        return f"{number(per_second * MINUTE)} a minute"
    return f"{number(per_second * HOUR)} an hour"


def size(byte_count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(byte_count) < 1024:
            return f"{number(byte_count)} {unit}"
        byte_count /= 1024
    return f"{number(byte_count)} TiB"


def listing(names: list[str], most: int = 3) -> str:
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def printable(text: str) -> str:
    """With control characters spelled out, so that users' text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def system_name(system: str) -> str:
    return {"rabbitmq": "RabbitMQ", "rq": "RQ", "bullmq": "BullMQ"}.get(system, system.capitalize())
