"""What travels between the steps of the dataflow."""

from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.schemas.incident import Current
from stallwatch.schemas.records import Action, Subject
from stallwatch.schemas.settings import Settings

T = TypeVar("T")
Ticks = list[tuple[float, list[T]]]
"""The end of each tick, with its items."""


class Checkpoint(Struct):
    """All that the shards and the correlator need to carry on from the end of one batch."""

    name: str
    settings: Settings
    publish_from: float
    states: dict[str, bytes] = {}
    forgiving: bool = False  # see Guard

    def holding(self, states: dict[str, bytes]) -> "Checkpoint":
        return replace(self, states=states)


class MicroBatch(Struct, Generic[T]):
    """Every shard gets a part of every batch, so a clock travels with the data that it covers."""

    ticks: list[tuple[float, list[T]]]  # complete, ascending, and not after the clock
    clock: float
    shard: int = 0  # whose part this is, since Bytewax does not tell a step its own key
    late: int = 0  # records that came too late to be used
    refused: int = 0  # and those of subjects past the limit
    faults: list[tuple[Subject, str]] = []  # of our own code
    plugin_errors: list[tuple[str, str, int]] = []  # counted in other processes
    held: dict[str, Subject] = {}  # the incidents that are open after this batch, by id
    current: list[Current] = []  # the incidents that were judged in this batch
    actions: list[Action] = []  # those that the correlator took
    policies: Settings | None = None  # judge by these from now on
    restore: Checkpoint | None = None  # start again from this, before the ticks
    save: Checkpoint | None = None  # a barrier: add your state to this, after the ticks
    notes: list[bytes] = []  # for the observer, from other processes

    def items(self) -> list[T]:
        return [item for _, items in self.ticks for item in items]
