"""Work waits, and nothing picks it up."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.queue import stall, workers_vanished, zero_throughput
from stallwatch.detectors.queue.case import OUTFLOW, QueueCase
from stallwatch.detectors.queue.workers_vanished import WorkersVanished
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count, number
from stallwatch.schemas.records import System
from stallwatch.schemas.vocabulary import Queue

START: dict[str, str] = {
    System.SQS: "Check that the consumers run and may receive: deploy, event source mapping, IAM.",
    System.SIDEKIQ: "Check that a Sidekiq process lists this queue, and restart any left quiet.",
    System.GROUP: "Start the group's consumers, or read why they crash on start.",
}
NO_REQUEUE: dict[str, str] = {
    System.JOBS: "Scaling up before you know why they stopped: new workers may stop the same way.",
    System.GROUP: "Resetting offsets to the end: that skips every waiting record.",
}


def diagnose(case: QueueCase) -> Verdict | None:
    if vanished := case.symptom(WorkersVanished):
        return _vanished(case, vanished)
    found = stall.stalled(case)
    if found is None or stall.holds_work(case) or stall.rival_of(case):
        return None
    return _stopped(case, found)


def _vanished(case: QueueCase, found: WorkersVanished) -> Verdict:
    summary = (
        f"the {case.workers} stopped reporting {case.lasted(found)} ago,"
        f" and {count(found.value or 0, case.unit)} arrived since."
    )
    do = [
        f"Check that the {case.workers} are running, and start them if not.",
        "If they are running and working, fix the scrape or exporter that carries their metrics.",
    ]
    avoid = ["Reading the missing latency as zero."]
    severity = case.stall_severity(found)
    return case.verdict(found, summary, do, avoid, severity=severity)


def _stopped(case: QueueCase, found: Symptom) -> Verdict:
    lasted = case.lasted(found)
    # A trickle is the work of the few that are left.
    taken = f"only {count(found.value, case.unit)}" if found.value else "nothing"
    summary = f"{taken} picked up in {lasted}{case.usually(found)}."
    do = [START.get(case.system, "Start the workers, or read why they exited.")]
    quiet = case.vitals.quiet_processes or case.shared.quiet_processes
    if quiet and case.system in (System.RQ, System.BULLMQ):
        summary += " It is paused."
        do = ["Find who paused it, and resume it unless that is still wanted."]
    elif quiet:
        summary += f" Processes left quiet: {number(quiet)}."
        do = ["Restart the quiet processes: they cannot be woken, and a deploy did not finish."]
    elif case.system == System.GROUP and case.vitals.workers == 0:
        summary += " The group has no members."
    if case.system == System.JOBS and "library" not in case.report.labels:  # those poll the table
        do.append(
            "If workers are up, the rows may never have reached them: requeue the waiting rows."
        )
    if case.vitals.running is None and case.vitals.all_running is None and case.vitals.workers != 0:
        do.append(
            f"If the {case.workers} are up, they may be stuck: no metric says what they hold."
        )
    avoid = NO_REQUEUE.get(case.system, "Requeueing or purging: the work is safe where it waits.")
    return case.verdict(
        found,
        summary + case.backlog(),
        do,
        [avoid],
        severity=case.stall_severity(found),
        facts=stall.breach(case),
    )


CAUSE = CauseSpec(
    name="consumers_stopped",
    family=Family.QUEUE,
    detectors=(zero_throughput.detect, workers_vanished.detect),
    diagnose=diagnose,
    needs=(Need((*OUTFLOW, Queue.OLDEST_AGE), "a count of finished work, or its age"),),
    charts=("flow", "backlog", "wait", "workers"),
    runbook="""
Severity: as for [any stall](#stalls). Needs: depth with a count of finishes, or the oldest age, or
counts of arrivals and finishes.

Work waits, none is held, and none finishes. It is also the cause when all that the workers report
vanishes while producers still report arrivals. Where no signal says what is held, a hang looks the
same, and the advice says so. Job events need `queued` and `started` to show it.

1. Check that the workers run: the last deploy, a crash loop, a scale to zero.
2. Check that they listen to this queue and may read it. Restart Sidekiq processes left quiet.
3. If they are running and working, fix the scrape that carries their metrics.
4. In a job table whose workers are up, requeue the waiting rows.

Do not purge, or reset a group's offsets: the work is safe where it waits.
""",
)
