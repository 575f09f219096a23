"""Work finishes, but not fast enough: either more of it comes, or it takes longer."""

from math import sqrt

from msgspec.structs import replace

from stallwatch.detectors.queue.age_trend import AgeTrend
from stallwatch.detectors.queue.capacity import plan
from stallwatch.detectors.queue.case import QueueCase, measure
from stallwatch.detectors.queue.in_flight_growth import InFlightGrowth
from stallwatch.detectors.queue.load import Load
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.findings import Facts
from stallwatch.schemas.phrases import duration, number

SLOWER = 1.5  # below this, a change in service time is the mix of jobs and ordinary contention
SHARED = ("attempts", "throughput", "service", "usual_throughput", "usual_service")


def load_of(case: QueueCase) -> Load | None:
    found = case.symptom(AgeTrend) or case.symptom(InFlightGrowth)
    return _shared_load(case, found) if found and found.throughput is None else found


def outlook_facts(case: QueueCase, load: Load) -> tuple[Facts, list[str]]:
    """The capacity that it needs and the time that it has, with advice on scaling."""
    facts, scale = plan(case, load, isinstance(load, InFlightGrowth))
    times = {"breach_in_seconds": load.breach_in_seconds, "drain_seconds": load.drain_seconds}
    return facts | {name: time for name, time in times.items() if time is not None}, scale


def excuse_habit(case: QueueCase, load: Load, verdict: Verdict) -> Verdict:
    precedents = load.precedents
    breaks_promise = case.policy.objective and (load.value or 0) >= case.objective
    if precedents >= 2 and not breaks_promise and not case.near_expiry():
        verdict.severity = "info"
        verdict.summary += f" It drained by itself at this hour on {precedents:.0f} earlier days."
        verdict.do, verdict.avoid = ["Nothing, unless it stops draining: that would page."], []
    return verdict


def _shared_load(case: QueueCase, load: Load) -> Load:
    """Some collectors count finishes only for all queues, which serves for the one doing most."""
    running, busy = case.vital("running"), case.vital("all_running")
    if running is not None and busy is not None:
        does_most = running >= 0.8 * busy
    else:
        does_most = not any(measure(other.vitals, "waiting") for other in case.neighbours())
    throughput, growth = measure(case.shared, "throughput"), load.growth
    if not does_most or throughput is None:
        return load
    load = replace(load, **{name: case.shared[name] for name in SHARED if name in case.shared})
    if growth is not None:
        load.arrivals = max(0, throughput + growth)
        load.usual_arrivals = load.usual_throughput or 0  # when it kept up
    return load


def slowed(case: QueueCase, load: Load) -> bool:
    service, arrivals = (
        ratio(load.service, load.usual_service),
        ratio(load.arrivals, load.usual_arrivals) or 1,
    )
    throughput = ratio(load.throughput, load.usual_throughput)
    # The mean of a few service times is uncertain by about one part in their square root.
    slower = max(SLOWER, arrivals, 1 + 2 / sqrt(load.attempts or 1))
    if service is not None and load.timed:
        return service >= slower
    if throughput is None or throughput > 1.2:
        return False  # prefetched work counts as in flight, and only seems to take longer
    if service is not None:
        return service >= slower
    workers, usual_workers = case.vital("workers"), load.usual_workers
    fewer_workers = workers is not None and workers < 0.8 * (usual_workers or 0)
    return throughput < 0.8 and arrivals < 1.25 and not fewer_workers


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
        outlook += f" (objective {duration(case.objective)})."
    return outlook


def ratio(now: float | None, usual: float | None) -> float | None:
    return now / usual if now is not None and usual else None
