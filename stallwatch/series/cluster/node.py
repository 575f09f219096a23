"""One broker or controller."""

from collections.abc import Callable, Container, Iterable
from typing import TypeVar

from msgspec import Struct, field

from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster.gauge import Gauge
from stallwatch.series.cluster.readings import ticking, total
from stallwatch.series.cluster.requests import (
    FAILURES,
    TIMED,
    Failing,
    Failures,
    Latency,
    Timing,
    failings,
    timings,
)
from stallwatch.series.pending import Pending
from stallwatch.series.shape import Shape
from stallwatch.series.slices import Slice

G = TypeVar("G", bound=Gauge)
COUNTS = (Broker.UNDER_REPLICATED, Broker.UNDER_MIN_ISR, Broker.PARTITIONS, Broker.LEADERS)
BROKER_SIGNALS = (Broker.ISR_SHRINKS, Broker.OFFLINE_LOG_DIRS, Broker.BYTES_IN)
"""With COUNTS, what neither a dedicated controller nor kafka_exporter reports."""


class _Reports:
    """What one node reports, and where."""

    def __init__(self, shape: Shape) -> None:
        columns = shape.columns
        counts = {s: [c.place for c in columns.get(s, ()) if not c.labels] for s in COUNTS}
        self.counts = [(signal, places[0]) for signal, places in counts.items() if places]
        self.as_broker = bool(self.counts) or any(signal in columns for signal in BROKER_SIGNALS)
        parked = columns.get(Broker.PURGATORY, ())
        self.purgatory = [(column.labels.get("request", ""), column.place) for column in parked]
        self.timings, self.failings = timings(shape), failings(shape)


class Node(Struct, gc=False):
    first_seen: float
    is_broker: bool = False
    is_controller: bool = False  # active or standby
    is_newcomer: bool = True  # it may yet turn out to be an old node at a new address
    away_since: float | None = None
    outages: list[float] = field(default_factory=list)  # the last few times that it was down
    returned_at: float = 0
    complained_at: float = 0  # when it last had, as a leader, a follower out of sync
    drained: bool = False
    counts: dict[str, float] = field(default_factory=dict)
    purgatory: dict[str, float] = field(default_factory=dict)
    dead_disk: Pending = field(default_factory=Pending)
    refused_isr_changes: Pending = field(default_factory=Pending)
    latencies: dict[str, Latency] = field(default_factory=dict)
    failures: dict[str, Failures] = field(default_factory=dict)

    def absorb(self, own: Slice, policy: Policy, cluster_is_busy: bool) -> None:
        reports, values = own.shape.plan(_Reports), own.values
        self.counts = {signal: values[place] for signal, place in reports.counts}
        self.is_broker |= reports.as_broker
        self.is_controller |= own.has(Broker.ACTIVE_CONTROLLERS)
        if self.counts.get(Broker.UNDER_REPLICATED) or ticking(own, Broker.ISR_SHRINKS):
            self.complained_at = own.end
        if Broker.PARTITIONS in self.counts:
            self.drained = self.counts[Broker.PARTITIONS] == 0
        elif (taken_in := total(own, Broker.BYTES_IN)) is not None:
            self.drained = taken_in == 0 and cluster_is_busy

        if dead := own.greatest(Broker.OFFLINE_LOG_DIRS):
            self.counts[Broker.OFFLINE_LOG_DIRS] = dead
        self.dead_disk.mark(None if dead is None else dead > 0, own)
        self.refused_isr_changes.mark(ticking(own, Broker.FAILED_ISR_UPDATES) > 0, own)
        self.purgatory = {request: values[place] for request, place in reports.purgatory}
        self._time_requests(own, reports.timings, policy)
        self._count_failures(own, reports.failings if own.seconds else {})

    def _time_requests(self, own: Slice, timings: dict[str, Timing], policy: Policy) -> None:
        if not self.latencies.keys() >= timings.keys():
            self.latencies = _with_new(self.latencies, timings, TIMED, Latency)
        for request, latency in self.latencies.items():
            if timing := timings.get(request):
                latency.absorb(own, timing, policy)
            else:
                latency.miss(own)

    def _count_failures(self, own: Slice, failings: dict[str, Failing]) -> None:
        if not self.failures.keys() >= failings.keys():
            self.failures = _with_new(self.failures, failings, FAILURES, Failures)
        for kind, failures in self.failures.items():
            if failing := failings.get(kind):
                failures.absorb(own, failing, kind)
            else:
                failures.miss(own)

    def note_outage(self) -> None:
        if self.away_since is not None and self.away_since not in self.outages:
            self.outages = [*self.outages[-2:], self.away_since]

    def gauges(self) -> list[Gauge]:
        return [*self.latencies.values(), *self.failures.values()]


def _with_new(
    gauges: dict[str, G], reported: Container[str], order: Iterable[str], new: Callable[[], G]
) -> dict[str, G]:
    return {name: gauges.get(name) or new() for name in order if name in gauges or name in reported}
