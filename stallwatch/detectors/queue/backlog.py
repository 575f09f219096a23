"""Work finishes, but not fast enough: either more of it comes, or it takes longer."""

from math import sqrt

from msgspec.structs import replace

from stallwatch.detectors.queue.age_trend import AgeTrend
from stallwatch.detectors.queue.capacity import plan
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.queue.in_flight_growth import InFlightGrowth
from stallwatch.detectors.queue.load import Load
from stallwatch.schemas.findings import Facts
from stallwatch.schemas.phrases import duration, number
from stallwatch.series.queue.backlogs import CHANGE

SHARED = ("attempts", "throughput", "service", "usual_throughput", "usual_service")


def load_of(case: QueueCase) -> Load | None:
    found = case.symptom(AgeTrend) or case.symptom(InFlightGrowth)
    return _shared_load(case, found) if found and found.throughput is None else found


def outlook_facts(case: QueueCase, load: Load) -> tuple[Facts, list[str]]:
    """The capacity that it needs and the time that it has, with advice on scaling."""
    facts, scale = plan(case, load, isinstance(load, InFlightGrowth))
    times = {"breach_in_seconds": load.breach_in_seconds, "drain_seconds": load.drain_seconds}
    return facts | {name: time for name, time in times.items() if time is not None}, scale


def _shared_load(case: QueueCase, load: Load) -> Load:
    """Some collectors count finishes only for all queues, which serves for the one doing most."""
    running, busy = case.vitals.running, case.vitals.all_running
    if running is not None and busy is not None:
        does_most = running >= 0.8 * busy
    else:
        does_most = not any(other.waiting for _, other in case.neighbours())
    throughput, growth = case.shared.throughput, load.growth
    if not does_most or throughput is None:
        return load
    shared = {name: getattr(case.shared, name) for name in SHARED}
    load = replace(load, **{name: value for name, value in shared.items() if value is not None})
    if growth is not None:
        load.arrivals = max(0, throughput + growth)
        load.usual_arrivals = load.usual_throughput or 0  # when it kept up
    return load


def slowed(case: QueueCase, load: Load) -> bool:
    """Whether each job takes longer, as against more coming or fewer workers taking them."""
    service, arrivals = ratio(load.service, load.usual_service), _more_arrivals(load)
    throughput = ratio(load.throughput, load.usual_throughput)
    # The mean of a few service times is uncertain by about one part in their square root.
    slower = max(CHANGE, 1 + 2 / sqrt(load.attempts or 1))
    if service is not None and load.timed:
        return service >= (slower if load.degraded else max(slower, arrivals))
    speed = ratio(load.throughput, load.full_speed)
    if not (load.degraded or (speed or 1) < 1 / CHANGE) and (
        throughput is None or throughput > 1.2
    ):
        return False  # prefetched work counts as in flight, and only seems to take longer
    if service is not None:
        return service >= slower
    return does_less(load) and not lost_workers(case, load)


def does_less(load: Load) -> bool:
    """Whether less finishes than the workers are known to manage, or the usual is too much."""
    speed = ratio(load.throughput, load.full_speed)
    return load.degraded or (_more_arrivals(load) < 1.25 if speed is None else speed < 0.8)


def lost_workers(case: QueueCase, load: Load) -> bool:
    workers, usual = case.vitals.workers, max(load.usual_workers or 0, load.full_workers or 0)
    return workers is not None and workers < 0.8 * usual


def hangs(case: QueueCase, load: Load) -> bool:
    """Whether jobs that never end have taken some of the workers."""
    if load.unfinished_for is None or not does_less(load):
        return False
    return (
        load.timed or load.degraded or slowed(case, load)
    )  # untimed, they make all jobs seem slower


def _more_arrivals(load: Load) -> float:
    return ratio(load.arrivals, load.usual_arrivals) or 1


def outlook_of(case: QueueCase, found: Load) -> str:
    wait, drain = found.wait, found.drain_seconds
    if isinstance(found, InFlightGrowth):
        return f", and {number(found.value or 0)} are picked up but unfinished."
    outlook = "." + case.backlog()
    if drain is not None:
        return f"{outlook} At this pace it clears in {duration(drain)}."
    if wait is not None:
        growing = " and growing" if found.growing else ""
        outlook += f" New work waits about {duration(wait)}{growing}"
        outlook += f" (limit {duration(found.expected or case.objective)})."
    return outlook


def ratio(now: float | None, usual: float | None) -> float | None:
    return now / usual if now is not None and usual else None
