"""Work takes longer than it did."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.queue import age_trend, backlog, in_flight_growth
from stallwatch.detectors.queue.case import OUTFLOW, QueueCase
from stallwatch.detectors.queue.in_flight_growth import InFlightGrowth
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.phrases import duration, rate


def diagnose(case: QueueCase) -> Verdict | None:
    load = backlog.load_of(case)
    if load is None or not backlog.slowed(case, load):
        return None
    facts, _ = backlog.outlook_facts(case, load)
    kind = load.slow_kind
    now = load.slow_kind_service if kind else load.service
    usual = load.slow_kind_usual if kind else load.usual_service
    if now and usual:
        summary = f"{kind or 'each'} {case.unit}{'s take' if kind else ' takes'} {duration(now)}"
        summary += f" (usually {duration(usual)})"
    else:
        now, usual = load.throughput or 0, max(load.usual_throughput or 0, load.full_speed or 0)
        summary = f"it finishes only {rate(now)} (usually {rate(usual, now)})"
    do = [
        f"Find what {kind or 'the work'} now waits on: a database, an outside service, a release.",
        f"Move {kind} to a queue of its own, so that the other kinds flow." if kind else "",
    ]
    if isinstance(load, InFlightGrowth) and not load.timed:
        do.append("Look for errors too: failed messages stay in flight until their timeout lapses.")
    avoid = [
        f"Adding {case.workers} first: if what they wait on is overloaded, more make it worse."
    ]
    facts.pop("workers_needed", None)
    return case.verdict(
        load,
        f"{summary}{backlog.outlook_of(case, load)}",
        [step for step in do if step],
        avoid,
        facts=facts | ({"culprit": kind} if kind else {}),
        aftermath=load.drain_seconds is not None and not load.degraded,
        worsens_to=(Cause.WORKERS_STUCK,),
    )


CAUSE = CauseSpec(
    name="slow_jobs",
    family=Family.QUEUE,
    detectors=(in_flight_growth.detect, age_trend.detect),
    diagnose=diagnose,
    needs=(Need(OUTFLOW, "a count of finished work"),),
    charts=("service", "flow", "backlog", "wait"),
    runbook="""
Severity: as for [any backlog](#backlogs).

Service time is at least one and a half times the usual, and has grown more than arrivals have.
Where it is unknown, as in a consumer group, throughput is down by a fifth under the usual arrivals
with no members lost. It needs a count of finishes. A kind that accounts for most of the extra time
is the culprit.

1. Find what the work now waits on: a database, an outside service, a release.
2. Move a slow kind to its own queue, so that the others flow.

Do not add workers first: if what they wait on is overloaded, more make it worse.
""",
)
