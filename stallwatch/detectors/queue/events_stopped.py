"""`source_silent` for a queue of job events, whose quiet may be only idleness."""

from stallwatch.detectors.cause import CauseSpec, Family
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.source_silent import silent
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, number
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.frames import Span
from stallwatch.series.queue.past import QueuePast


class EventsStopped(Symptom):
    """A busy queue's job events ended in mid-flow, those of producers and workers alike."""

    detector = "events_stopped"


def detect_events_stopped(queue: QueuePast, policy: Policy) -> EventsStopped | None:
    if queue.jobs is None or not stream_ended(queue, policy):
        return None
    silent = queue.now.end - queue.jobs.last_event
    limits = (queue.run_limit(queue.jobs.jobs[name].kind, policy) for name in queue.jobs.running)
    if silent < max(2 * policy.pause, min(limits, default=0)):
        return None
    expected = (queue.baseline.overall.arrivals.usual() or 0) * silent
    text = (
        f"No job event has come for {duration(silent)},"
        f" in which about {number(expected)} jobs are usually queued."
    )
    return EventsStopped(text=text, since=queue.jobs.last_event, value=0, expected=expected)


def stream_ended(queue: QueuePast, policy: Policy) -> bool:
    """Hung workers do not silence producers, and they fill up; these stopped with room to spare."""
    jobs, now, usual = queue.jobs, queue.now, queue.baseline.overall.arrivals.usual()
    if jobs is None or not usual or now.end - jobs.last_event < policy.pause / 2:
        return False
    if not 0 < len(jobs.running) < queue.baseline.peak_running or (now.waiting or 0) > 1 + usual:
        return False
    lead_up = [frame for frame in queue.frames if frame.start < jobs.last_event][-4:]
    flowing = not lead_up or (Span(lead_up).rate("arrived") or 0) >= usual / 4
    return flowing and usual * policy.pause >= 10


def diagnose(case: QueueCase) -> Verdict | None:
    found = case.symptom(EventsStopped)
    return silent(case, found) if found else None


CAUSE = CauseSpec(
    name="source_silent",
    family=Family.QUEUE,
    detectors=(detect_events_stopped,),
    all_queues=True,
    diagnose=diagnose,
    runbook="""
A job queue is silent when its events end in mid-flow, those of producers and workers alike, while
workers were free. See [missing data](silence.md#source_silent).
""",
)
