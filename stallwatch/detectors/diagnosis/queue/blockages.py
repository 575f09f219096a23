"""One job, kind or partition is at a standstill, and the workers are not to blame."""

from stallwatch.detectors.diagnosis.queue.case import Case, measure
from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.phrases import count


def poison_job(case: Case) -> Verdict | None:
    if finding := case.finding("retry_loop"):
        job, blocked = finding.details["culprit"], measure(finding.details, "blocked") or 0
        summary = (
            f"job {job} has failed {count(finding.value or 0, 'time')} and keeps retrying, which"
            f" has held up {count(blocked, 'other job')} for {case.lasted(finding)}."
        )
        do = [
            f"Cancel job {job}, or move it to a queue of its own.",
            "Cap its retries and put a delay between them, so that the worker is freed.",
            "Add workers, so that one job cannot hold them all.",
        ]
        avoid = [f"Restarting or requeueing alone: job {job} will be taken again."]
        severity = case.stall_severity(finding)
        return case.verdict(Cause.POISON_JOB, finding, summary, do, avoid, severity=severity)
    if finding := case.finding("blocked_group"):
        summary = (
            "a message group is blocked behind one message that is never deleted,"
            f" while the consumers poll and get nothing.{case.backlog()}"
        )
        do = [
            "Find the message that keeps failing in the consumers' logs, and delete or mend it.",
            "Give the queue a redrive policy with a low maxReceiveCount.",
        ]
        avoid = ["Adding consumers: a group is delivered one batch at a time, in order."]
        return case.verdict(Cause.POISON_JOB, finding, summary, do, avoid)
    return None


def unregistered_kind(case: Case) -> Verdict | None:
    finding = case.finding("kind_unserved")
    if finding is None:
        return None
    kind, waiting, unlisted = (
        finding.details["culprit"],
        finding.value or 0,
        finding.details["unlisted"],
    )
    if case.finding("zero_throughput") and waiting < (case.vital("waiting") or 0) / 2:
        return None  # the other kinds have stopped too, which is the greater fault
    why = "no worker has registered it" if unlisted else "newer jobs of other kinds are"
    summary = (
        f"{kind} has not been picked up for {case.lasted(finding)}, and {why}."
        f" Waiting: {count(waiting, 'job')} of that kind."
    )
    do = [f"Register {kind} with the workers, or deploy the release that knows it."]
    if not unlisted:
        do.append(
            "If it is registered, look for a priority or concurrency limit that holds it back."
        )
    avoid = ["Adding workers or requeueing: no worker will take these jobs."]
    return case.verdict(Cause.UNREGISTERED_KIND, finding, summary, do, avoid, size=waiting)


def partition_stuck(case: Case) -> Verdict | None:
    finding = case.finding("partition_stall")
    if finding is None:
        return None
    name, offset = finding.details["culprit"], measure(finding.details, "offset") or 0
    others = (measure(finding.details, "stuck") or 1) - 1
    summary = (
        f"{name} has been stuck at offset {offset:.0f} for {case.lasted(finding)}"
        f" with {count(finding.value or 0, 'record')} waiting, while other partitions move."
    )
    do = [
        f"Read the log of the member that owns {name}, and the record at offset {offset:.0f}.",
        "Mend the consumer, or save that record and commit past it.",
    ]
    if others:
        summary += f" {count(others, 'more partition')} stopped too."
        do.insert(0, "See whether one member owns all the stopped partitions; if so, restart it.")
    avoid = ["Adding consumers, or resetting the whole group's offsets."]
    facts = {"offset": offset}
    return case.verdict(Cause.PARTITION_STUCK, finding, summary, do, avoid, facts=dict(facts))
