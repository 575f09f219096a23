"""Work finishes, but not fast enough: either more of it comes, or it takes longer."""

from math import sqrt

from stallwatch.detectors.diagnosis.queue.capacity import plan
from stallwatch.detectors.diagnosis.queue.case import Case, measure
from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.phrases import duration, number, rate

SLOWER = 1.5  # below this, a change in service time is the mix of jobs and ordinary contention
SHARED = ("attempts", "throughput", "service", "usual_throughput", "usual_service")


def backlog(case: Case) -> Verdict | None:
    finding = case.finding("age_trend") or case.finding("in_flight_growth")
    if finding is None:
        return None
    load = finding.details if "throughput" in finding.details else _shared_load(case, finding)
    in_flight = finding.detector == "in_flight_growth"
    facts, scale = plan(case, load, in_flight)
    facts |= {name: load[name] for name in ("breach_in_seconds", "drain_seconds") if name in load}
    if _slowed(case, load):
        verdict = _slow_jobs(case, finding, load, facts)
    else:
        verdict = _under_capacity(case, finding, load, facts, scale)
    precedents = measure(load, "precedents") or 0
    breaks_promise = case.policy.objective and (finding.value or 0) >= case.objective
    if precedents >= 2 and not breaks_promise and not case.near_expiry():
        verdict.severity = "info"
        verdict.summary += f" It drained by itself at this hour on {precedents:.0f} earlier days."
        verdict.do, verdict.avoid = ["Nothing, unless it stops draining: that would page."], []
    return verdict


def _shared_load(case: Case, finding: Finding) -> Facts:
    """Some collectors count finishes only for all queues, which serves for the one doing most."""
    load, running, busy = finding.details, case.vital("running"), case.vital("all_running")
    if running is not None and busy is not None:
        does_most = running >= 0.8 * busy
    else:
        does_most = not any(measure(other.vitals, "waiting") for other in case.neighbours())
    throughput, growth = measure(case.shared, "throughput"), measure(load, "growth")
    if not does_most or throughput is None:
        return load
    load = load | {name: case.shared[name] for name in SHARED if name in case.shared}
    if growth is not None:
        load["arrivals"] = max(0, throughput + growth)
        load["usual_arrivals"] = measure(load, "usual_throughput") or 0  # when it kept up
    return load


def _ratio(load: Facts, name: str) -> float | None:
    now, usual = measure(load, name), measure(load, f"usual_{name}")
    return now / usual if now is not None and usual else None


def _slowed(case: Case, load: Facts) -> bool:
    service, arrivals = _ratio(load, "service"), _ratio(load, "arrivals") or 1
    throughput = _ratio(load, "throughput")
    # The mean of a few service times is uncertain by about one part in their square root.
    slower = max(SLOWER, arrivals, 1 + 2 / sqrt(measure(load, "attempts") or 1))
    if service is not None and load.get("timed"):
        return service >= slower
    if throughput is None or throughput > 1.2:
        return False  # prefetched work counts as in flight, and only seems to take longer
    if service is not None:
        return service >= slower
    workers, usual_workers = case.vital("workers"), measure(load, "usual_workers")
    fewer_workers = workers is not None and workers < 0.8 * (usual_workers or 0)
    return throughput < 0.8 and arrivals < 1.25 and not fewer_workers


def _slow_jobs(case: Case, finding: Finding, load: Facts, facts: Facts) -> Verdict:
    kind, prefix = load.get("slow_kind"), "slow_kind_"
    now = measure(load, f"{prefix}service" if kind else "service")
    usual = measure(load, f"{prefix}usual" if kind else "usual_service")
    if now and usual:
        summary = f"{kind or 'each'} {case.unit}{'s take' if kind else ' takes'} {duration(now)}"
        summary += f" (usually {duration(usual)})"
    else:
        now, usual = measure(load, "throughput") or 0, measure(load, "usual_throughput") or 0
        summary = f"it finishes only {rate(now)} (usually {rate(usual, now)})"
    do = [
        f"Find what {kind or 'the work'} now waits on: a database, an outside service, a release.",
        f"Move {kind} to a queue of its own, so that the other kinds flow." if kind else "",
    ]
    if finding.detector == "in_flight_growth" and not load.get("timed"):
        do.append("Look for errors too: failed messages stay in flight until their timeout lapses.")
    avoid = [
        f"Adding {case.workers} first: if what they wait on is overloaded, more make it worse."
    ]
    facts.pop("workers_needed", None)
    return case.verdict(
        Cause.SLOW_JOBS,
        finding,
        f"{summary}{_outlook(case, finding)}",
        [step for step in do if step],
        avoid,
        facts=facts | ({"culprit": kind} if kind else {}),
        aftermath="drain_seconds" in load,
    )


def _under_capacity(
    case: Case, finding: Finding, load: Facts, facts: Facts, do: list[str]
) -> Verdict:
    arrivals, throughput = measure(load, "arrivals"), measure(load, "throughput")
    draining = "drain_seconds" in load
    if draining or not throughput or arrivals is None or arrivals <= throughput:
        summary = f"the {case.workers} are behind"
        summary += f", finishing {rate(throughput)}" if throughput else ""
    else:
        usual = measure(load, "usual_arrivals")
        summary = f"{case.unit}s arrive at {rate(arrivals, throughput)}"
        summary += (
            f" (usually {rate(usual, throughput)})" if usual and arrivals > 1.25 * usual else ""
        )
        summary += f" and the {case.workers} finish {rate(throughput)}"
    summary += _outlook(case, finding)
    if kind := load.get("flooding_kind"):
        summary += f" Most of the extra work is {kind}."
        do = [*do, f"Find who queues so many {kind}; throttle it, or give it its own queue."]
        facts["culprit"] = kind
    elif (_ratio(load, "throughput") or 1) < 0.8 and (_ratio(load, "arrivals") or 1) < 1.25:
        do = [f"Look for {case.workers} that were lost: fewer are at work than usual.", *do]
    if not throughput:
        do.append(f"First check that the {case.workers} are running: no metric counts their work.")
    avoid = [
        "Restarting or requeueing: it adds no capacity.",
        "Sizing by CPU: waiting workers use none.",
    ]
    return case.verdict(
        Cause.UNDER_CAPACITY,
        finding,
        summary,
        do,
        avoid,
        facts=facts,
        aftermath=draining,
    )


def _outlook(case: Case, finding: Finding) -> str:
    details = finding.details
    wait, drain = measure(details, "wait"), measure(details, "drain_seconds")
    if finding.detector == "in_flight_growth":
        return f", and {number(finding.value or 0)} are picked up but unfinished."
    outlook = "." + case.backlog()
    if drain is not None:
        return f"{outlook} At this pace it clears in {duration(drain)}."
    if wait is not None:
        growing = " and growing" if details["growing"] else ""
        outlook += f" New work waits about {duration(wait)}{growing}"
        outlook += f" (objective {duration(case.objective)})."
    return outlook
