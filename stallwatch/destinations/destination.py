"""What the service needs from a place that incidents go to."""

from typing import Protocol, runtime_checkable

from stallwatch.schemas.incident import Incident


class Clock(Protocol):
    """The `time` module, or a test's stand-in for it."""

    def time(self) -> float: ...

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


class NotNowError(ConnectionError):
    def __init__(self, reason: str, wait: float) -> None:
        super().__init__(reason)
        self.wait = wait


class RefusedError(Exception):
    """The receiver will never take this message, though it may take the next."""


class MisdirectedError(NotNowError):
    """The address or the login is wrong, and someone must mend it."""


class Destination(Protocol):
    name: str
    """Safe to publish: it holds no secret."""

    def send(self, messages: list[Incident]) -> None:
        """Returns once all are delivered. After an OSError, they may all be sent again.

        Sending none checks that the destination can be reached.
        """

    def close(self) -> None: ...


@runtime_checkable
class Archive(Protocol):
    """A destination that can be read back."""

    def published(self) -> list[Incident]: ...
