"""Moves a calm queue's numbers from its state to the arrays, and back."""

from collections import deque
from math import inf, nan
from operator import attrgetter, itemgetter

import numpy as np

from stallwatch.schemas.columns import Floats
from stallwatch.series.queue.observed import ObservedQueue
from stallwatch.series.queue.ring_buffer import COLUMNS, NO_FRAME, frames_in, row_of
from stallwatch.series.track import CHANGES_KEPT
from stallwatch.shards.cohorts.numbers import (
    MEANS,
    MOST_BLOCKS,
    PATHS,
    Likeness,
    Mask,
    Numbers,
    known,
    padded,
)
from stallwatch.shards.entry import Entry

_MEAN_PATHS = [f"{path}.{part}" for path in MEANS.values() for part in ("n", "mean")]
_COPIES = {
    "aligner.heard": "heard",
    "aligner.newest": "end",
    "history.last_measured": "end",
    "history.wait_drift.day": "day",
}
_read = attrgetter(*PATHS.values(), *_MEAN_PATHS)
_PARENTS, _, _NAMES = zip(
    *(f"state.{path}".rpartition(".") for path in (*PATHS.values(), *_MEAN_PATHS, *_COPIES)),
    strict=True,
)
_OWNERS = sorted(set(_PARENTS))
_owners, _of_each = attrgetter(*_OWNERS), itemgetter(*map(_OWNERS.index, _PARENTS))
_OPTIONAL = ("backlogged_since", "running", "batch_began", "service")
_TYPES: dict[str, type] = dict.fromkeys(("changes", "calm_frames", "slot", "day"), int)
_TYPES |= dict.fromkeys(("is_reviewed", "flowed"), bool)


def queue_of(entry: Entry) -> ObservedQueue:
    queue = entry.state.history
    assert isinstance(queue, ObservedQueue)
    return queue


def taken_from(entries: list[Entry], likeness: Likeness) -> tuple[Numbers, Floats, Mask]:
    """With their frames, and which fit: those that have few enough, and no other fields in them."""
    past, table = np.full((len(entries), likeness.most_frames, len(COLUMNS)), inf), []
    for entry, frames in zip(entries, past, strict=True):
        queue, (track,), liveness = (
            queue_of(entry),
            entry.state.aligner.tracks,
            entry.state.liveness,
        )
        rows = np.frombuffer(queue.rows + b"".join(map(row_of, queue.recent)))
        frames.flat[: len(rows)] = rows[: frames.size]
        line = [
            *_read(entry.state),
            *track.rows[0],
            *liveness.values,
            *liveness.rates,
            *liveness.gaps,
            *padded(queue.arrivals.season.blocks, MOST_BLOCKS),
        ]
        for place in likeness.scraped:
            line += padded((track.changes or [])[place], CHANGES_KEPT)
        count = len(rows) // len(COLUMNS)
        table.append([*line, len(track.gaps), track.steady_gap, count, count - len(queue.recent)])
    numbers = Numbers(likeness, np.array(table, float).T)
    has_others = np.isfinite(np.delete(past, likeness.in_row, 2)).any((1, 2))
    fit = (numbers.frames < likeness.most_frames) & np.isnan(numbers.blocks[0]) & ~has_others
    return numbers, past[:, :, likeness.in_row], fit


def restore(entries: list[Entry], numbers: Numbers, kept: Floats) -> None:
    """All that a report or an observer reads."""
    likeness = numbers.likeness
    lines = numbers.table[: len(PATHS) + len(_MEAN_PATHS)].tolist()
    for name, line in zip(PATHS, lines, strict=False):
        if name in _OPTIONAL:
            line[:] = [value if value == value else None for value in line]
        elif name in _TYPES:
            line[:] = map(_TYPES[name], line)
    lines += [lines[list(PATHS).index(name)] for name in _COPIES.values()]
    for entry, values in zip(entries, zip(*lines, strict=True), strict=True):
        deque(map(setattr, _of_each(_owners(entry)), _NAMES, values), 0)
    past = np.full((len(entries), likeness.most_frames, len(COLUMNS)), nan)
    past[:, :, likeness.in_row] = kept
    counts = (line.astype(int).tolist() for line in (numbers.compressed, numbers.frames))
    for entry, frames, compressed, count in zip(entries, past, *counts, strict=True):
        queue = queue_of(entry)
        queue.rows = frames[:compressed].tobytes()
        queue.recent = frames_in(frames[compressed:count].tobytes())
        queue.now = queue.recent[-1]


def restore_tracks(entries: list[Entry], numbers: Numbers) -> None:
    """The rest, which only a further step or a snapshot needs."""
    names = ("raw", "still", "rates", "refreshes", "blocks", "changed", "gaps", "steady_gap")
    lines = zip(entries, *(getattr(numbers, name).T.tolist() for name in names), strict=True)
    for entry, raw, still, rates, refreshes, blocks, changed, gaps, steady_gap in lines:
        aligner, liveness = entry.state.aligner, entry.state.liveness
        (track,) = aligner.tracks
        track.times, track.rows = [aligner.cut], [raw]
        track.heard, track.delivery = aligner.heard, aligner.delivery
        track.gaps, track.steady_gap = track.gaps[:1] * int(gaps), steady_gap
        for number, place in enumerate(numbers.likeness.scraped):
            times = changed[number * CHANGES_KEPT : (number + 1) * CHANGES_KEPT]
            (track.changes or [])[place] = known(times)
        liveness.values, liveness.rates, liveness.gaps = (*still,), (*rates,), (*refreshes,)
        queue_of(entry).arrivals.season.blocks = (*known(blocks),)


def drop_frames(entry: Entry) -> None:
    """They are most of its memory, and the arrays have them."""
    queue = queue_of(entry)
    queue.rows, queue.recent, queue.now = b"", [], NO_FRAME
    entry.pack()
