"""Which kind is filling a retry set. Where failures are counted only in all, this names it."""

from msgspec import Struct

from stallwatch.schemas.findings import Facts
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.frames import dominant
from stallwatch.series.slices import Slice


class Retries(Struct):
    counts: dict[tuple[str, str], float] = {}  # by kind and error
    usual: dict[tuple[str, str], float] = {}  # follows the count down at once, and up in an hour

    def after(self, piece: Slice) -> "Retries | None":
        """None if no retry set is reported."""
        self.counts = {
            (each.labels.get("kind", ""), each.labels.get("error", "")): piece.values[each.place]
            for each in piece.shape.columns.get(Queue.RETRYING, ())
        }
        share = min(1, piece.seconds / HOUR) if piece.seconds else 1
        before = self.usual
        self.usual = {
            key: min(count, before.get(key, 0) + share * (count - before.get(key, 0)))
            for key, count in self.counts.items()
        }
        return self if self.counts else None

    def vitals(self) -> Facts:
        growth = {key: count - self.usual[key] for key, count in self.counts.items()}
        if not any(growth.values()):
            return {}
        vitals: Facts = {"new_retries": sum(growth.values())}
        for place, name in enumerate(("retrying_kind", "retrying_error")):
            by_name: dict[str, float] = {}
            for key, amount in growth.items():
                by_name[key[place]] = by_name.get(key[place], 0) + amount
            if most := dominant(by_name.items()):
                vitals[name] = most
        return vitals
