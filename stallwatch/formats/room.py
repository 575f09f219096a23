"""How many series a cache may hold."""

from collections.abc import Iterable

from stallwatch.formats.limits import MAX_SERIES_CACHED
from stallwatch.schemas.records import Series

AT_FIRST = 20_000
SERIES_A_SUBJECT = 64  # more than a queue has at any one time
SAMPLED = 64  # of the series that were forgotten, one in this many is remembered by its hash


class Room:
    """A fleet repeats its series in turn, so a cache that is too small for it would never hit.

    But series that are named after pods never come back, and would fill any cache.
    """

    def __init__(self) -> None:
        self.size = AT_FIRST
        self._forgotten: set[int] = set()

    def grows_for(self, cached: Iterable[Series]) -> bool:
        """Ask when it is full. If it does not grow, the caller forgets these series."""
        series = list(cached)
        sample = {key for key in map(hash, series) if key % SAMPLED == 0}
        came_back = len(sample & self._forgotten) > len(sample) / 4
        is_fleet = len({each.subject for each in series}) * SERIES_A_SUBJECT > len(series)
        if (came_back or is_fleet) and self.size < MAX_SERIES_CACHED:
            self.size = min(2 * self.size, MAX_SERIES_CACHED)
            return True
        if len(self._forgotten) > MAX_SERIES_CACHED // SAMPLED:
            self._forgotten.clear()
        self._forgotten |= sample
        return False
