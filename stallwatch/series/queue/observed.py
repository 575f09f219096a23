"""Turns a queue's slices or job events into the frames of its history."""

from collections.abc import Iterable

from msgspec import field

from stallwatch.schemas.findings import Facts
from stallwatch.schemas.policy import MINUTE, Policy
from stallwatch.schemas.records import JobEvent, Sample
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue import metrics
from stallwatch.series.queue.deaths import Deaths
from stallwatch.series.queue.history import QueueHistory
from stallwatch.series.queue.layout import layout_of
from stallwatch.series.queue.partitions import fill_from_offsets
from stallwatch.series.queue.retries import Retries
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.queue.watermark import JobWatermark
from stallwatch.series.slices import Slice

CHECK_IN = 15 * MINUTE  # how often a healthy queue tells the correlator its numbers
TABLE_READ = frozenset({Queue.HEARTBEAT, Queue.SNAPSHOT, Queue.UNFOLLOWED})


class ObservedQueue(QueueHistory):
    is_total: bool = False  # it stands for all the queues of its cluster
    watermark: JobWatermark | None = None  # for a queue that sends job events
    deaths: Deaths = field(default_factory=Deaths)
    retries: Retries | None = None

    def absorb(self, piece: Slice, policy: Policy, shared: SharedSignals) -> None:
        layout, before = piece.shape.plan(layout_of), self.now if self.now.end else None
        self.interval, self.shared_service = piece.interval, shared.service
        if (signals := layout.signals) is not self.reported:
            self.reported = signals if signals >= self.reported else signals | self.reported
        if layout.stated or self.stated:
            self.stated = {signal: piece.greatest(signal) or 0 for signal in layout.stated}
        frame = layout.frame(piece, shared.running_during(piece) if shared.running else None)
        if frame.retrying is not None or self.retries:
            self.retries = (self.retries or Retries()).after(piece)
        if layout.by_partition:
            fill_from_offsets(frame, piece, self.partitions, shared)
        if layout.from_producers_alone:
            self.arrived_unmeasured += frame.arrived or 0
        else:
            self.last_measured, self.arrived_unmeasured = piece.end, 0
        metrics.complete(frame, before, self.stated.get(Queue.LONGEST_RUN))
        if frame.waiting is None and not self.measures(Queue.WAITING):
            frame.waiting = metrics.estimate_waiting(frame, before)
        if self.dead_letter_of is not None:
            frame = self.deaths.in_dead_letter_queue(frame, before, self.measures(Queue.ARRIVED))
        elif frame.dead is not None:
            self.deaths.count(frame, before)
        self.append(frame, policy)
        if self.is_total:
            shared.note_running(piece.end, frame.running, self.baseline.service)

    def takes(self, record: Sample | JobEvent) -> bool:
        return isinstance(record, JobEvent) or record.series.signal in TABLE_READ

    def take(
        self, record: Sample | JobEvent, arrived: float, policy: Policy, shared: SharedSignals
    ) -> Iterable[float] | None:
        watermark = self.watermark = self.watermark or JobWatermark()
        if watermark.take_within_frame(record, arrived, self, policy):
            return ()
        if not watermark.accepts(record.ts):
            return None
        return watermark.take(record, arrived, self, policy, shared)

    def note(self, sample: Sample) -> bool:
        if sample.series.signal == Queue.DEAD_LETTER_OF:
            self.dead_letter_of = dict(sample.series.labels).get("queue", "")
        elif self.watermark:
            self.stated[sample.series.signal] = sample.value
        else:
            return False
        return True

    @property
    def has_own_steps(self) -> bool:
        return self.watermark is not None

    def next_step(self, policy: Policy) -> float:
        assert self.watermark
        return self.watermark.due(self, policy)

    def step(self, policy: Policy, shared: SharedSignals) -> float:
        assert self.watermark
        return self.watermark.cut_next(self, policy, shared)

    def resume(self, blind_for: float) -> None:
        if self.watermark:
            self.watermark.resume(blind_for)

    def vitals(self) -> Facts:
        vitals = super().vitals()
        return self.retries.vitals() | vitals if self.retries else vitals

    def report_every(self, policy: Policy) -> float:
        """Queues that share workers are diagnosed by one another's numbers."""
        if self.retries and not self.measures(Queue.FINISHED):
            return 0  # its retries may be what names the failures of all queues
        shares_workers = self.now.all_running is not None or self.is_total
        busy_worker = self.jobs is not None and self.now.waiting
        return policy.pause / 3 if shares_workers or busy_worker else CHECK_IN
