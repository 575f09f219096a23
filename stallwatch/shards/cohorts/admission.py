"""Which queues are calm: nothing is under way in them that the arrays would not follow."""

from collections.abc import Hashable
from math import inf

from msgspec.structs import replace

from stallwatch.detectors.queue.screen import REVIEWS
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Form
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.history import NEW_NORMAL
from stallwatch.series.queue.layout import layout_of
from stallwatch.series.queue.observed import ObservedQueue
from stallwatch.series.queue.past import TREND
from stallwatch.series.queue.ring_buffer import COLUMNS
from stallwatch.series.shape import Shape
from stallwatch.series.track import GAPS_KEPT
from stallwatch.shards.cohorts.numbers import Likeness
from stallwatch.shards.entry import Entry
from stallwatch.shards.routing import INTERLOCKED
from stallwatch.shards.subject_state import recovery_time

NEEDED = {Queue.ARRIVED, Queue.SUCCEEDED, Queue.WAITING}
FOLLOWED = NEEDED | {Queue.STARTED, Queue.FAILED, Queue.EMPTY_POLLS, Queue.RUNNING}
FOLLOWED |= {Queue.OLDEST_AGE, Queue.WORKERS, Queue.DELAYED}
SHORTEST_INTERVAL = 10  # seconds; the arrays hold 25 minutes of frames


def _is_plain(shape: Shape) -> bool:
    """Whether it has one series for each field of a frame, and no kinds or partitions."""
    layout = shape.plan(layout_of)
    is_parted = layout.summed or layout.by_kind is not None or layout.by_partition
    is_odd = layout.needs_sifting or shape.having(Form.RATE, Form.SUMMED)
    is_whole = len(shape.names) == len(shape.columns)
    return NEEDED <= layout.signals <= FOLLOWED and is_whole and not (is_parted or is_odd)


def key_of(entry: Entry) -> Hashable:
    """The same for queues that could share a cohort, and None for one that is in none."""
    shape, policy = entry.shape, entry.policy
    if shape is None or not shape.plan(_is_plain) or policy.rules:
        return None
    if entry.subject.system in INTERLOCKED or entry.state.aligner.interval < SHORTEST_INTERVAL:
        return None
    limits = policy.pause, policy.objective, policy.retention, policy.failure_share
    return shape, entry.state.aligner.interval, limits


def likeness_of(entry: Entry) -> Likeness:
    """Of a queue that `is_calm`."""
    state = entry.state
    assert entry.shape and isinstance(state.history, ObservedQueue)
    known = [name for name in COLUMNS if getattr(state.history.now, name) is not None]
    return Likeness(entry.shape, state.aligner.interval, entry.policy, known)


def is_calm(entry: Entry, now: float) -> bool:
    """Of one that has a key, and has just been evaluated."""
    state, policy = entry.state, entry.policy
    queue, liveness = state.history, state.liveness
    recovery = 0 if state.only_new else recovery_time(policy)
    return (
        isinstance(queue, ObservedQueue)
        and _is_in_step(entry, now)
        and _has_nothing_under_way(queue, policy)
        and state.reported > state.unwell + recovery
        and not (state.findings or state.rivals or state.rules or state.broker_queue)
        and state.blind_since is None
        and liveness.withheld_since is None
        and not liveness.is_proven
        and queue.now.end == state.aligner.cut > queue.now.start
        and not _review_finds_something(queue, policy)
    )


def _review_finds_something(queue: ObservedQueue, policy: Policy) -> bool:
    """Whether the hourly review would find any. That changes only when a day or a backlog ends."""
    reviewed = replace(queue, is_reviewed=True)
    return any(detect(reviewed, policy) for detect in REVIEWS)


def _is_in_step(entry: Entry, now: float) -> bool:
    aligner = entry.state.aligner
    if len(aligner.tracks) != 1:
        return False
    (track,) = aligner.tracks
    is_regular = len(track.gaps) < GAPS_KEPT and set(track.gaps) == {track.interval}
    return (
        track.shape is entry.shape
        and track.times == [aligner.cut] == [aligner.newest]
        and track.heard == aligner.heard == entry.state.heard == now
        and track.interval == aligner.interval
        and (is_regular or track.steady_gap < inf)
    )


def _has_nothing_under_way(queue: ObservedQueue, policy: Policy) -> bool:
    if not queue.is_prompt or queue.pauses.current or queue.backlogs.current:
        return False
    failures, baseline, now = queue.failures, queue.baseline, queue.now
    depth, age = queue.depth_check, queue.age_check
    under_way = (
        (queue.arrivals.lull, queue.batches.period, queue.dead_letters.rise, queue.peak_depth),
        (failures.overall, failures.kinds, queue.long_runs.head, queue.long_runs.longest),
        (depth.frames, depth.owed, depth.is_doubted, age.empty, age.is_doubted, queue.is_amended),
    )
    special = (
        (queue.jobs, queue.watermark, queue.offsets, queue.partitions, queue.copies, queue.retries),
        (queue.stated, queue.silent_channels, queue.is_total, queue.lacks_members, queue.ordered),
        (baseline.kinds, baseline.overall.longest, *(frame.kinds for frame in queue.recent)),
    )
    return (
        not any(map(any, under_way + special))
        and {queue.unproven_since, queue.dead_letter_of, queue.shared_service, now.all_running}
        == {None}
        and age.jumped_to == inf
        and queue.wait_drift.day == queue.failure_drift.day
        and queue.maintained_until < now.end
        and now.end - queue.faulty_until > max(NEW_NORMAL, TREND + policy.resolve_after)
    )
