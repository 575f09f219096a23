"""What the readers of each job library have in common."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import count
from math import isfinite
from typing import Any, ClassVar, NamedTuple, TypeVar

import msgspec

from stallwatch.schemas.records import Form

Labels = tuple[tuple[str, str], ...]

SCAN_STEP = 2000  # keys; about a millisecond of the server's one thread
FIRST_SCAN_SECONDS, LATER_SCAN_STEPS = 5.0, 5
OUTAGES = ("MasterDownError", "ClusterDownError", "MovedError")

_T = TypeVar("_T")


class Reading(NamedTuple):
    name: str
    signal: str
    value: float | None  # None is unknown, and gives no sample
    form: Form = Form.LEVEL
    labels: Labels = ()
    system: str = ""  # where it is not about one of the library's queues


class Library(ABC):
    """One library's keys. Anyone can write anything to them, so an odd value is only unknown."""

    system: ClassVar[str]

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace

    @abstractmethod
    def read(self, client: Any, now: float) -> Iterator[Reading]:
        """Nothing, where the database holds nothing of this library's."""


class KeyScan:
    """The keys that match a pattern, searched for a little further at each poll."""

    def __init__(self, prefix: str, pattern: str) -> None:
        self._pattern = "".join(f"\\{character}" for character in prefix) + pattern
        self._cursor, self._seconds = 0, FIRST_SCAN_SECONDS

    def more(self, client: Any) -> set[str]:
        found: set[str] = set()
        deadline, self._seconds = time.monotonic() + self._seconds, 0
        for step in count(1):
            self._cursor, keys = client.scan(self._cursor, self._pattern, SCAN_STEP)
            found.update(map(text, keys))
            if not self._cursor or (step >= LATER_SCAN_STEPS and time.monotonic() > deadline):
                break
        return found


def answers(pipeline: Any) -> list[Any]:
    """None for each command that Redis refused, as for a key of another type."""
    results = pipeline.execute(raise_on_error=False)
    for result in results:
        if isinstance(result, Exception) and is_outage(result):
            raise ConnectionError(str(result))
    return [None if isinstance(result, Exception) else result for result in results]


def is_outage(refusal: Exception) -> bool:
    """Whether it is the server that cannot answer now, whatever the command."""
    return type(refusal).__name__ in OUTAGES or str(refusal).startswith("BUSY")


def ask(client: Any, *command: object) -> Any:
    """The answer to one command, or None."""
    return answers(client.pipeline(transaction=False).execute_command(*command))[0]


def members(client: Any, key: str) -> set[str]:
    return set(map(text, ask(client, "SMEMBERS", key) or ()))


def text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


def number(value: Any) -> float | None:
    try:
        parsed = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return parsed if isfinite(parsed) and parsed >= 0 else None


def parse(value: bytes | None, shape: type[_T]) -> _T | None:
    try:
        return msgspec.json.decode(value or b"", type=shape, strict=False)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def age(now: float, since: float | None, count: float | None) -> float | None:
    """Of the oldest of `count` jobs."""
    if count == 0:
        return 0
    return None if since is None else max(0, now - since)
