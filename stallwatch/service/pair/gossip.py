"""What the copies send each other: each second, and at once when there is news."""

from typing import NamedTuple

from msgspec import Struct

from stallwatch.destinations.reconciler import Draft
from stallwatch.schemas.receivers import Silence
from stallwatch.schemas.records import Action


class Position(NamedTuple):
    serial: int = 0  # counts one session's gossip
    journal: int = 0  # the position of its newest message at the time
    sent: float = 0  # by its own monotonic clock


class Entry(Struct):
    """All that a journal holds of one incident. Messages are JSON, and destinations are keys."""

    latest: bytes
    pending: dict[str, list[bytes]]
    notified: dict[str, tuple[int, bytes]]


class Gossip(Struct):
    """Each holds all that is not yet acknowledged, so any may be lost, and a late one dropped."""

    session: str  # new at each start
    started: float
    lane: int  # see `Deduplicator._next_seq`
    position: Position
    failures: dict[str, int]  # by each destination's key; see `Partner.deliverable`
    to: str = ""  # the partner's session. Without it, this is only a greeting.
    acknowledged: Position = Position()
    entries: list[Entry] = []
    silences: list[Silence] = []
    actions: list[Action] = []
    actions_end: int = 0  # how many its log holds, up to the last of those
    actions_heard: int = 0  # the last `actions_end` that it has had of the partner's session
    # From the standby:
    proposals: list[Draft] = []  # what the primary has left unsaid
    lost: list[str] = []  # open incidents on whose subjects it has none
