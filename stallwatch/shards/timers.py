"""When each subject of a shard is next looked at, if no record comes first."""

from heapq import heappop, heappush
from math import inf

from stallwatch.shards.entry import Entry

SPARE = 32  # superseded times that are not worth a sweep


class Timers:
    """A timer may fire early, and is then set again; so only a subject's earliest is kept."""

    def __init__(self) -> None:
        self._entries: dict[float, dict[Entry, None]] = {}
        self._heap: list[float] = []  # those times, and some at which nothing is due any more

    def __len__(self) -> int:
        return len(self._heap)

    def earliest(self) -> float:
        return self._heap[0] if self._heap else inf

    def set(self, entry: Entry, wake: float) -> None:
        if wake >= entry.wake:
            return
        self.cancel(entry)
        entry.wake = wake
        if wake in self._entries:
            self._entries[wake][entry] = None
            return
        self._entries[wake] = {entry: None}
        heappush(self._heap, wake)
        # An idle queue's timer is weeks away, and each of its samples supersedes it.
        if len(self._heap) > 2 * len(self._entries) + SPARE:
            self._heap = sorted(self._entries)

    def cancel(self, entry: Entry) -> None:
        if entry.wake < inf:
            del self._entries[entry.wake][entry]
            if not self._entries[entry.wake]:
                del self._entries[entry.wake]
            entry.wake = inf

    def fire(self, until: float) -> list[Entry]:
        fired: list[Entry] = []
        while self._heap and self._heap[0] <= until:
            fired += self._entries.pop(heappop(self._heap), ())
        for entry in fired:
            entry.wake = inf
        return fired
