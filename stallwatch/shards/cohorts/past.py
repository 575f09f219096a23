"""The frames of a cohort's queues."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stallwatch.schemas.columns import Floats, Integers

TIMES = ("start", "end")


class Past:
    """By queue, frame and field. A queue's oldest come first, and then places that never end.

    They are most of a cohort's memory, so they take four bytes until that would round one.
    """

    def __init__(self, fields: list[str], most_frames: int, now: float) -> None:
        self._fields = fields
        self._origins = np.array([now if name in TIMES else 0 for name in fields])
        self._kept: NDArray[np.floating] = np.empty((0, most_frames, len(fields)), np.float32)

    def grow(self, queues: int) -> None:
        self._kept = np.pad(self._kept, ((0, queues), (0, 0), (0, 0)))

    def __getitem__(self, queues: Integers) -> Floats:
        frames: Floats = self._kept[queues] + self._origins
        return frames

    def field(self, name: str, *where: Integers) -> Floats:
        """Of some queues, or of one frame of each."""
        number = self._fields.index(name)
        field: Floats = self._kept[:, :, number][where] + self._origins[number]
        return field

    def __setitem__(self, where: Any, frames: Floats) -> None:
        if self._kept.dtype == np.float32:
            with np.errstate(all="ignore"):
                narrow = (frames - self._origins).astype(np.float32)
                if not (abs(narrow + self._origins - frames) > 0).any():  # NaN is unknown in both
                    self._kept[where] = narrow
                    return
            self._kept, self._origins = self._kept + self._origins, 0 * self._origins
        self._kept[where] = frames
