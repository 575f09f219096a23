"""Decides when a round may start and when state is saved. It lives in the first process.

Bytewax ties both to its epoch, whose length is fixed: it would write every shard each second,
however large. So shards and desks give it nothing to save. They add their states to a round that
asks for them, and those go to a sink, the vault, which Bytewax saves only when it was written to.
"""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from stallwatch.flows.crossing import Dealer
from stallwatch.schemas.incident import Incident
from stallwatch.sources.intake import Rounds
from stallwatch.stages.parcel import Checkpoint, Parcel
from stallwatch.stages.steps import STATE_NAMES

INTAKE = "intake"
DRAWERS = sorted([INTAKE, *STATE_NAMES])
RECOVERY = "recovery"  # the name of our checkpoints; a recording asks for its own
ROUNDS_AT_ONCE = 4  # enough to keep all processes busy; Bytewax's queues have no bound
SAVE_EVERY = 1.0  # seconds, while state is small
SAVING_SHARE = 0.03  # of the time, at most, since detection stands still meanwhile
LONGEST_UNSAVED = 300.0
LONGEST_DELAYED = 5.0

Items = list[tuple[str, Any]]


class Conductor:
    def __init__(
        self,
        rounds: Rounds,
        outlet: Callable[[Parcel[Incident]], None],
        start: Checkpoint,
        dealer: Dealer,
        saving: bool,
    ) -> None:
        self.rounds, self.saving = rounds, saving
        self.begun = self.opened = self.resting = self.waiting = False
        self.found: dict[str, bytes | None] = {}  # the vault's answers
        self._outlet, self._start, self._dealer = outlet, start, dealer
        self._under_way = 0
        self._states: dict[str, bytes] = {}

    def conduct(self, stopping: Callable[[], bool]) -> Iterator[Items]:
        """Items for the shards and the vault."""
        rounds, self.begun = self.rounds, True
        yield from self._resume()
        due, unsaved = time.monotonic() + SAVE_EVERY, False
        while not (stopping() or rounds.ended):
            parcel = rounds.next()
            unsaved |= self.saving and bool(parcel or not rounds.idle)
            self.resting = rounds.idle and not parcel
            items, parcel = self._send(parcel) if parcel else [], None
            yield items
            self.resting = False
            yield from self._wait(lambda: self._under_way < ROUNDS_AT_ONCE)
            # Just after a round is best, when it is longest until a page can be due.
            if unsaved and time.monotonic() >= due + (0 if items else LONGEST_DELAYED):
                yield from self._wait(self._is_drained)
                began = time.monotonic()
                yield from self._save()
                pause = min((time.monotonic() - began) / SAVING_SHARE, LONGEST_UNSAVED)
                due, unsaved = time.monotonic() + max(pause, SAVE_EVERY), False
        if self.saving:
            yield from self._save()

    def take(self, parcel: Parcel[Incident]) -> None:
        """A round that has passed through every step."""
        self._under_way -= 1
        if parcel.save and parcel.save.name == RECOVERY:
            self._states = parcel.save.states
        elif parcel.save or parcel.clock > -math.inf:
            self._outlet(parcel)

    def _resume(self) -> Iterator[Items]:
        if self.saving:
            yield [(name, None) for name in DRAWERS]
            yield from self._wait(lambda: len(self.found) == len(DRAWERS))
        states = {name: state for name, state in self.found.items() if state}
        self.found.clear()
        self.rounds.open(states.pop(INTAKE, None))
        self.opened = True
        yield self._send(Parcel([], -math.inf, restore=self._start.holding(states)))
        yield from self._wait(self._is_drained)

    def _save(self) -> Iterator[Items]:
        """One batch lies within one epoch, so the vault takes all of this or none."""
        yield self._send(Parcel([], -math.inf, save=self._start))
        yield from self._wait(self._is_drained)
        states, self._states = self._states, {}
        yield [*states.items(), (INTAKE, self.rounds.snapshot())]

    def _send(self, parcel: Parcel[Any]) -> Items:
        self._under_way += 1
        return list(self._dealer.deal(parcel))

    def _is_drained(self) -> bool:
        return not self._under_way

    def _wait(self, until: Callable[[], bool]) -> Iterator[Items]:
        while not until():
            self.waiting = True
            yield []
        self.waiting = False
