"""No worker takes one kind of job."""

from stallwatch.detectors.cause import JOB_EVENTS, CauseSpec, Family, Need
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.queue.zero_throughput import ZeroThroughput
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import System
from stallwatch.series.queue import limits
from stallwatch.series.queue.past import QueuePast


class KindUnserved(Symptom, kw_only=True):
    """One kind of job waits, and no worker takes it."""

    detector = "kind_unserved"
    unlisted: bool = False  # in the workers' registry


def detect_kind_unserved(queue: QueuePast, policy: Policy) -> KindUnserved | None:
    now, jobs = queue.now, queue.jobs
    if jobs is None or not now.age or now.age < limits.patience(queue, policy):
        return None
    due = {kind: next(iter(waiting.values())) for kind, waiting in jobs.waiting.items() if waiting}
    held = {jobs.jobs[name].kind for name in jobs.running}
    for since, kind in sorted((since, kind) for kind, since in due.items() if kind):
        waited, waiting = now.end - since, len(jobs.waiting[kind])
        if waited < limits.patience(queue, policy) or kind in held:
            continue
        unlisted = kind in queue.unregistered
        if any(f.kinds[kind].finished for f in queue.last(waited) if kind in f.kinds):
            continue
        if not unlisted and not _passed_over(queue, kind, since):
            continue
        why = "is in no worker's registry" if unlisted else "is passed over for newer jobs"
        text = f"{kind} {why}: {count(waiting, 'job')} of it waiting for up to {duration(waited)}."
        return KindUnserved(text=text, since=since, value=waiting, culprit=kind, unlisted=unlisted)
    return None


def _passed_over(queue: QueuePast, kind: str, since: float) -> bool:
    assert queue.jobs is not None
    served = queue.jobs.served
    # A lone job of a kind that does run is more likely one whose events were lost.
    enough = len(queue.jobs.waiting[kind]) >= (3 if kind in served else 1)
    halfway = (since + queue.now.end) / 2
    return enough and any(at > halfway for other, at in served.items() if other != kind)


def diagnose(case: QueueCase) -> Verdict | None:
    found = case.symptom(KindUnserved)
    if found is None:
        return None
    kind, waiting, unlisted = (found.culprit, found.value or 0, found.unlisted)
    if case.symptom(ZeroThroughput) and waiting < (case.vitals.waiting or 0) / 2:
        return None  # the other kinds have stopped too, which is the greater fault
    why = "no worker has registered it" if unlisted else "newer jobs of other kinds are"
    summary = (
        f"{kind} has not been picked up for {case.lasted(found)}, and {why}."
        f" Waiting: {count(waiting, 'job')} of that kind."
    )
    do = [f"Register {kind} with the workers, or deploy the release that knows it."]
    if not unlisted:
        do.append(
            "If it is registered, look for a priority or concurrency limit that holds it back."
        )
    avoid = ["Adding workers or requeueing: no worker will take these jobs."]
    return case.verdict(found, summary, do, avoid, size=waiting)


CAUSE = CauseSpec(
    name="unregistered_kind",
    family=Family.QUEUE,
    detectors=(detect_kind_unserved,),
    diagnose=diagnose,
    needs=(Need((JOB_EVENTS,), "job events", unless=(System.SQS, System.GROUP)),),
    charts=("flow", "backlog", "wait"),
    runbook="""
Severity: warning. Needs: job events with `kind`; a registry helps.

One kind waits while newer jobs of other kinds are taken, or no registry of the last hour lists it.

1. Deploy the release that knows the kind, or register it.
2. If it is registered, look for a priority or concurrency limit that holds it back.

Do not add workers or requeue: no worker will take these jobs.
""",
)
