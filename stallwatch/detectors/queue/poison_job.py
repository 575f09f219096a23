"""One job is at a standstill and holds up the rest, and the workers are not to blame."""

from math import inf

from stallwatch.detectors.cause import JOB_EVENTS, CauseSpec, Family, Need
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count, duration, number
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.records import System
from stallwatch.series.queue import limits
from stallwatch.series.queue.frames import Span
from stallwatch.series.queue.metrics import HEAD_NOT_MOVING
from stallwatch.series.queue.past import TREND, QueuePast

STRANDED = 2 * HOUR  # beyond any delay, and a few rounds of even a long visibility timeout
QUIET = ("stranded", "backlog_split")
BLOCKED = Measure("Time that one failing job has held up the rest")
OVERTAKEN = Measure("Time that old work has been passed over")


class RetryLoop(Symptom, kw_only=True):
    """One job fails again and again, and nothing else gets done."""

    detector = "retry_loop"
    blocked: float = 0  # other jobs


def detect_retry_loop(queue: QueuePast, policy: Policy) -> RetryLoop | NearMiss | None:
    now, jobs = queue.now, queue.jobs
    job = jobs.jobs.get(jobs.last_failed) if jobs else None
    if jobs is None or job is None or job.failures < 2 or now.succeeded:
        return None
    if now.end - job.stamp[0] > 2 * job.wasted / job.failures + queue.interval:
        return None  # its retries have ended, or are spaced out
    blocked = (now.waiting or 0) + (now.running or 0) - (jobs.last_failed in jobs.running)
    since, failed = now.end, 0.0
    for frame in reversed(queue.last(TREND)):
        if frame.succeeded or not (frame.waiting or frame.running):
            break
        since, failed = frame.start, failed + (frame.failed or 0)
    worked = job.wasted + now.end - jobs.running.get(jobs.last_failed, now.end)
    seconds = now.end - since
    # The failures are this job's, and it is what the time went on: not a retry now and then.
    if blocked < 1 or failed > job.failures or worked < seconds / 2:
        return None
    if seconds < (long := max(limits.patience(queue, policy), 3 * (queue.baseline.service or 0))):
        return BLOCKED.held(seconds, long, "A retry may yet succeed.")
    kind = f" ({job.kind})" if job.kind else ""
    error = f" with {job.error}" if job.error else ""
    text = (
        f"Job {jobs.last_failed}{kind} has failed {count(job.failures, 'time')}{error},"
        f" and no other job has succeeded in {duration(seconds)}."
    )
    return RetryLoop(
        text=text, since=since, value=job.failures, culprit=jobs.last_failed, blocked=blocked
    )


class BlockedGroup(Symptom):
    """A FIFO queue's oldest message stays put, while consumers ask for work and get none."""

    detector = "blocked_group"


def detect_blocked_group(queue: QueuePast, policy: Policy) -> BlockedGroup | None:
    now = queue.now
    if not queue.ordered or not now.waiting or not now.empty_polls or now.age is None:
        return None
    patience = max(limits.patience(queue, policy), 3 * (queue.baseline.service or 0))
    frames = queue.last(patience + queue.interval)
    first, span = frames[0], Span(frames[1:] or frames)
    if span.seconds < patience or first.age is None:
        return None
    head_still = now.age - first.age >= HEAD_NOT_MOVING * span.seconds
    # A big batch in one group ages like this too, but its depth falls.
    piling_up = now.waiting >= (first.waiting or 0)
    if not (head_still and piling_up and all(f.waiting and f.empty_polls for f in span.frames)):
        return None
    text = (
        f"The oldest message has stayed put for {duration(now.age)}, and"
        f" {count(span.total('empty_polls') or 0, 'receive')} came back empty"
        f" in {duration(span.seconds)} though messages are visible."
    )
    return BlockedGroup(text=text, since=now.end - now.age, value=now.age)


class Stranded(Symptom):
    """A few messages are never taken, while later ones flow past them."""

    detector = "stranded"


