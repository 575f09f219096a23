"""What one copy knows of the other, and the roles that follow. Nothing is voted on."""

import math
import secrets
import socket
import time
from collections.abc import Callable, Sequence
from enum import Enum, auto

from stallwatch.destinations.destination import Destination
from stallwatch.destinations.lines import Lines
from stallwatch.destinations.notifier import Route
from stallwatch.destinations.outbox import Turns
from stallwatch.destinations.terminal import Terminal
from stallwatch.folders import digest
from stallwatch.service.pair.gossip import Gossip, Position

FRESH = 3.0  # seconds: gossip goes each second in both directions
LOST_AFTER = 10.0
# So that a process that was itself suspended asks again before it concludes anything.
FAILURES_TO_LOSE = 2


class Role(Enum):
    UNSURE = auto()  # the partner has not answered lately: publish and deliver nothing yet
    PRIMARY = auto()
    STANDBY = auto()
    ALONE = auto()


class Partner(Turns):
    def __init__(
        self, destinations: Sequence[Destination | Route], now: Callable[[], float] = time.monotonic
    ) -> None:
        self.keys = {each.name: _key(each) for each in destinations}
        self.session, self.started = secrets.token_hex(8), time.time()
        self.failures = dict.fromkeys(self.keys.values(), 0)
        self.problem = "no answer yet"
        self.last: Gossip | None = None
        self.heard = Position()  # the last of its gossip that we took
        self.acknowledged = Position()  # and the last of ours that it took
        self.now = now
        self._contact, self._is_confirmed, self._misses = now(), False, 0
        self._heard_at = -math.inf

    def meet(self, gossip: Gossip) -> bool:
        """True if the partner has started since we last heard of it."""
        if self.last and self.last.session == gossip.session:
            return False
        self.last, self._is_confirmed = gossip, False
        self.heard = self.acknowledged = Position()
        self.failures = dict.fromkeys(self.failures, 0)
        return True

    def take(self, gossip: Gossip) -> None:
        self.last, self.heard = gossip, gossip.position
        if (
            self.now() - self._heard_at > LOST_AFTER
        ):  # it is back, and the two must not both tidy up
            self._misses = 0
        self._heard_at = self.now()
        # Only a round trip counts, and from its start: a partner that does not hear us must not
        # be waited for, and gossip that lay in a buffer says nothing of the present.
        if gossip.acknowledged > self.acknowledged:
            self.acknowledged, self._contact = gossip.acknowledged, gossip.acknowledged.sent
            self._is_confirmed = True
        if self.is_linked:
            self._misses = 0

    def miss(self, problem: str) -> None:
        self.problem = problem
        self._misses += 1

    @property
    def silence(self) -> float:
        return self.now() - self._contact

    @property
    def is_linked(self) -> bool:
        return self._is_confirmed and self.silence < FRESH

    @property
    def role(self) -> Role:
        """The copy that has run for longer has seen more without a gap, and is the primary."""
        if self.last and self.is_linked:
            is_older = (self.started, self.session) < (self.last.started, self.last.session)
            return Role.PRIMARY if is_older else Role.STANDBY
        is_lost = self.silence >= LOST_AFTER and self._misses >= FAILURES_TO_LOSE
        return Role.ALONE if is_lost else Role.UNSURE

    def deliverable(self, destination: str) -> float | None:
        """Only what the partner has too, or a kill could make it page again under another id.

        A destination that both have is the primary's, and changes hands with each failure.
        """
        role, key = self.role, self.keys[destination]
        if role is Role.ALONE:
            return math.inf
        if role is Role.UNSURE or not self.last:
            return None
        theirs = self.last.failures.get(key, math.inf)
        is_ours = (self.failures[key], role is Role.STANDBY) < (theirs, role is Role.PRIMARY)
        return self.acknowledged.journal if is_ours else None

    def failed(self, destination: str) -> None:
        key = self.keys[destination]
        self.failures[key] = (self.last.failures.get(key, 0) if self.last else 0) + 1


def _key(destination: Destination | Route) -> str:
    """The same in both copies if what one delivers there, the other must not."""
    if isinstance(destination, Route):
        return digest([destination.name, destination.sender.url])
    if isinstance(destination, Lines) and destination.path:
        return digest([socket.gethostname(), str(destination.path.resolve())])
    is_own = isinstance(destination, Lines | Terminal)
    return secrets.token_hex(6) if is_own else digest([destination.name])
