"""When each subject of a shard is next looked at, if no record comes first."""

from heapq import heappop, heappush
from math import inf

from stallwatch.shards.subject_state import SubjectState, Terms

SPARE = 32  # superseded times that are not worth a sweep


class Entry(Terms, eq=False):
    """A watch, and all that is kept beside it but not saved."""

    watch: SubjectState
    wake: float = inf


class Timers:
    """A timer may fire early, and is then set again; so only a subject's earliest is kept."""

    def __init__(self) -> None:
        self._posts: dict[float, dict[Entry, None]] = {}
        self._heap: list[float] = []  # those times, and some at which nothing is due any more

    def __len__(self) -> int:
        return len(self._heap)

    def earliest(self) -> float:
        return self._heap[0] if self._heap else inf

    def set(self, post: Entry, wake: float) -> None:
        if wake >= post.wake:
            return
        self.cancel(post)
        post.wake = wake
        if wake in self._posts:
            self._posts[wake][post] = None
            return
        self._posts[wake] = {post: None}
        heappush(self._heap, wake)
        # An idle queue's timer is weeks away, and each of its samples supersedes it.
        if len(self._heap) > 2 * len(self._posts) + SPARE:
            self._heap = sorted(self._posts)

    def cancel(self, post: Entry) -> None:
        if post.wake < inf:
            del self._posts[post.wake][post]
            if not self._posts[post.wake]:
                del self._posts[post.wake]
            post.wake = inf

    def fire(self, until: float) -> list[Entry]:
        fired: list[Entry] = []
        while self._heap and self._heap[0] <= until:
            fired += self._posts.pop(heappop(self._heap), ())
        for post in fired:
            post.wake = inf
        return fired
