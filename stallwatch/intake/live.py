"""The dataflow's one input: it turns feeds into rounds of closed ticks."""

import math
import time
from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct, msgpack

from stallwatch.intake.feeds import Feeds, Standing
from stallwatch.intake.ticks import TickBuffer
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Record
from stallwatch.schemas.settings import Settings, Time
from stallwatch.sources.feed import Feed


class BatchSource(Protocol):
    ended: bool
    idle: bool
    """The last call of `next` found nothing to read."""

    def open(self, saved: bytes | None) -> None: ...

    def next(self) -> MicroBatch[Record] | None: ...

    def snapshot(self) -> bytes: ...

    def close(self) -> None: ...


class _Saved(Struct):
    version: int = 1
    clock: float = -math.inf
    held: list[tuple[float, list[Record]]] = []
    standings: dict[str, Standing] = {}


class Intake:
    def __init__(
        self,
        open_feeds: Callable[[dict[str, Any]], list[Feed]],
        settings: Time,
        now: Callable[[], float] = time.time,
    ) -> None:
        """`open_feeds` is given the saved position of each feed, by name."""
        self.ended = self.idle = False
        self.new_policies: Callable[[], Settings | None] = lambda: None
        self.out_of_reach: list[str] = []
        self.problems: dict[str, str | None] = {}  # by feed
        self.buffer = TickBuffer(settings.tick)
        self._open_feeds, self._settings, self._now = open_feeds, settings, now

    def open(self, saved: bytes | None) -> None:
        state = msgpack.decode(saved, type=_Saved) if saved else _Saved()
        self.buffer = TickBuffer(self._settings.tick, state.clock, state.held)
        feeds = self._open_feeds({name: each.position for name, each in state.standings.items()})
        self._feeds = Feeds(feeds, self._settings, self._now, state.standings, state.clock)

    def next(self) -> MicroBatch[Record] | None:
        if policies := self.new_policies():
            return MicroBatch([], -math.inf, policies=policies)
        batches = self._feeds.read()
        for batch in batches:
            self.buffer.add(batch)
        self.idle, self.out_of_reach = not batches, self._feeds.out_of_reach()
        self.problems = self._feeds.problems()
        self.ended = self._feeds.clock == math.inf
        ticks = self.buffer.close(self._feeds.clock)
        return None if ticks is None else MicroBatch(ticks, self.buffer.clock)

    def snapshot(self) -> bytes:
        return msgpack.encode(
            _Saved(
                clock=self.buffer.clock, held=self.buffer.held(), standings=self._feeds.standings()
            )
        )

    def close(self) -> None:
        self._feeds.close()
