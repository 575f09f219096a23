"""How the report and the status page see each subject as it is judged."""

from typing import Protocol

from stallwatch.schemas.policy import Policy
from stallwatch.shards.subject_state import CalmFilter, SubjectState


class Observer(Protocol):
    kind: str
    """Tells the other processes which RemoteObserver to make."""

    @property
    def is_wanted(self) -> CalmFilter | None:
        """None if it must see every step."""

    def tap(self, state: SubjectState, policy: Policy, /) -> None: ...

    def merge(self, notes: bytes) -> None: ...


class RemoteObserver(Protocol):
    """Looks at the subjects of another process, for the observer in the first."""

    @property
    def is_wanted(self) -> CalmFilter | None:
        """None if it must see every step."""

    def tap(self, state: SubjectState, policy: Policy, /) -> None: ...

    def notes(self, clock: float) -> bytes:
        """What it has seen since it was last asked."""
