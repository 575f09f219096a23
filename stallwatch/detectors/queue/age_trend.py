"""The wait for work, against what the queue tolerates."""

from msgspec.structs import replace

from stallwatch.baselines.surprise import threshold, trend_surprise
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.queue.load import Load, rates
from stallwatch.schemas.phrases import duration, number
from stallwatch.schemas.policy import DEFAULT_OBJECTIVE, Policy
from stallwatch.series.queue import limits
from stallwatch.series.queue.backlogs import MARGIN
from stallwatch.series.queue.climb import climb
from stallwatch.series.queue.frames import KindTally, Span, dominant
from stallwatch.series.queue.metrics import HEAD_NOT_MOVING
from stallwatch.series.queue.past import ENOUGH_FINISHES, TREND, QueuePast

WAIT, AGE = Measure("Wait for new work"), Measure("Age of the oldest work")
DEPTH, GROWTH = Measure("Depth", "count"), Measure("Time for which the backlog has grown")


class AgeTrend(Load, kw_only=True):
    """The wait has passed what is tolerated, or is sure to."""

    detector = "age_trend"
    head_still: bool = False


def detect(queue: QueuePast, policy: Policy) -> AgeTrend | NearMiss | None:
    now = queue.now
    if queue.is_prompt or not (now.age if now.waiting is None else now.waiting):
        is_old = now.age and now.age >= (policy.objective or DEFAULT_OBJECTIVE)
        return _only_old(queue, policy) if is_old else None
    if queue.pausing():
        return None  # that is judged as a pause
    if not policy.objective and queue.backlogs.is_scaling(policy):
        rule = "More workers have come before in such a case, and there is time for them yet."
        return AGE.held(queue.waited(), limits.tolerated_wait(queue, policy), rule)
    speed = queue.speed(policy)
    if (wait := queue.wait(now, speed)) is None:
        return None if speed == 0 else _deepening(queue, policy)
    limit = limits.tolerated_wait(queue, policy)
    if speed and queue.waited() >= limit > limits.longest_round(queue, policy) > 0:
        return _left_over(queue, policy, limit, wait)
    if speed == 0:
        return None
    if wait < limit / 4:
        return _only_old(queue, policy) if (now.age or 0) >= limit else None
    # A queue that is used to backlogs sees them grow every time, and then stop growing.
    is_used_to_it = limit > MARGIN * limits.objective(queue, policy)
    growing = None if is_used_to_it else _growing(queue, policy, limit, wait)
    return growing or _breached(queue, policy, limit, speed)


def _only_old(queue: QueuePast, policy: Policy) -> NearMiss:
    rule = "New work hardly waits, and one old message is no backlog."
    if not queue.now.waiting:
        rule = "Nothing waits to be picked up: an age can count work in flight, delayed or retried."
    return AGE.held(queue.now.age or 0, limits.tolerated_wait(queue, policy), rule)


def _level(queue: QueuePast) -> str:
    return "age" if queue.now.waiting is None else "waiting"


def _climb(queue: QueuePast) -> tuple[Span, float] | None:
    return climb(queue.last(max(TREND, 2 * queue.window), queue.interrupted_until), _level(queue))


def _against(queue: QueuePast, policy: Policy, limit: float) -> str:
    is_learned = limit > limits.objective(queue, policy)
    return f"{'its habits allow' if is_learned else 'the objective is'} {duration(limit)}."


def _deepening(queue: QueuePast, policy: Policy) -> AgeTrend | NearMiss | None:
    """Depth alone cannot tell the wait, only that it has doubled, and for long, to a new height."""
    size, found = queue.now.waiting or 0, _climb(queue)
    if found is None:
        return None
    span, rise = found
    if span.seconds < (long := 2 * limits.objective(queue, policy)) or rise < size / 2:
        return GROWTH.held(span.seconds, long, "With depth alone, it must double over that long.")
    if size <= (deep := queue.depths.limit_at(span.start, limits.depth_prior(policy), TREND)):
        return DEPTH.held(size, deep, "It must pass the depths that are usual here.")
    # Noise about a level cannot reach a new height, but a queue that is new has none yet.
    frames = queue.last(span.seconds + queue.interval)
    points = [(frame.end, frame.waiting) for frame in frames if frame.waiting is not None]
    if not queue.depths.usual and trend_surprise(points) < threshold(policy.false_pages, TREND):
        return DEPTH.held(size, deep, "No depth is usual yet, and this rise could be noise.")
    change = f"from {number(size - rise)} to {number(size)}"
    text = f"The backlog grew {change} in {duration(span.seconds)}."
    return replace(_load(queue, policy, span, span.start), text=text, value=size)


def _growing(queue: QueuePast, policy: Policy, limit: float, wait: float) -> AgeTrend | None:
    now, found = queue.now, _climb(queue)
    if found is None or found[0].seconds < policy.pause:
        return None
    span, rise = found
    if _level(queue) == "age" and rise >= HEAD_NOT_MOVING * span.seconds:
        return None  # one batch that is being worked off ages like this too
    # The further the wait is from its limit, the longer a surge has to pass by itself.
    sure = wait >= limit / 3 and wait / limit * span.seconds >= 1.5 * policy.pause
    slope = wait * rise / getattr(now, _level(queue)) / span.seconds
    if not sure or rise < 5 or (limit - wait) / slope > 4 * limit:
        return None
    text = f"The wait for new work has grown to about {duration(wait)} in {duration(span.seconds)};"
    trend = replace(_load(queue, policy, span, span.start), wait=wait, value=wait, expected=limit)
    if (now.age or 0) < limit:
        # Work that is queued when the wait reaches the limit has still to wait that long.
        trend.breach_in_seconds = max((limit - wait) / slope + limit, limit - (now.age or 0))
    return replace(trend, text=f"{text} {_against(queue, policy, limit)}")


