"""What the service needs from a live source."""

from typing import Any, Protocol

from stallwatch.schemas.records import Batch


class Feed(Protocol):
    name: str
    """Safe to publish: it holds no secret."""

    clock: float
    """No later batch arrives at or before this time. Infinite once the feed has ended."""

    gapless: bool
    """Whether a new feed at an old position gives all that this one has given since."""

    missed: bool
    """Set by the feed when it skips input that it can never get, and cleared by its reader."""

    @property
    def problem(self) -> str | None:
        """Why the source cannot be reached just now."""

    def read(self) -> list[Batch]:
        """What has come since the last call, each batch with its arrival time. Never blocks."""

    def position(self) -> Any:
        """Plain data from which a new feed carries on after the last batch that was read."""

    def close(self) -> None: ...
