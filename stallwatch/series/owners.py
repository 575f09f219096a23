"""The labels that a subject takes from its series."""

from collections import Counter
from typing import NamedTuple

from stallwatch.schemas.records import VIA, Pairs
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.shape import Shape

BY_WORKERS = frozenset({Queue.STARTED, Queue.FINISHED, Queue.SUCCEEDED, Queue.FAILED})
NOT_OWNERS = ("job", VIA)  # these say only how the data came


class Owners(NamedTuple):
    """An exporter often belongs to another team than the workers, whose labels win."""

    workers: Pairs = ()
    others: Pairs = ()

    def updated(self, shape: Shape) -> "Owners":
        """Workers that vanish are still the owners: it is they who must be paged."""
        new = shape.plan(_owners)
        return Owners(new.workers or self.workers, new.others or self.others)

    def labels(self) -> dict[str, str]:
        return dict(self.others + self.workers)


def _owners(shape: Shape) -> Owners:
    seen = {True: Counter[tuple[str, str]](), False: Counter[tuple[str, str]]()}
    for signal, _, _, _, origin in shape.names:
        by_workers = signal in BY_WORKERS and VIA not in dict(origin)
        seen[by_workers].update(pair for pair in origin if pair[0] not in NOT_OWNERS)
    return Owners(_commonest(seen[True]), _commonest(seen[False]))


def _commonest(counts: Counter[tuple[str, str]]) -> Pairs:
    return tuple(sorted(dict(sorted(counts, key=lambda pair: (counts[pair], pair))).items()))
