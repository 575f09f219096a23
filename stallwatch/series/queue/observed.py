"""Turns a queue's slices or job events into the frames of its history."""

from collections.abc import Iterable
from statistics import median

from msgspec import field

from stallwatch.schemas.findings import Facts
from stallwatch.schemas.phrases import listing
from stallwatch.schemas.policy import MINUTE, Policy
from stallwatch.schemas.records import JobEvent, Sample
from stallwatch.schemas.vocabulary import TABLE_READ, Queue
from stallwatch.series.liveness import SLOWEST_REFRESH
from stallwatch.series.queue import celery, channels, metrics
from stallwatch.series.queue.copies import Copies, copied
from stallwatch.series.queue.deaths import Deaths
from stallwatch.series.queue.gauges import MANY, AgeCheck, DepthCheck
from stallwatch.series.queue.history import QueueHistory
from stallwatch.series.queue.layout import layout_of
from stallwatch.series.queue.offsets import Offsets
from stallwatch.series.queue.retries import Retries
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.series.queue.watermark import JobWatermark
from stallwatch.series.slices import Slice

CHECK_IN = 15 * MINUTE  # how often a healthy queue tells the correlator its numbers
FLOWS = (Queue.ARRIVED, Queue.STARTED, Queue.FINISHED, Queue.SUCCEEDED)
FLOWING = 5  # frames


class ObservedQueue(QueueHistory):
    is_total: bool = False  # it stands for all the queues of its cluster
    watermark: JobWatermark | None = None  # for a queue that sends job events
    lacks_members: bool = False  # a consumer group that has never been seen with one
    offsets: Offsets | None = None
    celery_counts: bool = False  # its workers' events are on
    copies: Copies | None = None
    depth_check: DepthCheck = field(default_factory=DepthCheck)
    age_check: AgeCheck = field(default_factory=AgeCheck)
    deaths: Deaths = field(default_factory=Deaths)
    retries: Retries | None = None
    silent_channels: dict[str, float] | None = None

    def absorb(self, piece: Slice, policy: Policy, shared: SharedSignals) -> None:
        layout, before = piece.shape.plan(layout_of), self.now if self.now.end else None
        if layout.needs_sifting or self.silent_channels or self.copies:
            piece = self._sifted(piece)
            layout = piece.shape.plan(layout_of)
        self.interval, self.shared_service = piece.interval, shared.service
        if (signals := layout.signals) is not self.reported:
            self.reported = signals if signals >= self.reported else signals | self.reported
        kept = None
        if layout.stated or self.stated:
            kept, self.stated = self.stated.get(Queue.KEPT), {}
            for signal in layout.stated:
                self.stated[signal] = piece.greatest(signal) or 0
        if self.silent_channels:
            self.stated[Queue.LONGEST_RUN] = max(self.silent_channels.values())
        frame = layout.frame(piece, shared.running_during(piece) if shared.running else None)
        if frame.retrying is not None or self.retries:
            self.retries = (self.retries or Retries()).after(piece)
        if self.lacks_members:
            # Flink and Spark assign their partitions themselves, and only commit to the group.
            self.lacks_members, frame.workers = not frame.workers, frame.workers or None
        if layout.by_partition:
            self.offsets = self.offsets or Offsets()
            self.offsets.fill(frame, piece, self.partitions, shared)
        elif self.dead_letter_of is None:
            self.depth_check.check(frame, before)
        if layout.from_producers_alone:
            self.arrived_unmeasured += frame.arrived or 0
        else:
            self.last_measured, self.arrived_unmeasured = piece.end, 0
        metrics.complete(frame, before, self.stated.get(Queue.LONGEST_RUN))
        if frame.moved is None and kept is not None and before and frame.seconds:
            frame.moved = metrics.moved_by_kept(
                frame, before, self.stated.get(Queue.KEPT, 0) - kept
            )
        if not (self.partitions or self.depth_check.is_doubted):
            self.age_check.check(frame, before, piece.interval)
        if frame.waiting is None and not self.measures(Queue.WAITING):
            frame.waiting = metrics.estimate_waiting(frame, before)
        if self.dead_letter_of is not None:
            frame = self.deaths.in_dead_letter_queue(frame, before, self.measures(Queue.ARRIVED))
        elif frame.dead is not None:
            self.deaths.count(frame, before)
        self.append(frame, policy)
        if self.is_total:
            shared.note_running(piece.end, frame.running, self.baseline.service)
            self.learned_until = max(self.learned_until, shared.unusual_until)
        elif self.learned_until > piece.start and Queue.FINISHED not in self.reported:
            shared.unusual_until = max(shared.unusual_until, self.learned_until)

    def _sifted(self, piece: Slice) -> Slice:
        """Without what is counted twice, or frozen."""
        if self.silent_channels or piece.shape.plan(channels.acks_by_channel):
            self.silent_channels = channels.silent_channels(piece, self.silent_channels or {})
        if piece.shape.plan(celery.has_broker):
            self.celery_counts = self.celery_counts or celery.celery_counts(piece)
            piece = celery.counted_once(piece, self.celery_counts)
        if self.copies or piece.shape.plan(copied):
            self.copies = self.copies or Copies()
            piece = self.copies.live(piece)
        return piece

    def must_move(self, piece: Slice, since: float, was_noisy: bool, shared: SharedSignals) -> bool:
        now = self.now
        if self.dead_letter_of is not None or (self.partitions and shared.offsets_moved_at > since):
            return False
        counted = [n for signal in FLOWS if (n := piece.events(signal)) is not None]
        if now.waiting and (age := piece.greatest(Queue.OLDEST_AGE)):
            # Only on a queue that flows can an age come up again.
            stands = not any(counted) if counted else age > 2 * piece.interval
            return stands or was_noisy
        has_work = now.waiting or now.running or any(counted)
        return bool(was_noisy and has_work and now.workers != 0) and self._flowed_until(since)

    def _flowed_until(self, end: float) -> bool:
        """Whether work came and went in full flow to the last. A real stop has a ragged edge."""
        frames = self.last(self.now.end - end + SLOWEST_REFRESH)
        frames = [f for f in frames if f.end <= end and (f.arrived or f.finished)][-FLOWING:]
        if len(frames) < 2 or frames[-1].end != end:
            return False
        flows = [n or 0 for frame in frames for n in (frame.arrived, frame.finished)]
        return min(flows) >= MANY and min(flows[-2:]) >= median(flows) / 2

    @property
    def never_sleeps(self) -> bool:
        """MSK tells only the lag, which is next to nothing while a group keeps up."""
        return self.offsets is not None and self.offsets.is_msk

    def caveats(self) -> list[str]:
        caveats = self.offsets.caveats() if self.offsets else []
        if Queue.KEPT in self.stated and self.now.finished is None and self.now.running:
            caveats.append(
                "Nothing counts this queue's finished jobs. If they are removed as fast as they"
                " come, workers that are only overloaded look the same as stuck ones."
            )
        if self.depth_check.is_doubted:
            caveats.append(self.depth_check.doubt(self.now.waiting or 0))
        if self.age_check.is_doubted:
            caveats.append(self.age_check.doubt())
        if self.copies and self.copies.frozen:
            reporters = listing(sorted(self.copies.frozen))
            caveats.append(f"The gauges of {reporters} are frozen, and were left out.")
        return caveats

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
