"""Work no longer comes."""

from msgspec.structs import replace

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.queue.case import OUTFLOW, QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count, duration, rate
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue import arrivals
from stallwatch.series.queue.past import QueuePast

LULL = Measure("Lull in arrivals")


class ArrivalsStopped(Symptom):
    """Work that is due does not come: none of it, or very little."""

    detector = "arrivals_stopped"


def detect_arrivals_stopped(queue: QueuePast, policy: Policy) -> ArrivalsStopped | NearMiss | None:
    if queue.now.arrived is None or not (queue.arrivals.lull or queue.batches.period):
        return None
    return _lull(queue, policy) or _missed_batch(queue, policy) or _only_quiet(queue, policy)


def _only_quiet(queue: QueuePast, policy: Policy) -> NearMiss | None:
    lull = queue.arrivals.lull
    if lull is None or lull.seconds < policy.pause:
        return None
    limit, rule = queue.arrivals.limit(lull, policy), "Chance explains it, with so little due."
    if not queue.arrivals.has_precedent:
        rule = "No earlier day shows that work is due at this hour."
    elif lull.seconds < limit:
        rule = "It must outlast a deploy of the producers, and this queue's usual lulls."
    return LULL.held(lull.seconds, limit, rule)


def _lull(queue: QueuePast, policy: Policy) -> ArrivalsStopped | None:
    if (lull := queue.arrivals.stopped(policy)) is None:
        return None
    usual, lasted = lull.exposure / lull.seconds, duration(lull.seconds)
    text = f"Nothing has arrived for {lasted}"
    if round(lull.seen):
        text = f"Only {count(lull.seen, 'arrival')} in {lasted}"
    text += f"; at least {rate(usual)} is usual at the hour when that began."
    value = lull.seen / lull.seconds
    return ArrivalsStopped(text=text, since=lull.since, value=value, expected=usual)


def _missed_batch(queue: QueuePast, policy: Policy) -> ArrivalsStopped | None:
    batches, now = queue.batches, queue.now.end
    if (due := batches.overdue_since(now, arrivals.prior(policy).limit)) is None:
        return None
    text = f"A batch is {duration(now - due)} overdue; one comes every {duration(batches.period)}."
    return ArrivalsStopped(text=text, since=due)


def diagnose(case: QueueCase) -> Verdict | None:
    found = case.symptom(ArrivalsStopped)
    if found is None:
        return None
    do = [
        "Look upstream: the producers' last deploy, their schedule, and their errors on sending.",
        "If the quiet is planned, give this queue a mute window.",
    ]
    avoid = [f"Restarting the {case.workers}: they have nothing to do."]
    summary = found.text[0].lower() + found.text[1:]
    verdict = case.verdict(found, summary, do, avoid, size=0, holds_up_work=False)
    return replace(verdict, normal_after=arrivals.NEW_NORMAL)


CAUSE = CauseSpec(
    name="producers_stopped",
    family=Family.QUEUE,
    detectors=(detect_arrivals_stopped,),
    diagnose=diagnose,
    needs=(Need((Queue.ARRIVED, *OUTFLOW), "a count of arrivals"),),
    charts=("flow",),
    runbook="""
Severity: warning. Needs: arrivals, and a day of history.

| Case | Pages | Needs |
|---|---|---|
| Traffic stops, fades or drops below a quarter | After 10 min, beyond its usual lulls and beyond chance | It was flowing. A recent day, and last week if known, were busy for the next hour too. |
| Traffic fails to start | An hour late | The same time was busy one and two weeks ago |
| A batch does not come | A tenth of its period late: 10 to 75 min | Five came at a regular period, or three daily, and earlier days had one then. The first weekend is excused. |

The hour allows for a change of the clocks. Holidays are not known: give them a mute window.

1. Look upstream: the producers' last deploy, their schedule, and their errors on sending.

Do not restart the workers: they have nothing to do.
""",  # noqa: E501
)
