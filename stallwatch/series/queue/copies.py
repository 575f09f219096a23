"""Of a gauge's copies the greatest counts, unless it has frozen."""

from typing import NamedTuple

from msgspec import Struct

from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Form
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.shape import Column, Shape
from stallwatch.series.slices import Slice

GAUGES = (Queue.WAITING, Queue.OLDEST_AGE, Queue.RUNNING)
STILL = 2 * MINUTE  # longer than exporters cache a gauge
STILL_SAMPLES = 3


class Greatest(NamedTuple):
    """A copy that is greater than the rest."""

    value: float
    since: float
    rest: float
    outlived: bool  # the rest have moved since


def copied(shape: Shape) -> dict[str, list[Column]]:
    """The gauges that several report, each under a name of its own."""
    gauges: dict[str, list[Column]] = {}
    for signal in GAUGES:
        for column in shape.columns.get(signal, ()):
            gauges.setdefault(" ".join([signal, *column.labels.values()]), []).append(column)
    return {name: columns for name, columns in gauges.items() if len(columns) > 1}


class Copies(Struct, gc=False):
    """A process that is no longer the leader may go on reporting what it last saw."""

    greatest: dict[str, Greatest] = {}
    frozen: dict[str, tuple[str, float]] = {}  # by reporter, the gauge and value that gave it away

    def live(self, piece: Slice) -> Slice:
        """Without the copies of those reporters."""
        gauges, values = piece.shape.plan(copied), piece.values
        self.frozen = {
            reporter: (name, value)
            for reporter, (name, value) in self.frozen.items()
            if any(
                c.reporter == reporter and values[c.place] == value for c in gauges.get(name, ())
            )
        }
        before, self.greatest = self.greatest, {}
        for name, columns in gauges.items():
            self._compare(name, columns, before.get(name), piece)
        return piece.part(_without(piece.shape, frozenset(self.frozen))) if self.frozen else piece

    def _compare(
        self, name: str, columns: list[Column], known: Greatest | None, piece: Slice
    ) -> None:
        copies = [(piece.values[c.place], c.reporter) for c in columns]
        copies = [copy for copy in copies if copy[1] not in self.frozen]
        top = max(copies, default=(0, ""))[0]
        rest = max((value for value, _ in copies if value < top), default=None)
        if rest is None:
            return
        if known is None or known.value != top:
            # An age that stands still needs no witness.
            known = Greatest(top, piece.end, rest, name.startswith(Queue.OLDEST_AGE))
        elif rest != known.rest:
            known = Greatest(top, known.since, rest, True)
        if known.outlived and piece.end - known.since >= max(STILL, STILL_SAMPLES * piece.interval):
            self.frozen |= {reporter: (name, top) for value, reporter in copies if value == top}
        else:
            self.greatest[name] = known


def _without(shape: Shape, reporters: frozenset[str]) -> Shape:
    """Their levels that others report too. Their counters are their own."""
    views = shape.plan(_views)
    if reporters not in views:
        others = {
            (signal, *column.labels.values())
            for signal, columns in shape.columns.items()
            for column in columns
            if column.reporter not in reporters
        }
        views.clear()
        views[reporters] = shape.only(
            lambda signal, column: (
                column.reporter not in reporters
                or column.form != Form.LEVEL
                or (signal, *column.labels.values()) not in others
            )
        )
    return views[reporters]


def _views(_: Shape) -> dict[frozenset[str], Shape]:
    return {}
