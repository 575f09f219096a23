"""A subject that was active has stopped reporting. This alone is judged in arrival time."""

from stallwatch.detectors.queue.workers_vanished import WorkersVanished
from stallwatch.detectors.source_silent import Silence
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.aligner import Aligner
from stallwatch.series.history import History
from stallwatch.series.liveness import Liveness
from stallwatch.series.queue.observed import ObservedQueue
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
    if isinstance(history, ObservedQueue) and (written := _written_since(history, shared)):
        text = (
            f"The group's metrics vanished {duration(silent)} ago,"
            f" and its topics have taken {count(written, 'record')} since."
        )
        return WorkersVanished(text=text, since=series.newest, value=written).finding()
    text = (
        f"No sample has come for {duration(silent)}; one is due every {duration(series.interval)}."
    )
    found = Silence(text=text, since=series.newest, value=silent, expected=series.interval)
    if isinstance(history, ObservedQueue) and history.offsets and history.offsets.is_msk:
        found.msk = list(history.offsets.reporters)
        latest = max(shared.groups_at.get(reporter, 0) for reporter in found.msk)
        found.other_groups_report = latest > series.newest + 2 * series.interval
    return found.finding()


def frozen(series: Aligner, liveness: Liveness, policy: Policy) -> Finding | None:
    since = liveness.changed_at
    seconds, longest = series.cut - since, max(limit(series, policy), 2.5 * liveness.refresh)
    if liveness.withheld_since is None or seconds < longest:
        return None
    text = f"Samples still come, but not one of their numbers has changed for {duration(seconds)}."
    return Silence(text=text, since=since, value=seconds, is_frozen=True).finding()


def _written_since(queue: ObservedQueue, shared: SharedSignals) -> float:
    """By partitions whose topic was still reported well after the group was."""
    if shared.offsets_at < queue.now.end + 2 * queue.interval:
        return 0
    reporters = queue.offsets.reporters if queue.offsets else ()
    return sum(
        max(0, end.value - partition.marks[-1][1])
        for name, partition in queue.partitions.items()
        if (end := shared.offset(Queue.END_OFFSET, name, reporters))
    )
