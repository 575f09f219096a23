"""A queue's recent frames. The older ones of a calm queue are rows of an array, to save memory."""

from bisect import bisect_right
from math import inf, nan
from operator import attrgetter
from struct import Struct

from msgspec import field

from stallwatch.series.history import History
from stallwatch.series.queue.frames import NO_KINDS, Frame

COLUMNS = [name for name in Frame.__struct_fields__ if name != "kinds"]
_ROW, _END = Struct(f"{len(COLUMNS)}d"), COLUMNS.index("end")
NO_FRAME, _UNKNOWN = Frame(0, 0), {None: nan}
_end, _fields_of = attrgetter("end"), attrgetter(*COLUMNS)


class RingBuffer(History, gc=False):
    """Of a time in which nothing failed, only the last twenty minutes are sure to be there."""

    rows: bytes = b""  # of float64, in which NaN is unknown
    recent: list[Frame] = field(default_factory=list)  # all the frames after those
    now: Frame = field(default_factory=lambda: NO_FRAME)  # the last of them

    def __post_init__(self) -> None:
        if self.recent:
            self.now = self.recent[-1]  # not the copy that was saved

    @property
    def frames(self) -> list[Frame]:
        """Like all that only looks, it leaves the array as it is: an observer changes nothing."""
        return frames_in(self.rows) + self.recent if self.rows else self.recent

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
        first = len(frames) - 1
        while first > 0 and frames[first - 1].end > edge:
            first -= 1
        return frames[first:]

    def ending_within(self, after: float, until: float) -> list[Frame]:
        frames = self.recent
        first = bisect_right(frames, after, key=_end)
        frames = frames[first : bisect_right(frames, until, first, key=_end)]
        if not self.rows or first:
            return frames
        return frames_in(self.rows[self._offset(after) : self._offset(until)]) + frames

    def compress(self, until: float, forget_until: float) -> None:
        """Moves the frames that have ended by then to the array. They must have no kinds."""
        recent, rows = self.recent, self.rows
        while len(recent) > 1 and recent[0].end <= until:
            rows += row_of(recent.pop(0))
        self.rows = rows
        self.rows = rows[self._offset(forget_until) :]

    def _offset(self, after: float) -> int:
        """Of the first row that ends later."""
        ends = memoryview(self.rows).cast("d")[_END :: len(COLUMNS)]
        return bisect_right(ends, after) * _ROW.size


def row_of(frame: Frame) -> bytes:
    fields = _fields_of(frame)
    return _ROW.pack(*map(_UNKNOWN.get, fields, fields))


def frames_in(rows: bytes) -> list[Frame]:
    frames = []
    for row in _ROW.iter_unpack(rows):
        fields = [value if value == value else None for value in row]
        moved, fields[-1] = fields[-1], NO_KINDS
        frames.append(Frame(*fields, None if moved is None else moved > 0))  # type: ignore[arg-type, call-arg]
    return frames
