"""How a queue's load compares with its workers, at any time and not only in an incident."""

from math import ceil, inf

from stallwatch.detectors.queue.capacity import TARGET_UTILIZATION
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue import habits, limits
from stallwatch.series.queue.arrivals import CLOCKS, RECENT
from stallwatch.series.queue.frames import Span
from stallwatch.series.queue.past import QueuePast
from stallwatch.web.readings import Readings


def sizing(queue: QueuePast, policy: Policy, wait: float | None) -> Readings:
    """`wait` is that of new work. Rates are for each second, over the detectors' window."""
    lately, waiting = Span(queue.last(queue.window)), queue.now.waiting
    arrivals, throughput = lately.rate("arrived"), lately.rate("finished")
    growth, age = lately.slope("waiting"), queue.now.age
    # A failed attempt comes again. Where nothing counts arrivals, they are what left or stayed.
    demand = None if arrivals is None else arrivals + (lately.rate("failed") or 0)
    if demand is None and throughput is not None:
        demand = max(0, throughput + (growth or 0))
    # While work waits every worker is busy, so what they finish is all that they can.
    is_busy = not queue.is_prompt and all(frame.waiting for frame in lately.frames)
    service = _service(queue, lately, throughput if is_busy else None)
    capacity = throughput if is_busy else _capacity(queue, service)
    usual = _usual_arrivals(queue)
    found: Readings = {
        "longest_wait": None if wait is None and age is None else max(wait or 0, queue.waited()),
        "arrivals": arrivals,
        "throughput": throughput,
        "drain": 0 if waiting == 0 else None,
        "utilization": demand / capacity if demand is not None and capacity else None,
        "usual_wait": habits.usual_wait(queue),
        "least_arrivals": min(usual, default=None),
        "most_arrivals": max(usual, default=None),
    }
    if waiting and growth is not None and growth < 0:
        found["drain"] = waiting / -growth
    if demand is not None and service:
        to_catch_up = demand + (waiting or 0) / limits.objective(queue, policy)
        needed = ceil(service * max(demand / TARGET_UTILIZATION, to_catch_up))
        partitions = sum(not name.endswith("/") for name in queue.partitions)
        found["workers_needed"] = float(min(needed, policy.max_workers or inf, partitions or inf))
    return found


def _service(queue: QueuePast, lately: Span, full_speed: float | None) -> float | None:
    """The seconds that one worker gives to an attempt."""
    backlogs, usual = queue.backlogs, queue.baseline.service
    # Stuck workers would make jobs seem endless, and more of them would not help.
    if queue.pauses.current is None:
        if measured := lately.service():
            return measured
        if full_speed and queue.now.workers:
            return queue.now.workers / full_speed
    workers, speed = backlogs.full_workers.usual(), backlogs.full_speed.usual()
    return usual or (workers / speed if workers and speed else None)


def _capacity(queue: QueuePast, service: float | None) -> float | None:
    workers = queue.now.workers
    return workers / service if workers and service else queue.backlogs.full_speed.usual()


def _usual_arrivals(queue: QueuePast) -> list[float]:
    """Around this hour on earlier days, or else in the last hours."""
    season = queue.arrivals.season
    earlier = [rate for ago in range(1, 8) for rate in season.between(-CLOCKS, CLOCKS, ago)]
    return earlier or season.between(-RECENT, -1)
