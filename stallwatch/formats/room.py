"""How many series a cache may hold."""

from collections.abc import Collection

from stallwatch.formats.limits import MAX_SERIES_CACHED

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

    def grows_for(self, hashes: Collection[int], subjects: int) -> bool:
        """Ask when it is full, of the series in it. If it does not grow, they are forgotten."""
        sample = {key for key in hashes if key % SAMPLED == 0}
        came_back = len(sample & self._forgotten) > len(sample) / 4
        is_fleet = subjects * SERIES_A_SUBJECT > len(hashes)
        if (came_back or is_fleet) and self.size < MAX_SERIES_CACHED:
            self.size = min(2 * self.size, MAX_SERIES_CACHED)
            return True
        if len(self._forgotten) > MAX_SERIES_CACHED // SAMPLED:
            self._forgotten.clear()
        self._forgotten |= sample
        return False
