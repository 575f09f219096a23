"""A queue's recent frames. The older ones of a calm queue are rows of an array, to save memory."""

from bisect import bisect_right
from math import inf
from operator import attrgetter

import numpy as np
from msgspec import field
from msgspec.structs import astuple
from numpy.typing import NDArray

from stallwatch.series.history import History
from stallwatch.series.queue.frames import NO_KINDS, Frame

NUMBERS = Frame.__struct_fields__.index("kinds")  # the fields before it
COLUMNS = NUMBERS + 1  # and whether work moved
END = Frame.__struct_fields__.index("end")
_NO_FRAME = Frame(0, 0)
_end = attrgetter("end")


class RingBuffer(History, gc=False):
    """Of a time in which nothing failed, only the last twenty minutes are sure to be there."""

    rows: bytes = b""  # of float64, in which NaN is unknown
    recent: list[Frame] = field(default_factory=list)  # all the frames after those
    now: Frame = field(default_factory=lambda: _NO_FRAME)  # the last of them

    def __post_init__(self) -> None:
        if self.recent:
            self.now = self.recent[-1]  # not the copy that was saved

    @property
    def array(self) -> NDArray[np.float64]:
        return np.frombuffer(self.rows).reshape(-1, COLUMNS)

    @property
    def frames(self) -> list[Frame]:
        """Like all that only looks, it leaves the array as it is: an observer changes nothing."""
        return self.ending_within(-inf, inf) if self.rows else self.recent

    def expand(self) -> list[Frame]:
        """All the frames, to be changed or looked at often."""
        self.recent, self.rows = self.frames, b""
        return self.recent

    def last(self, seconds: float, after: float = 0) -> list[Frame]:
        """The frames that reach into the last `seconds`, and the newest in any case."""
        edge, frames = self.now.end - seconds, self.recent
        edge = edge if edge > after else after
        if self.rows and frames[0].start > edge:
            return self.ending_within(edge, inf)
        return frames[bisect_right(frames, edge, 0, len(frames) - 1, key=_end) :]

    def ending_within(self, after: float, until: float) -> list[Frame]:
        frames = self.recent
        first = bisect_right(frames, after, key=_end)
        frames = frames[first : bisect_right(frames, until, first, key=_end)]
        if not self.rows or first:
            return frames
        rows = self.array
        start, stop = rows[:, END].searchsorted((after, until), "right")
        return [*map(_frame, rows[start:stop].tolist()), *frames]

    def compress(self, until: float, forget_until: float) -> None:
        """Moves the frames that have ended by then to the array. They must have no kinds."""
        recent = self.recent
        ended = bisect_right(recent, until, 0, len(recent) - 1, key=_end)
        new = [(*astuple(frame)[:NUMBERS], frame.moved) for frame in recent[:ended]]
        self.rows += np.array(new, float).tobytes()
        rows = self.array
        self.rows = rows[rows[:, END].searchsorted(forget_until, "right") :].tobytes()
        del recent[:ended]


def _frame(row: list[float]) -> Frame:
    *numbers, moved = [value if value == value else None for value in row]
    return Frame(*numbers, NO_KINDS, None if moved is None else bool(moved))  # type: ignore[arg-type, call-arg]
