"""The wait for work, against its objective."""

from msgspec.structs import replace

from stallwatch.detectors.queue.load import Load, rates
from stallwatch.schemas.phrases import duration, number
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.batches import Backlog
from stallwatch.series.queue.climb import climb
from stallwatch.series.queue.frames import KindTally, Span, dominant
from stallwatch.series.queue.metrics import HEAD_NOT_MOVING
from stallwatch.series.queue.past import TREND, QueuePast


class AgeTrend(Load, kw_only=True):
    """The wait has broken its objective, or is sure to."""

    detector = "age_trend"
    head_still: bool = False


def detect(queue: QueuePast, policy: Policy) -> AgeTrend | None:
    now = queue.now
    if queue.is_prompt or not (now.age if now.waiting is None else now.waiting):
        return None
    capacity, objective = queue.capacity(), queue.objective(policy)
    wait = queue.wait(now, capacity)
    if capacity == 0 or (wait is not None and wait < objective / 4):
        return None
    if queue.pausing():
        return None
    return _growing(queue, policy, wait) or _breached(queue, policy, capacity)


def _level(queue: QueuePast) -> str:
    return "age" if queue.now.waiting is None else "waiting"


def _growing(queue: QueuePast, policy: Policy, wait: float | None) -> AgeTrend | None:
    now, objective = queue.now, queue.objective(policy)
    level = _level(queue)
    found = climb(queue.last(max(TREND, 2 * queue.window), queue.interrupted_until), level)
    if found is None or found[0].seconds < max(policy.pause, 3 * queue.stalls.cadence):
        return None
    span, rise = found
    size: float = getattr(now, level)
    if level == "age" and rise >= HEAD_NOT_MOVING * span.seconds:
        return None  # one batch that is being worked off ages like this too
    if wait is None:  # depth alone cannot tell the wait, only that it has been growing for long
        if span.seconds < 2 * objective or rise < max(20, size / 2):
            return None
        text = f"The backlog grew by {number(rise)} in {duration(span.seconds)} without a break."
        return replace(_load(queue, span, span.start), text=text, value=size)
    # The further the wait is from its objective, the longer a surge has to pass by itself.
    sure = wait >= objective / 3 and wait / objective * span.seconds >= 1.5 * policy.pause
    slope = wait * rise / size / span.seconds
    if not sure or rise < 5 or (objective - wait) / slope > 4 * objective:
        return None
    text = (
        f"The wait for new work has grown to about {duration(wait)} in {duration(span.seconds)};"
        f" the objective is {duration(objective)}."
    )
    trend = replace(_load(queue, span, span.start), wait=wait)
    if (now.age or 0) < objective:
        # Work that is queued when the wait reaches the objective has still to wait that long.
        late = (objective - wait) / slope + objective
        trend.breach_in_seconds = max(late, objective - (now.age or 0))
    return replace(trend, text=text, value=wait, expected=objective)


def _breached(queue: QueuePast, policy: Policy, capacity: float | None) -> AgeTrend | None:
    """Too long a wait, for longer than a deploy or an autoscaler takes."""
    now, objective = queue.now, queue.objective(policy)
    after = 0 if now.waiting is None else queue.interrupted_until
    frames = queue.last(max(policy.pause, 1.5 * queue.stalls.cadence) + queue.interval, after)
    if now.end - frames[0].end < policy.pause:
        return None
    waits = [queue.wait(frame, capacity) or 0 for frame in frames]
    span = Span(frames[1:])
    measured = capacity is not None and (span.total("finished") or 0) >= 10
    foreseen = measured and min(waits) >= objective
    # Age alone misleads: it may count a long job in flight, or an old job that was put back.
    aged = (now.age or 0) >= objective and min(waits) >= objective / 4
    first, last = (getattr(frame, _level(queue)) or 0 for frame in (frames[0], now))
    drain = last * span.seconds / (first - last) if last < first else None
    if not (foreseen or aged) or (drain is not None and drain < policy.pause):
        return None
    since = max(queue.backlogged_since or now.end - (now.age or 0), after)
    trend = replace(_load(queue, span, since), wait=waits[-1], growing=False, drain_seconds=drain)
    if now.waiting is None:
        trend.head_still = last - first >= HEAD_NOT_MOVING * span.seconds
    if aged:
        text = f"The oldest work has waited {duration(now.age or 0)}"
    else:
        text = f"New work has about {duration(waits[-1])} to wait"
        if now.age is not None:
            trend.breach_in_seconds = objective - now.age
    text += f"; the objective is {duration(objective)}."
    return replace(trend, text=text, value=now.age if aged else waits[-1], expected=objective)


def _load(queue: QueuePast, span: Span, since: float) -> AgeTrend:
    """The load behind the backlog, and any kind that stands out in it."""
    found = Backlog(since or span.start, queue.now.end, queue.now.waiting or 0, throughput=0)
    trend = AgeTrend(text="", since=since, growing=True, **rates(queue, span))
    trend.precedents = queue.batches.precedents(found)
    whole = Span(queue.last(queue.now.end - (since or span.start)))
    kinds, norms = whole.kinds(), queue.norms.kinds
    trend.timed = any(tally.timed for tally in kinds.values())
    if len(kinds.keys() | norms.keys()) < 2:
        return trend

    def usual_work(kind: str, tally: KindTally) -> float:
        usual = norms[kind].service.usual() if kind in norms else None
        return tally.timed * (usual or queue.norms.service or 0)

    def usual_arrivals(kind: str) -> float:
        return (norms[kind].arrivals.usual() or 0) * whole.seconds if kind in norms else 0

    slow = dominant((k, t.work_seconds - usual_work(k, t)) for k, t in kinds.items())
    if slow and kinds[slow].timed and kinds[slow].work_seconds >= 2 * usual_work(slow, kinds[slow]):
        trend.slow_kind = slow
        trend.slow_kind_service = kinds[slow].work_seconds / kinds[slow].timed
        trend.slow_kind_usual = usual_work(slow, kinds[slow]) / kinds[slow].timed
    flood = dominant((kind, tally.arrived - usual_arrivals(kind)) for kind, tally in kinds.items())
    if flood and norms and kinds[flood].arrived >= 2 * usual_arrivals(flood):
        trend.flooding_kind = flood
    return trend
