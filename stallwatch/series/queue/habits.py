"""What has been learned of a queue, in words."""

from collections.abc import Iterator

from stallwatch.schemas.phrases import duration, number, percent, rate
from stallwatch.schemas.policy import DEFAULT_OBJECTIVE, HOUR, Policy
from stallwatch.series.queue import arrivals, limits
from stallwatch.series.queue.past import QueuePast


def usual_wait(queue: QueuePast) -> float:
    """The longest that it has waited more than once with nothing wrong."""
    pauses = queue.pauses
    rhythms = map(limits.commit_rhythm, queue.partitions.values())
    return max(
        queue.backlogs.peaks.usual, pauses.starts.usual, pauses.interruptions.usual, *rhythms
    )


def sentence(queue: QueuePast, policy: Policy) -> str:
    throughput = queue.baseline.throughput.usual()
    least = "nothing is learned yet" if throughput is None else f"finishes {rate(throughput)}"
    text = "; ".join(_clauses(queue, policy)) or least
    return f"{text[0].upper()}{text[1:]}."


def _clauses(queue: QueuePast, policy: Policy) -> Iterator[str]:
    baseline, wait = queue.baseline, usual_wait(queue)
    if wait >= DEFAULT_OBJECTIVE / 4:
        yield f"waits up to {duration(wait)}"
    elif queue.pauses.flow_since_pause:
        yield "seldom waits"
    yield from _pauses(queue, policy)
    if queue.batches.period:
        yield f"a batch comes every {duration(queue.batches.period)}"
    elif (lull := queue.arrivals.lulls.usual) > arrivals.prior(policy).limit:
        yield f"arrivals rest for up to {duration(lull)}"
    if wait > DEFAULT_OBJECTIVE and (speed := queue.backlogs.full_speed.usual()):
        yield f"it works off {rate(speed)}"
    if queue.depths.usual:
        yield f"its depth reaches {number(queue.depths.usual)}"
    if (service := baseline.service or 0) >= DEFAULT_OBJECTIVE / 10:
        yield f"a job takes about {duration(service)}"
    if (failure := baseline.usual_failure() or 0) >= 0.005:
        yield f"{percent(failure)} of attempts fail"
    if (deaths := queue.dead_letters.usual).total >= 2 and deaths.seconds >= HOUR:
        yield f"dead letters come at {rate(deaths.rate)}" + ", in clumps" * (deaths.clump >= 2)


def _pauses(queue: QueuePast, policy: Policy) -> Iterator[str]:
    pauses = queue.pauses
    rhythm = max(map(limits.commit_rhythm, queue.partitions.values()), default=0)
    if pauses.period:
        yield f"its consumer {'commits' if rhythm else 'runs'} every {duration(pauses.period)}"
    elif rhythm > policy.pause:
        yield f"a partition may go {duration(rhythm)} between commits"
    elif pauses.starts.usual > policy.pause:
        yield f"its workers may be {duration(pauses.starts.usual)} in coming"
    elif pauses.interruptions.usual:
        yield f"it pauses for up to {duration(pauses.interruptions.usual)}"
    elif limits.least_pause(queue, policy) < policy.pause:
        yield "it never pauses"
