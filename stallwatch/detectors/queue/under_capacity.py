"""More work comes than the workers can do."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.queue import age_trend, backlog, in_flight_growth, summed
from stallwatch.detectors.queue.case import BACKLOG, QueueCase
from stallwatch.detectors.verdict import Verdict
from stallwatch.detectors.wording import is_summed
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.phrases import rate


def diagnose(case: QueueCase) -> Verdict | None:
    load = backlog.load_of(case)
    if load and is_summed(case.report.subject):
        return summed.backlog(case, load)
    if load is None or backlog.slowed(case, load):
        return None
    facts, do = backlog.outlook_facts(case, load)
    arrivals, throughput = load.arrivals, load.throughput
    is_short = bool(throughput) and backlog.does_less(load)
    draining = load.drain_seconds is not None
    if draining or not throughput or arrivals is None or arrivals <= throughput:
        summary = f"the {case.workers} are behind"
        summary += f", finishing {rate(throughput)}" if throughput else ""
    else:
        usual = load.usual_arrivals
        summary = f"{case.unit}s arrive at {rate(arrivals, throughput)}"
        summary += (
            f" (usually {rate(usual, throughput)})" if usual and arrivals > 1.25 * usual else ""
        )
        summary += f" and the {case.workers} finish {rate(throughput)}"
    summary += backlog.outlook_of(case, load)
    if kind := load.flooding_kind:
        summary += f" Most of the extra work is {kind}."
        do = [*do, f"Find who queues so many {kind}; throttle it, or give it its own queue."]
        facts["culprit"] = kind
    elif is_short:
        seen = ": fewer are at work than usual" if backlog.lost_workers(case, load) else ""
        do = [f"Check whether {case.workers} were lost{seen}.", *do]
    if not throughput:
        do.append(f"First check that the {case.workers} are running: no metric counts their work.")
    avoid = [
        "Restarting or requeueing: it adds no capacity.",
        "Sizing by CPU: waiting workers use none.",
    ]
    return case.verdict(
        load,
        summary,
        do,
        avoid,
        facts=facts,
        aftermath=draining or not is_short,
        worsens_to=(Cause.CONSUMERS_STOPPED, Cause.WORKERS_STUCK) if is_short else (),
    )


CAUSE = CauseSpec(
    name="under_capacity",
    family=Family.QUEUE,
    detectors=(in_flight_growth.detect, age_trend.detect),
    diagnose=diagnose,
    needs=(Need(BACKLOG, "the queue's depth, or the age of its oldest work"),),
    charts=("flow", "backlog", "wait", "workers"),
    runbook="""
Severity: as for [any backlog](#backlogs).

More arrives than the workers can do, or some workers were lost. It needs depth or age; counts of
arrivals and finishes give the advice its numbers. A kind that makes up most of the extra work is the
culprit.

1. If fewer workers are at work than usual, restore them.
2. Go to `facts.workers_needed`.
3. If one kind floods, throttle its producer or give it its own queue.

RabbitMQ's plain `/metrics` adds all queues together, so any backlog in it has this cause, with no
figures for capacity.

Do not restart or requeue, and do not size by CPU: a worker that waits on I/O is busy and uses none.

| Fact | How it is worked out |
|---|---|
| `offered_load` | Arrivals a second times mean service time (Little's law). Untimed, service time is work in flight divided by throughput. |
| `utilization` | Arrivals and retries, divided by what the workers finish while work waits |
| `workers_needed` | For 50% utilization; for a backlog that already drains, to clear it within one objective. Capped by `max_workers`, a group's partitions, and the spare connections of the cluster's database if it has just one. Sidekiq's workers are threads. |
| `effective_parallelism`, `processes_needed` | With `io_share` set, and threads set or reported: 1 / (1 - io + io / threads) for each Ruby process (Amdahl's law) |
| `breach_in_seconds` | Until the oldest work is as old as the objective, at this trend |
| `drain_seconds` | At the pace of the last 150 s |
| `expires_in_seconds` | Until retention drops waiting work. It needs the retention from SQS or a setting, or a topic's oldest offsets. |
""",  # noqa: E501
)