def _breached(
    queue: QueuePast, policy: Policy, limit: float, speed: float | None
) -> AgeTrend | NearMiss | None:
    """Too long a wait, for longer than a deploy takes."""
    now = queue.now
    after = 0 if now.waiting is None else queue.interrupted_until
    frames = queue.last(policy.pause + queue.interval, after)
    if now.end - frames[0].end < policy.pause:
        wait = queue.wait(now, speed) or 0
        rule = "It is too soon after a pause, failures or its first sample to judge the wait."
        return WAIT.held(wait, limit, rule if wait >= limit else _within(queue, policy, limit))
    waits = [queue.wait(frame, speed) or 0 for frame in frames]
    span = Span(frames[1:])
    is_measured = (span.total("finished") or 0) >= ENOUGH_FINISHES / 2
    foreseen = (is_measured or queue.backlogs.is_degraded(policy)) and min(waits) >= limit
    # Age alone misleads: it may count a long job in flight, or an old job that was put back.
    aged = queue.waited() >= limit and min(waits) >= limit / 4
    first, last = (getattr(frame, _level(queue)) or 0 for frame in (frames[0], now))
    drain = last * span.seconds / (first - last) if last < first else None
    if not (foreseen or aged):
        return WAIT.held(waits[-1], limit, _no_breach(queue, policy, waits, limit))
    if drain is not None and drain < policy.pause:
        return WAIT.held(max(waits[-1], queue.waited()), limit, "The backlog is about to clear.")
    since = max(queue.backlogged_since or now.end - (now.age or 0), after)
    trend = replace(_load(queue, policy, span, since), wait=waits[-1], expected=limit)
    trend.growing, trend.drain_seconds = False, drain
    if now.waiting is None:
        trend.head_still = last - first >= HEAD_NOT_MOVING * span.seconds
    if aged:
        trend.value, text = queue.waited(), f"The oldest work has waited {duration(queue.waited())}"
    else:
        trend.value, text = waits[-1], f"New work has about {duration(waits[-1])} to wait"
        if now.age is not None and now.age < limit:
            trend.breach_in_seconds = limit - now.age
    return replace(trend, text=f"{text}; {_against(queue, policy, limit)}")


def _no_breach(queue: QueuePast, policy: Policy, waits: list[float], limit: float) -> str:
    if min(waits) >= limit:
        return "Too few jobs have finished to trust that forecast, and none has waited so long."
    if waits[-1] >= limit:
        return "It must stay over the limit for longer than a deploy takes."
    return _within(queue, policy, limit)


def _within(queue: QueuePast, policy: Policy, limit: float) -> str:
    if limit > limits.objective(queue, policy):
        return "Its habits allow such a wait, since it has worked off the like before."
    return "It is within the objective, and not sure to pass it soon."


def _left_over(
    queue: QueuePast, policy: Policy, limit: float, wait: float
) -> AgeTrend | NearMiss | None:
    """Consumers that work in rounds, and have not finished what the last round should have."""
    backlog, age = queue.backlogs.current, queue.waited()
    if backlog is None or backlog.faulty or any(p.waiting_since for p in queue.partitions.values()):
        return _breached(queue, policy, limit, queue.speed(policy))
    text = f"The oldest work has waited {duration(age)}; {_against(queue, policy, limit)}"
    trend = _load(queue, policy, Span(queue.last(age)), queue.now.end - age)
    return replace(trend, text=text, value=age, expected=limit, wait=wait, growing=False)


def _load(queue: QueuePast, policy: Policy, span: Span, since: float) -> AgeTrend:
    """The load behind the backlog, and any kind that stands out in it."""
    trend = AgeTrend(text="", since=since, growing=True, **rates(queue, span))
    trend.full_speed = queue.backlogs.full_speed.usual()
    trend.full_workers = queue.backlogs.full_workers.usual()
    trend.degraded = queue.backlogs.is_degraded(policy)
    timed = any(tally.timed for tally in span.kinds().values())
    service = (trend.service if timed else None) or queue.baseline.service or 0
    if (longest := queue.long_runs.longest) >= queue.long_runs.limit(service, policy):
        trend.unfinished_for = longest
    whole = Span(queue.last(queue.now.end - (since or span.start)))
    kinds, baseline = whole.kinds(), queue.baseline.kinds
    trend.timed = any(tally.timed for tally in kinds.values())
    if len(kinds.keys() | baseline.keys()) < 2:
        return trend

    def usual_work(kind: str, tally: KindTally) -> float:
        usual = baseline[kind].service.usual() if kind in baseline else None
        return tally.timed * (usual or queue.baseline.service or 0)

    def usual_arrivals(kind: str) -> float:
        return (baseline[kind].arrivals.usual() or 0) * whole.seconds if kind in baseline else 0

    slow = dominant((k, t.work_seconds - usual_work(k, t)) for k, t in kinds.items())
    if slow and kinds[slow].timed and kinds[slow].work_seconds >= 2 * usual_work(slow, kinds[slow]):
        trend.slow_kind = slow
        trend.slow_kind_service = kinds[slow].work_seconds / kinds[slow].timed
        trend.slow_kind_usual = usual_work(slow, kinds[slow]) / kinds[slow].timed
    flood = dominant((kind, tally.arrived - usual_arrivals(kind)) for kind, tally in kinds.items())
    if flood and baseline and kinds[flood].arrived >= 2 * usual_arrivals(flood):
        trend.flooding_kind = flood
    return trend
