"""What a kind of receiver is made of."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from stallwatch.schemas.incident import Incident, Severity

THREAD = "thread"
"""A fact that is added to what a receiver has taken, and so outlasts restarts with it."""


class Notice(NamedTuple):
    message: Incident
    earlier: Sequence[Incident]
    """This incident's other messages that the receiver may be showing, the surest first."""
    now: datetime
    secret: str = ""
    sources: str = ""
    channel: str = ""


class Request(NamedTuple):
    body: bytes
    headers: tuple[tuple[str, str], ...] = ()


class Kind(NamedTuple):
    request: Callable[[Notice], Request]
    least: Severity = "warning"
    per_minute: float | None = None
    url: str | None = None
    path: str = ""
    """Added to a URL that does not end with it."""
    check_secret: Callable[[str], None] | None = None
    """Raises ValueError. A kind without it takes no secret."""
    keeps_history: bool = False
    """After an outage it gets every message, and not only each incident's latest."""
    shows_state: bool = False
    """It shows an incident until told that it is over, and is no mere stream of messages."""
    repeat_every: float | None = None
    """Seconds, for one that forgets what is not repeated."""
    wants: Callable[[Incident, Incident], bool] = lambda update, shown: True
    """Whether an update is sent to a receiver that has taken an earlier message."""
    read_back: Callable[[bytes, str], list[Incident]] | None = None
    """From its answer to a GET, what is open there of a service with any of these sources."""
    thread_of: Callable[[Notice, bytes], str] | None = None
    """From its answer, where the incident's later messages go. Raises as `Sender.send` does."""


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
