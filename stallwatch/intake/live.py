"""The dataflow's input in a service: it turns feeds into micro-batches of closed ticks."""

import math
import time
from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct, field, msgpack

from stallwatch.intake.actions import ActionLog
from stallwatch.intake.feeds import Feeds, FeedState
from stallwatch.intake.input_log import InputLog, LoggedFeed
from stallwatch.intake.ticks import TickBuffer
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Element, Record, Subject
from stallwatch.schemas.settings import Settings, Time
from stallwatch.sources.feed import Feed


class BatchSource(Protocol):
    ended: bool
    idle: bool
    """The last call of `next` found nothing to read."""

    def open(self, saved: bytes | None) -> None: ...

    def next(self) -> MicroBatch[Element] | None: ...

    def snapshot(self) -> bytes: ...

    def close(self) -> None: ...


class _Saved(Struct):
    version: int = 1
    clock: float = -math.inf
    held: list[tuple[float, list[Record]]] = []
    feeds: dict[str, FeedState] = field(default_factory=dict, name="standings")  # as stored

    def last_arrivals(self) -> dict[str, float]:
        return {name: state.latest for name, state in self.feeds.items()}


class Intake:
    def __init__(
        self,
        open_feeds: Callable[[dict[str, Any]], list[Feed]],
        settings: Time,
        now: Callable[[], float] = time.time,
    ) -> None:
        """`open_feeds` is given the saved position of each feed, by name."""
        self.ended = self.idle = False
        self.input_log: InputLog | None = None
        self.actions: ActionLog | None = None
        self.new_policies: Callable[[], Settings | None] = lambda: None
        self.out_of_reach: list[str] = []
        self.problems: dict[str, str | None] = {}  # by feed
        self.cut_off: Callable[[], set[Subject]] = set
        self.buffer = TickBuffer(settings.tick)
        self._open_feeds, self._settings, self._now = open_feeds, settings, now

    def open(self, saved: bytes | None) -> None:
        state = msgpack.decode(saved, type=_Saved) if saved else _Saved()
        self.buffer = TickBuffer(self._settings.tick, state.clock, state.held)
        if self.actions is not None:
            self.actions.resume(state.clock)
        positions = {name: each.position for name, each in state.feeds.items()}
        if log := self.input_log:
            feeds = self._open_feeds(positions | log.recover(state.last_arrivals()))
            feeds = [feed if feed.gapless else LoggedFeed(feed, log) for feed in feeds]
        else:
            feeds = self._open_feeds(positions)
        self._feeds = Feeds(feeds, self._settings, self._now, state.feeds, state.clock)
        self.cut_off = self._feeds.cut_off

    def next(self) -> MicroBatch[Element] | None:
        if policies := self.new_policies():
            return MicroBatch([], -math.inf, policies=policies)
        batches = self._feeds.read()
        for batch in batches:
            self.buffer.add(batch)
        self.idle, self.out_of_reach = not batches, self._feeds.out_of_reach()
        self.problems = self._feeds.problems()
        self.ended = self._feeds.clock == math.inf
        ticks = self.buffer.close(self._feeds.clock)
        if ticks is not None and self.actions is not None:
            ticks = self.actions.join(ticks, self.buffer.clock)
        return None if ticks is None else MicroBatch(ticks, self.buffer.clock)

    def snapshot(self) -> bytes:
        state = _Saved(clock=self.buffer.clock, held=self.buffer.held(), feeds=self._feeds.states())
        if self.input_log:
            self.input_log.note_checkpoint(state.last_arrivals())
        return msgpack.encode(state)

    def close(self) -> None:
        self._feeds.close()
        if self.input_log:
            self.input_log.close()
