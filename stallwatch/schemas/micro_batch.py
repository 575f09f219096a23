"""What travels between the steps of the dataflow.

Work moves in rounds. In each, every step sends exactly one batch to every step after it, so a
clock always travels with the data that it vouches for.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings

T = TypeVar("T")
Ticks = list[tuple[float, list[T]]]


class Checkpoint(Struct):
    """All that the shards and desks need to carry on from the end of one round."""

    name: str
    settings: Settings
    publish_from: float
    states: dict[str, bytes] = {}
    forgiving: bool = False  # see Guard

    def holding(self, states: dict[str, bytes]) -> "Checkpoint":
        return replace(self, states=states)


class MicroBatch(Struct, Generic[T]):
    ticks: list[tuple[float, list[T]]]  # complete, ascending, and not after the clock
    clock: float
    sender: int = 0
    receiver: int = 0  # Bytewax does not tell a step its own key
    late: int = 0  # records of this round that came too late to be used
    refused: int = 0  # and those of subjects past the limit
    faults: list[tuple[Subject, str]] = []  # of our own code
    held: list[str] = []  # the ids of the incidents that are open after this round
    policies: Settings | None = None  # judge by these from now on
    restore: Checkpoint | None = None  # start again from this, before the ticks
    save: Checkpoint | None = None  # add your state to this, after the ticks
    notes: list[Any] = []  # from deputies to their observer

    def items(self) -> list[T]:
        return [item for _, items in self.ticks for item in items]


class Gather(Generic[T]):
    """Joins one batch from each sender into a round."""

    def __init__(self, senders: int) -> None:
        self._waiting: list[deque[MicroBatch[T]]] = [deque() for _ in range(senders)]

    def add(self, batch: MicroBatch[T]) -> MicroBatch[T] | None:
        self._waiting[batch.sender].append(batch)
        if not all(self._waiting):
            return None
        parts = [waiting.popleft() for waiting in self._waiting]
        first = parts[0]
        states = {k: v for part in parts if part.save for k, v in part.save.states.items()}
        return MicroBatch(
            _merged(part.ticks for part in parts),
            first.clock,
            late=sum(part.late for part in parts),
            refused=sum(part.refused for part in parts),
            faults=[fault for part in parts for fault in part.faults],
            held=[incident for part in parts for incident in part.held],
            policies=first.policies,
            restore=first.restore,
            save=first.save and first.save.holding(states),
            notes=[note for part in parts for note in part.notes],
        )


def _merged(lists: Iterable[Ticks[T]]) -> Ticks[T]:
    by_tick: defaultdict[float, list[T]] = defaultdict(list)
    for ticks in lists:
        for tick, items in ticks:
            by_tick[tick] += items
    return sorted(by_tick.items())
