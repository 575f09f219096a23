"""Arrivals.step for many calm queues. Their past slots stay in their states."""

import numpy as np
from msgspec.structs import replace

from stallwatch.baselines.season import FULL_BLOCK, SLOT
from stallwatch.series.queue.arrivals import DEEP, Arrivals
from stallwatch.shards.cohorts.numbers import MOST_BLOCKS, Mask, Numbers, known, padded, update
from stallwatch.shards.cohorts.step import Frames
from stallwatch.shards.cohorts.transfer import queue_of
from stallwatch.shards.entry import Entry


class CohortArrivals:
    """It changes the numbers at once, and the states only when it is known which were calm."""

    def __init__(self, n: Numbers, frame: Frames, entries: list[Entry]) -> None:
        self._entries, self._in_new_slot = entries, dict[int, Arrivals]()
        is_new = (frame.end - frame.seconds / 2) // SLOT > n.slot
        events, seconds = n.block_events + frame.arrived, n.block_seconds + frame.seconds
        has_room = np.isnan(n.blocks[0])
        self.are_as_due: Mask = has_room & (DEEP * (n.due * frame.seconds) <= frame.arrived)
        is_full = (seconds >= FULL_BLOCK) & ~is_new
        update(n.blocks, is_full, np.vstack([n.blocks[1:], events / seconds]))
        update(n.block_events, ~is_new, np.where(is_full, 0, events))
        update(n.block_seconds, ~is_new, np.where(is_full, 0, seconds))
        if is_new.any():
            self._begin_slots(n, frame, is_new)

    def _begin_slots(self, n: Numbers, frame: Frames, is_new: Mask) -> None:
        lines = (n.block_events, n.block_seconds, frame.start, frame.end, frame.arrived, *n.blocks)
        places, results = np.flatnonzero(is_new).tolist(), []
        for place, (events, seconds, start, end, arrived, *blocks) in zip(
            places, np.array(lines).T[is_new].tolist(), strict=True
        ):
            entry = self._entries[place]
            old = queue_of(entry).arrivals
            season = replace(old.season, blocks=(*known(blocks),), events=events, seconds=seconds)
            new = self._in_new_slot[place] = replace(old, season=season)
            new.step(start, end, arrived, entry.policy)
            blocks = padded(season.blocks, MOST_BLOCKS)
            results.append(
                (season.events, season.seconds, season.slot, new.due, new.level, *blocks)
            )
            self.are_as_due[place] = new.lull is None
        changed = (n.block_events, n.block_seconds, n.slot, n.due, n.level, *n.blocks)
        for line, values in zip(changed, np.array(results).T, strict=True):
            line[is_new] = values

    def commit(self, is_calm: Mask) -> None:
        for place, arrivals in self._in_new_slot.items():
            if is_calm[place]:
                queue_of(self._entries[place]).arrivals = arrivals
            self._entries[place].pack()
