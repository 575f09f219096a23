"""Workers hold work, and do not finish it."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.queue import (
    backlog,
    backlog_split,
    processing_failures,
    stall,
    zero_throughput,
)
from stallwatch.detectors.queue.age_trend import AgeTrend
from stallwatch.detectors.queue.backlog_split import BacklogSplit
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.queue.in_flight_growth import InFlightGrowth
from stallwatch.detectors.queue.partition_stuck import PartitionStall
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.findings import Facts
from stallwatch.schemas.phrases import count, duration, number, rate
from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Queue


def diagnose(case: QueueCase) -> Verdict | None:
    if found := stall.stalled(case):
        return _stuck(case, found) if stall.holds_work(case) else None
    if case.symptom(PartitionStall) or processing_failures.diagnose(case):
        return None  # either leaves work unfinished too
    return _jobs_hang(case) or _some_workers_hang(case)


def _stuck(case: QueueCase, found: Symptom) -> Verdict:
    running, waiting = case.vitals.running, case.vitals.waiting
    finished = f"only {number(found.value)} finished" if found.value else "none has finished"
    finished += f" in {case.lasted(found)}{case.usually(found)}."
    facts = stall.breach(case) | _holder(case)
    if running == 0:
        connected = count(case.vitals.workers or 0, case.workers.removesuffix("s"))
        summary = f"it has {connected} connected, but of its {case.unit}s {finished}"
    elif running is not None:
        verb = "is" if round(running) == 1 else "are"
        summary = f"{count(running, case.unit)} {verb} picked up but unfinished, and {finished}"
    elif case.system == System.GROUP:
        members = count(case.vitals.workers or 0, "member")
        summary = f"it has {members}, but of its records {finished}"
    else:
        busy = case.vitals.all_running or 0
        summary = f"{count(busy, 'thread')} busy, but of its jobs {finished}"
        facts["running"] = busy
    split = case.symptom(BacklogSplit)
    who = f"worker {facts['culprit']} is" if split and split.worker else f"the {case.workers} are"
    do = [
        f"Find what {who} blocked on: a thread dump shows the lock or dead dependency.",
        "Then restart them, and give that call a time-out.",
    ]
    if case.system == System.JOBS:
        do.append("If the workers have died, release the jobs that they held.")
    reach = f"only the {count(waiting, case.unit)} that nobody holds" if waiting else "nothing"
    avoid = [f"Requeueing: it reaches {reach}, and work that is held would run twice."]
    if running == 0:
        avoid = ["Requeueing or purging: the work is safe where it waits."]
    if case.system == System.GROUP:
        avoid = ["Adding consumers: the stuck members keep their partitions."]
    severity = case.stall_severity(found)
    summary += case.backlog()
    return case.verdict(
        found,
        summary,
        do,
        avoid,
        severity=severity,
        facts=facts,
        aftermath=bool(found.value),  # a trickle is also how a recovery begins
    )


def _jobs_hang(case: QueueCase) -> Verdict | None:
    """Some work still finishes, but jobs that never do are using up the workers."""
    growth, split = case.symptom(InFlightGrowth), case.symptom(BacklogSplit)
    found: Symptom | None = growth
    hung = growth.hung if growth else None
    if not hung:
        found, hung = case.symptom(AgeTrend), split.overdue if split else 0
        if not hung or 2 * hung < (case.vitals.running or 0) or hung < 2:
            return None
    if found is None:
        return None
    summary = f"{count(hung, 'job')} picked up have not finished, while others do.{case.backlog()}"
    do = [
        "Find what the overdue jobs are blocked on, and give that call a time-out.",
        "If their workers have died, release them and restore the lost workers.",
    ]
    avoid = ["Requeueing them while their workers live: they would run twice."]
    return case.verdict(found, summary, do, avoid, facts=_holder(case), size=hung)


def _some_workers_hang(case: QueueCase) -> Verdict | None:
    """Without job events, a job that never ends beside a loss of speed shows the same."""
    load = case.symptom(AgeTrend)
    if load is None or not backlog.hangs(case, load):
        return None
    summary = (
        f"a {case.unit} has been unfinished for {duration(load.unfinished_for or 0)} while later"
        f" ones finish, at only {rate(load.throughput or 0)}{backlog.outlook_of(case, load)}"
    )
    do = [
        f"Find what some of the {case.workers} are blocked on: a thread dump shows it.",
        "Then restart those, and give that call a time-out.",
    ]
    avoid = [f"Only adding {case.workers}: they may hang in turn."]
    return case.verdict(load, summary, do, avoid)


def _holder(case: QueueCase) -> Facts:
    split = case.symptom(BacklogSplit)
    culprit = split and (split.worker or split.kind)
    return {"culprit": culprit} if culprit else {}


CAUSE = CauseSpec(
    name="workers_stuck",
    family=Family.QUEUE,
    detectors=(zero_throughput.detect,),
    context=(backlog_split.detect,),
    diagnose=diagnose,
    needs=(
        Need(
            (Queue.RUNNING,),
            "a gauge of work in flight, or busy threads",
            unless=(System.SQS, System.GROUP),
        ),
        Need((Queue.RUNNING,), "ApproximateNumberOfMessagesNotVisible", only=(System.SQS,)),
        Need((Queue.WORKERS,), "kafka_consumergroup_members", only=(System.GROUP,)),
    ),
    charts=("flow", "backlog", "wait", "workers"),
    runbook="""
Severity: as for [any stall](#stalls). Needs: what `consumers_stopped` needs, and work in flight,
busy threads or a group's members.

Work is held, and finishes have fallen to a tenth of the usual or less. Long jobs get three service
times first, and a few long jobs get one and a half times the longest of their kind. With job events
it is also found when a tenth of the jobs started never end while later ones do, or when hung threads
have taken half the workers of a queue that is falling behind. The culprit is the worker or kind that
holds most of the work, if one does. A RabbitMQ consumer or BullMQ worker that stays connected and
takes nothing is stuck too.

1. Take a thread dump of the culprit, or of any worker, and find the lock or call that it waits on.
2. Check that dependency.
3. Restart the workers, and give the call a time-out.
4. If the workers have died, release the jobs that they held. Job events cannot tell dead from hung.

Do not requeue: it reaches only what nobody holds, and held work would run twice. One hung job on a
queue that otherwise flows does not page, because a lost event looks the same.
""",  # noqa: E501
)
