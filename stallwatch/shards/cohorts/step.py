"""One step of many calm queues. Each function names the code whose work it does.

Each changes the numbers as a calm step would, and returns for which queues it was one. The
numbers of the others are thrown away.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from stallwatch.detectors.queue.in_flight_growth import FEWEST
from stallwatch.schemas.columns import Floats
from stallwatch.schemas.policy import DEFAULT_OBJECTIVE, HOUR
from stallwatch.series.aligner import COARSEST
from stallwatch.series.liveness import BY_CHANCE, SAME_RATE, SLOWEST_REFRESH
from stallwatch.series.queue import batches, gauges
from stallwatch.series.queue.frames import Frame
from stallwatch.series.queue.metrics import UNCOUNTED_EXITS
from stallwatch.series.queue.pauses import FLOWED_AFTER, TRICKLE
from stallwatch.series.queue.upkeep import MOST_FRAMES
from stallwatch.series.track import (
    CHANGES_KEPT,
    CLOUDWATCH_PERIODS,
    GAPS_KEPT,
    JITTER,
    LONGEST_INTERVAL,
    MISSED_SAMPLES,
)
from stallwatch.shards.cohorts.lesson import too_many
from stallwatch.shards.cohorts.numbers import Mask, Numbers, or_zero, update

Frames = Any  # a Frame whose fields are arrays
Since = Callable[[Floats], Floats]
"""The start of the first earlier frame that ends after each time, or else infinity."""


def absorb(n: Numbers, ends: Floats, raw: Floats, now: float, since: Since) -> tuple[Frames, Mask]:
    """`raw` has a line for each series. Arrivals, batches and lessons are yet to follow."""
    start = n.end.copy()
    values, is_calm = _align(n, ends, raw, now)
    frame: Frames = Frame(*n.likeness.layout.single([*values, None, start, ends, None, {}]))
    if frame.age is not None:
        frame.waiting = np.where((frame.waiting == 1) & (frame.age == 0), 0, frame.waiting)
        update(n.age_moved_at, frame.age != n.age, ends)
        n.age[:] = frame.age
        is_calm &= frame.age < min(n.likeness.interval, gauges.REFRESH)
    is_calm &= _is_live(n, values, frame) & _check_depth(n, frame)
    _complete(n, frame)
    is_calm &= _append(n, frame, since) & _flow(n, frame)
    return frame, is_calm & _is_unsuspicious(n, frame)


def _align(n: Numbers, ends: Floats, raw: Floats, now: float) -> tuple[Floats, Mask]:
    """Track.add, Aligner.slices and Track.read_next."""
    likeness, seconds, values = n.likeness, ends - n.end, raw.copy()
    is_new = (n.gaps < GAPS_KEPT) & (seconds == likeness.interval)
    is_calm = (is_new | (abs(seconds - n.steady_gap) < JITTER)) & (
        seconds < 1.5 * likeness.interval
    )
    is_calm &= ends >= n.end + min(likeness.policy.pause / 10, COARSEST)
    n.gaps[:] += is_new
    update(n.steady_gap, is_new & (n.gaps == GAPS_KEPT), seconds)
    for place in likeness.liveness.totals:
        values[place] -= n.raw[place]
        is_calm &= values[place] >= 0
    short, long = CLOUDWATCH_PERIODS
    for number, place in enumerate(likeness.scraped):
        changed = n.changed[number * CHANGES_KEPT : (number + 1) * CHANGES_KEPT]
        update(changed, raw[place] != n.raw[place], np.vstack([changed[1:], ends]))
        is_short = np.isnan(changed[-3]) | (
            np.diff(changed, axis=0) < long - likeness.interval
        ).any(0)
        values[place] *= seconds / np.maximum(np.where(is_short, short, long), likeness.interval)
    n.delivery[:] = np.minimum(now - n.heard, LONGEST_INTERVAL)
    n.heard[:], n.end[:], n.raw[:] = now, ends, raw
    return values, is_calm


def _is_live(n: Numbers, values: Floats, frame: Frames) -> Mask:
    """Liveness.screen."""
    places, gap = n.likeness.liveness, frame.end - n.changed_at
    others, rates = np.array(places.others([*values])), values[places.rates] / frame.seconds
    are_close = abs(rates - n.rates) <= SAME_RATE * np.maximum(rates, n.rates)
    repeats = (others == n.still).all(0) & are_close.all(0) & ~values[places.totals].any(0)
    refreshes = np.where(values[places.in_period].any(0), BY_CHANCE, 1)
    is_overdue = gap > refreshes * n.refreshes.max(0) - n.likeness.interval / 2
    work = [n.waiting, n.running, frame.arrived, frame.started, frame.succeeded]
    has_work = np.any([each > 0 for each in work if each is not None], 0)
    is_soon = gap <= SLOWEST_REFRESH
    in_a_row = np.where(gap < MISSED_SAMPLES * n.refreshes[1], n.changes + 1, 1)
    update(n.changes, ~repeats, in_a_row * is_soon)
    update(n.refreshes, ~repeats & is_soon, np.array([n.refreshes[1], gap]))
    for line, new in ((n.still, others), (n.rates, rates), (n.changed_at, frame.end)):
        update(line, ~repeats, new)
    may_be_frozen: Mask = repeats & is_overdue & has_work
    return ~may_be_frozen


def _check_depth(n: Numbers, frame: Frames) -> Mask:
    """DepthCheck.check."""
    gauge, arrived, taken = frame.waiting, frame.arrived, frame.started
    if taken is None:
        taken = frame.succeeded + (0 if frame.failed is None else frame.failed)
        taken = taken if frame.running is None else np.maximum(taken + frame.running - n.running, 0)
    least = np.minimum((1 - gauges.MEMORY) * n.flow, arrived)
    fills = (taken < UNCOUNTED_EXITS * least) & (gauge < arrived + gauges.MANY)
    empties = (gauge >= gauges.MANY) & (taken > arrived)
    is_contradicted: Mask = ((gauge == n.waiting) | (gauge == 0)) & (fills | empties)
    has_flow, strayed = (arrived > 0) | (taken > 0), abs(arrived - taken - gauge + n.waiting)
    update(n.flow, has_flow, gauges.MEMORY * n.flow + arrived)
    update(n.unexplained, has_flow, gauges.MEMORY * n.unexplained + strayed)
    n.waiting[:] = gauge
    return ~is_contradicted


def _complete(n: Numbers, frame: Frames) -> None:
    """metrics.complete."""
    if frame.failed is None and frame.started is not None:
        more_running = 0 if frame.running is None else frame.running - n.running
        frame.failed = np.where(frame.started, frame.started - frame.succeeded - more_running, 0)
    frame.finished = frame.succeeded + (0 if frame.failed is None else np.maximum(frame.failed, 0))
    frame.moved = frame.finished > 0


def _append(n: Numbers, frame: Frames, since: Since) -> Mask:
    """QueueUpkeep.append, for a queue that stays prompt."""
    likeness, policy = n.likeness, n.likeness.policy
    has_room = (n.frames < likeness.most_frames) & (n.frames - n.compressed < MOST_FRAMES)
    n.frames[:] += 1
    n.backlogged_since[:] = np.where(
        frame.waiting, np.fmin(n.backlogged_since, frame.start), np.nan
    )
    service = or_zero(n.service)
    n.window[:] = np.maximum(
        max(policy.pause, 2 * likeness.interval), 3 * np.minimum(service, HOUR)
    )
    first = np.minimum(since(frame.end - n.window), frame.start)
    wait = frame.waiting * (frame.end - first) / frame.finished
    objective = policy.objective or np.maximum(service, DEFAULT_OBJECTIVE)
    short = np.minimum(objective, (policy.retention or np.inf) / 2) / 10
    is_prompt: Mask = (frame.waiting == 0) | ((wait > 0) & (wait < short))
    return has_room & is_prompt


def _flow(n: Numbers, frame: Frames) -> Mask:
    """Pauses.step and note_flow."""
    if frame.running is not None:
        n.running[:] = frame.running
    pending, due = frame.waiting + or_zero(n.running), n.usual_throughput[1]
    is_brisk = (frame.finished > 2 * TRICKLE * pending) | (
        frame.finished > TRICKLE * due * frame.seconds
    )
    n.calm_frames[:] += n.flowed == 0
    update(n.flowed, n.calm_frames >= FLOWED_AFTER, 1)
    seconds = np.minimum(frame.seconds, n.likeness.interval) * frame.moved
    n.flowing[:] = (n.flowing + seconds) * frame.moved
    n.flow_since_pause[:] += seconds
    is_flowing: Mask = (pending == 0) | is_brisk
    return is_flowing


def follow_batches(n: Numbers, frame: Frames, waited: Floats) -> Mask:
    """Batches.step. `waited` is the depth before the frame."""
    is_under_way = ~np.isnan(n.batch_began)
    update(n.batch_level, ~is_under_way, n.level)
    most = np.maximum(frame.arrived, frame.waiting - waited)
    is_batch: Mask = most >= batches.LEAST + batches.ABOVE * n.batch_level * frame.seconds
    update(n.batch_began, is_batch & ~is_under_way, frame.start)
    return is_batch | ~is_under_way


def _is_unsuspicious(n: Numbers, frame: Frames) -> Mask:
    """Failures.step, and the first conditions of in_flight_growth.detect."""
    is_piling_up: Mask = (n.running >= FEWEST) & (n.running >= 2 * n.usual_running[1])
    is_piling_up &= ~np.isnan(n.service)
    if frame.failed is None:
        return ~is_piling_up
    is_failing: Mask = frame.failed > too_many(n) * frame.finished
    return ~(is_piling_up | is_failing)
