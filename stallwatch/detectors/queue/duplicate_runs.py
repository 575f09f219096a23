"""Work is done twice."""

from msgspec.structs import replace

from stallwatch.detectors.cause import JOB_EVENTS, CauseSpec, Family, Need
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import DAY, Policy
from stallwatch.schemas.records import System
from stallwatch.series.queue.baseline import FEW_REPEATS
from stallwatch.series.queue.frames import Span, dominant
from stallwatch.series.queue.past import TREND, QueuePast

REPEATS, REPEATING = Measure("Jobs that succeeded twice", "count"), Measure("Time repeating jobs")


class RepeatedRuns(Symptom):
    """Jobs that had succeeded run and succeed again."""

    detector = "repeated_runs"


def detect_repeated_runs(queue: QueuePast, policy: Policy) -> RepeatedRuns | NearMiss | None:
    if not queue.jobs or queue.now.end - queue.jobs.last_repeat > TREND or not queue.now.succeeded:
        return None
    frames = queue.last(TREND)
    marked = [i for i, f in enumerate(frames) if any(tally.repeated for tally in f.kinds.values())]
    lasted = frames[marked[-1]].end - frames[marked[0]].start if marked else 0
    if lasted < (long := policy.pause * 2 / 3) or len(marked) < 3:
        rule = "A deploy repeats the jobs that it interrupts, all at once. A fault keeps on."
        return REPEATING.held(lasted, long, rule)
    span = Span(frames[marked[0] :])
    kinds, usual = span.kinds(), queue.baseline.repeats.usual() or 0
    repeated = sum(tally.repeated for tally in kinds.values())
    kind = dominant((name, tally.repeated) for name, tally in kinds.items())
    among = kinds[kind].finished if kind else span.total("finished") or 0
    if repeated < (many := max(5, FEW_REPEATS * among, 3 * usual * (span.total("finished") or 0))):
        return REPEATS.held(repeated, many, "Delivery at least once repeats a few.")
    jobs = count(repeated, f"{kind} job" if kind else "job")
    text = f"{jobs} succeeded a second time in {duration(span.seconds)}."
    return RepeatedRuns(text=text, since=span.start, value=repeated, culprit=kind or None)


def diagnose(case: QueueCase) -> Verdict | None:
    found = case.symptom(RepeatedRuns)
    if found is None:
        return None
    jobs = f"{found.culprit} jobs" if found.culprit else "these jobs"
    do = [
        f"Check what running {jobs} twice has done, such as charging or mailing twice.",
        "Make the lease or lock outlast the longest job, or renew it while the job runs.",
        f"Make {jobs} idempotent.",
    ]
    avoid = ["Requeueing or restarting workers: both add more repeats."]
    verdict = case.verdict(found, found.text, do, avoid, size=found.value, holds_up_work=False)
    return replace(verdict, normal_after=DAY)


CAUSE = CauseSpec(
    name="duplicate_runs",
    family=Family.QUEUE,
    detectors=(detect_repeated_runs,),
    diagnose=diagnose,
    needs=(Need((JOB_EVENTS,), "job events", unless=(System.SQS, System.GROUP)),),
    charts=("repeats", "flow"),
    runbook="""
Severity: warning. Needs: job events.

Five or more jobs, and one in fifty, succeeded a second time, over 100 s or more. A redelivered event
is no second run, and neither is a job that was queued again. A first success is remembered for at
least half an hour, or for 20,000 jobs.

1. Check what the second runs have done, such as charging or mailing twice.
2. Make the lease outlast the longest job, or renew it while the job runs.
3. Make the jobs idempotent.

Do not requeue or restart workers: both add repeats.
""",  # noqa: E501
)
