"""A queue's frames. Those that are unlikely to be asked for are packed, to a quarter the size."""

from bisect import bisect_right
from collections.abc import Callable
from math import inf
from operator import attrgetter

from msgspec import Struct, field, msgpack

from stallwatch.series.history import History
from stallwatch.series.queue.frames import Frame

MOST_TOGETHER = 20  # since they are kept or forgotten together
_NO_FRAME = Frame(0, 0)
_end = attrgetter("end")
_pack, _unpack = msgpack.Encoder().encode, msgpack.Decoder(list[Frame]).decode


class Stowed(Struct, array_like=True, gc=False):
    start: float
    end: float
    frames: bytes


class Reel(History, gc=False):
    """Of a time in which nothing failed, only the last twenty minutes are sure to be there."""

    stowed: list[Stowed] = field(default_factory=list)
    recent: list[Frame] = field(default_factory=list)  # all the frames after those
    now: Frame = field(default_factory=lambda: _NO_FRAME)  # the last of them

    def __post_init__(self) -> None:
        if self.recent:
            self.now = self.recent[-1]  # not the copy that was saved

    @property
    def frames(self) -> list[Frame]:
        """Like all that only looks, it leaves them stowed: an observer must change nothing."""
        return self.ending_within(-inf, inf) if self.stowed else self.recent

    def unstow(self) -> list[Frame]:
        """All the frames, to be changed or looked at often."""
        self.recent, self.stowed = self.frames, []
        return self.recent

    def last(self, seconds: float, after: float = 0) -> list[Frame]:
        """The frames that reach into the last `seconds`, and the newest in any case."""
        edge, frames = self.now.end - seconds, self.recent
        edge = edge if edge > after else after
        if self.stowed and self.stowed[-1].end > edge:
            return self.ending_within(edge, inf)
        return frames[bisect_right(frames, edge, 0, len(frames) - 1, key=_end) :]

    def ending_within(self, after: float, until: float) -> list[Frame]:
        frames = []
        for each in self.stowed:
            if each.end > after and each.start <= until:
                frames += _unpack(each.frames)
        frames += self.recent
        first = bisect_right(frames, after, key=_end)
        return frames[first : bisect_right(frames, until, first, key=_end)]

    def stow(self, until: float, is_needed: Callable[[Stowed], bool]) -> None:
        """Packs the frames that have ended by then, and forgets those that are not needed."""
        recent = self.recent
        while (ended := bisect_right(recent, until, 0, len(recent) - 1, key=_end)) > 1:
            old = recent[: min(ended, MOST_TOGETHER)]
            self.stowed.append(Stowed(old[0].start, old[-1].end, _pack(old)))
            del recent[: len(old)]
        self.stowed = list(filter(is_needed, self.stowed))
