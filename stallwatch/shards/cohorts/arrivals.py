"""Arrivals.step for many calm queues. Their seasons stay in their states, and change seldom."""

import numpy as np
from msgspec.structs import replace

from stallwatch.baselines.season import FULL_BLOCK, SLOT
from stallwatch.series.queue.arrivals import DEEP, Arrivals
from stallwatch.shards.cohorts.numbers import Mask, Numbers, update
from stallwatch.shards.cohorts.step import Frames
from stallwatch.shards.cohorts.transfer import queue_of
from stallwatch.shards.entry import Entry


class CohortArrivals:
    """It changes the numbers at once, and the states only when it is known which were calm."""

    def __init__(self, n: Numbers, frame: Frames, entries: list[Entry]) -> None:
        self._entries, self._in_new_slot = entries, dict[int, Arrivals]()
        is_new = (frame.end - frame.seconds / 2) // SLOT > n.slot
        events, seconds = n.block_events + frame.arrived, n.block_seconds + frame.seconds
        self.are_as_due: Mask = DEEP * (n.due * frame.seconds) <= frame.arrived
        self._is_full, self._rates = (seconds >= FULL_BLOCK) & ~is_new, events / seconds
        update(n.block_events, ~is_new, np.where(self._is_full, 0, events))
        update(n.block_seconds, ~is_new, np.where(self._is_full, 0, seconds))
        if is_new.any():
            self._begin_slots(n, frame, is_new)

    def _begin_slots(self, n: Numbers, frame: Frames, is_new: Mask) -> None:
        lines = (n.block_events, n.block_seconds, frame.start, frame.end, frame.arrived)
        places, results = np.flatnonzero(is_new).tolist(), []
        for place, (events, seconds, *step) in zip(
            places, np.array(lines).T[is_new].tolist(), strict=True
        ):
            entry = self._entries[place]
            old = queue_of(entry).arrivals
            season = replace(old.season, events=events, seconds=seconds)
            new = self._in_new_slot[place] = replace(old, season=season)
            new.step(step[0], step[1], step[2], entry.policy)
            results.append((season.events, season.seconds, season.slot, new.due, new.level))
            self.are_as_due[place] = new.lull is None
        changed = (n.block_events, n.block_seconds, n.slot, n.due, n.level)
        for line, values in zip(changed, np.array(results).T, strict=True):
            line[is_new] = values

    def commit(self, is_calm: Mask) -> None:
        for place, arrivals in self._in_new_slot.items():
            if is_calm[place]:
                queue_of(self._entries[place]).arrivals = arrivals
        full = np.flatnonzero(self._is_full & is_calm)
        for place, rate in zip(full.tolist(), self._rates[full].tolist(), strict=True):
            queue_of(self._entries[place]).arrivals.season.blocks += (rate,)
        for place in (*self._in_new_slot, *full.tolist()):
            self._entries[place].pack()