def detect_stranded(queue: QueuePast, policy: Policy) -> Stranded | NearMiss | None:
    now, head, since = queue.now, queue.long_runs.head, queue.backlogged_since
    if head is None or since is None or not head.is_overtaken or queue.jobs or queue.partitions:
        return None
    kept = limits.retention(queue, policy)
    usual = queue.long_runs.limit(queue.baseline.service or 0, policy)
    limit = min(max(STRANDED, usual, limits.habitual_wait(queue, policy)), (kept or inf) / 2)
    age = now.end - head.queued_at
    if (waited := min(age, now.end - since)) < limit:
        return OVERTAKEN.held(waited, limit, "It may be a long job, or waiting for a retry.")
    text = (
        f"The oldest work is {duration(age)} old, and {number(head.finished)} have since finished."
    )
    return Stranded(text=text, since=head.queued_at, value=age, expected=limit)


def _stranded(case: QueueCase, found: Stranded) -> Verdict:
    summary = f"a {case.unit} is stranded, and will stay until it expires. {found.text}"
    do = [
        f"Find the oldest {case.unit}, and why the {case.workers} pass it over or hand it back.",
        "Mend, move or delete it, and have such work go to a dead-letter queue.",
    ]
    avoid = [f"Adding {case.workers} or purging: all the other work flows."]
    # Its age is no sign of a backlog, so only its expiry is urgent.
    return case.verdict(found, summary, do, avoid, size=0, holds_up_work=case.near_expiry())


def diagnose(case: QueueCase) -> Verdict | None:
    if found := case.symptom(RetryLoop):
        job, blocked = found.culprit, found.blocked
        summary = (
            f"job {job} has failed {count(found.value or 0, 'time')} and keeps retrying, which"
            f" has held up {count(blocked, 'other job')} for {case.lasted(found)}."
        )
        do = [
            f"Cancel job {job}, or move it to a queue of its own.",
            "Cap its retries and put a delay between them, so that the worker is freed.",
            "Add workers, so that one job cannot hold them all.",
        ]
        avoid = [f"Restarting or requeueing alone: job {job} will be taken again."]
        severity = case.stall_severity(found)
        return case.verdict(found, summary, do, avoid, severity=severity)
    if group := case.symptom(BlockedGroup):
        summary = (
            "a message group is blocked behind one message that is never deleted,"
            f" while the consumers poll and get nothing.{case.backlog()}"
        )
        do = [
            "Find the message that keeps failing in the consumers' logs, and delete or mend it.",
            "Give the queue a redrive policy with a low maxReceiveCount.",
        ]
        avoid = ["Adding consumers: a group is delivered one batch at a time, in order."]
        return case.verdict(group, summary, do, avoid)
    stranded = case.symptom(Stranded)
    # Any other fault that holds up work is the greater, and has a cause further down the list.
    is_alone = all(found.detector in QUIET for found in case.report.findings)
    return _stranded(case, stranded) if stranded and is_alone else None


CAUSE = CauseSpec(
    name="poison_job",
    family=Family.QUEUE,
    detectors=(detect_retry_loop, detect_blocked_group, detect_stranded),
    diagnose=diagnose,
    needs=(Need((JOB_EVENTS,), "job events", unless=(System.SQS, System.GROUP)),),
    charts=("job", "flow", "backlog", "wait"),
    runbook="""
Severity: as for [any stall](#stalls); warning on FIFO. Needs: job events; or a `.fifo` queue's
depth, age and empty receives.

One job fails and retries in place, and takes most of the workers' time while nothing else succeeds.
On a FIFO queue, the oldest message stays put while receives come back empty. On any queue, a
message is stranded if it stays the oldest for two hours, or half the retention, while later ones
finish.

1. Cancel the job in `facts.culprit`, or move it to a queue of its own. On FIFO, find it in the
   consumers' logs.
2. Cap retries, and put a delay between them. Give a FIFO queue a redrive policy.
3. Add workers, so that one job cannot hold them all.

Do not only restart or requeue: the job will be taken again.
""",
)
