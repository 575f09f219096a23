"""What changes in a calm step, as arrays with a place for each queue. NaN stands for None."""

from collections.abc import Sequence
from math import ceil, nan

import numpy as np
from numpy.typing import NDArray

from stallwatch.baselines.season import FULL_BLOCK, SLOT
from stallwatch.schemas.columns import Floats, Integers
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Form
from stallwatch.series.aligner import FURTHEST_BEHIND
from stallwatch.series.liveness import places_of
from stallwatch.series.queue.history import LESSON
from stallwatch.series.queue.layout import layout_of
from stallwatch.series.queue.ring_buffer import COLUMNS
from stallwatch.series.shape import Shape
from stallwatch.series.track import CHANGES_KEPT

Mask = NDArray[np.bool_]

PATHS = {
    "heard": "heard",
    "reported": "reported",
    "end": "aligner.cut",
    "delivery": "aligner.delivery",
    "changed_at": "liveness.changed_at",
    "changes": "liveness.changes",
    "waiting": "history.depth_check.gauge",
    "flow": "history.depth_check.flow",
    "unexplained": "history.depth_check.unexplained",
    "age": "history.age_check.gauge",
    "age_moved_at": "history.age_check.moved_at",
    "backlogged_since": "history.backlogged_since",
    "window": "history.window",
    "first_seen": "history.first_seen",
    "learned_until": "history.learned_until",
    "is_reviewed": "history.is_reviewed",
    "running": "history.pauses.held",
    "flowing": "history.pauses.flowing",
    "flow_since_pause": "history.pauses.flow_since_pause",
    "calm_frames": "history.pauses.calm_frames",
    "flowed": "history.pauses.flowed",
    "slot": "history.arrivals.season.slot",
    "block_events": "history.arrivals.season.events",
    "block_seconds": "history.arrivals.season.seconds",
    "due": "history.arrivals.due",
    "level": "history.arrivals.level",
    "batch_began": "history.batches.began",
    "batch_level": "history.batches.level",
    "peak_running": "history.baseline.peak_running",
    "service": "history.baseline.service",
    "day": "history.failure_drift.day",
    "peak_failure": "history.failure_drift.peak",
}
"""Where each is in a subject's state."""
MEANS = {
    "usual_arrivals": "history.baseline.overall.arrivals",
    "usual_failure": "history.baseline.overall.failure",
    "usual_service": "history.baseline.overall.service",
    "usual_throughput": "history.baseline.throughput",
    "usual_running": "history.baseline.running",
    "usual_workers": "history.baseline.workers",
    "usual_repeats": "history.baseline.repeats",
    "clump": "history.failures.clump",
}
"""Each takes two lines: its weight and its mean."""
MOST_BLOCKS = ceil(SLOT / FULL_BLOCK) + 1  # in a slot, with the one that began before it
COUNTED = ("gaps", "steady_gap", "frames", "compressed")


class Likeness:
    """What the queues of a cohort have in common."""

    def __init__(self, shape: Shape, interval: float, policy: Policy, columns: list[str]) -> None:
        """`columns` are the fields of a frame that are known."""
        self.shape, self.interval, self.policy, self.columns = shape, interval, policy, columns
        self.layout, self.liveness = shape.plan(layout_of), shape.plan(places_of)
        self.scraped = shape.having(Form.SCRAPED)
        self.most_frames = ceil((FURTHEST_BEHIND + LESSON) / interval) + 2
        self.in_row = [COLUMNS.index(name) for name in columns]
        lengths = {
            **dict.fromkeys(MEANS, 2),
            "raw": len(shape.names),
            "still": len(self.liveness.others([0.0] * len(shape.names))),
            "rates": len(self.scraped),
            "refreshes": 2,
            "blocks": MOST_BLOCKS,
            "changed": CHANGES_KEPT * len(self.scraped),
        }
        self.lines: dict[str, int | slice] = {name: n for n, name in enumerate(PATHS)}
        self.height = len(PATHS)
        for name, length in (lengths | dict.fromkeys(COUNTED, 1)).items():
            span = slice(self.height, self.height + length)
            self.lines[name] = span if name in lengths else self.height
            self.height += length


class Numbers:
    """Some queues' numbers, by name. Each is a view of `table`, and is changed in place."""

    def __init__(self, likeness: Likeness, table: Floats) -> None:
        self.likeness, self.table = likeness, table

    def __getattr__(self, name: str) -> Floats:
        line: Floats = self.table[self.likeness.lines[name]]
        vars(self)[name] = line
        return line

    def __getitem__(self, chosen: Integers) -> "Numbers":
        """A copy."""
        return Numbers(self.likeness, self.table.take(chosen, 1))

    def __setitem__(self, chosen: Integers, part: "Numbers") -> None:
        self.table[:, chosen] = part.table


def update(line: Floats, where: Mask, values: Floats | float) -> None:
    np.copyto(line, values, where=where)


def padded(values: Sequence[float], length: int) -> list[float]:
    """For a varying number of values, which come last."""
    return [*[nan] * length, *values][-length:]


def known(values: list[float]) -> list[float]:
    return [value for value in values if value == value]


def or_zero(line: Floats) -> Floats:
    return np.where(line == line, line, 0)
