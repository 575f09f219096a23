"""A subject that was active has stopped reporting. This alone is judged in arrival time."""

from stallwatch.detectors.queue.workers_vanished import WorkersVanished
from stallwatch.detectors.source_silent import Silence
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.aligner import Aligner
from stallwatch.series.history import History
from stallwatch.series.queue.past import QueuePast
from stallwatch.series.queue.shared import SharedSignals


def limit(series: Aligner, policy: Policy) -> float:
    """Long enough for a collector to be redeployed, and for three deliveries to be missed."""
    return max(2 * policy.pause, 3.5 * max(series.interval, series.delivery))


def detect(
    series: Aligner, history: History, silent: float, policy: Policy, shared: SharedSignals
) -> Finding | None:
    if silent < limit(series, policy):
        return None
    # Some exporters hide a group as soon as it has no members, and go on reporting its topics.
    if isinstance(history, QueuePast) and (written := _written_since(history, shared)):
        text = (
            f"The group's metrics vanished {duration(silent)} ago,"
            f" and its topics have taken {count(written, 'record')} since."
        )
        return WorkersVanished(text=text, since=series.newest, value=written).finding()
    text = (
        f"No sample has come for {duration(silent)}; one is due every {duration(series.interval)}."
    )
    return Silence(text=text, since=series.newest, value=silent, expected=series.interval).finding()


def _written_since(queue: QueuePast, shared: SharedSignals) -> float:
    """By partitions whose topic was still reported well after the group was."""
    if shared.offsets_at < queue.now.end + 2 * queue.interval:
        return 0
    return sum(
        max(0, (shared.offset(Queue.END_OFFSET, name) or 0) - partition.marks[-1][1])
        for name, partition in queue.partitions.items()
    )
