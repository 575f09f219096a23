"""Work no longer comes."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.queue.case import OUTFLOW, QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, rate
from stallwatch.schemas.policy import DAY, HOUR, Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.frames import Span
from stallwatch.series.queue.past import TREND, QueuePast
from stallwatch.series.queue.season import SLOT

SURELY = 20  # arrivals that were due; traffic is burstier than chance, so this is ample


class ArrivalsStopped(Symptom):
    """Nothing arrives, at an hour that is usually busy."""

    detector = "arrivals_stopped"


def detect_arrivals_stopped(queue: QueuePast, policy: Policy) -> ArrivalsStopped | None:
    now = queue.now
    quiet = now.end - queue.last_arrival
    if now.arrived is None or now.arrived > 0 or not queue.last_arrival or quiet < 4 * policy.pause:
        return None
    # Once found, a lull stands through the quiet hours, until arrivals resume or it is the norm.
    expected = queue.lull_expected if quiet < 3 * DAY else 0
    expected = expected or _stopped_abruptly(queue, quiet) or _failed_to_start(queue)
    if not expected:
        return None
    text = f"Nothing has arrived for {duration(quiet)}; {rate(expected)} is usual at that hour."
    return ArrivalsStopped(text=text, since=queue.last_arrival, value=0, expected=expected)


def _stopped_abruptly(queue: QueuePast, quiet: float) -> float:
    """It was flowing, and on earlier days it went on, even if the clocks have since changed."""
    lead_up = [frame for frame in queue.frames if frame.end <= queue.last_arrival]
    lead_up = [frame for frame in lead_up if frame.end > queue.last_arrival - TREND]
    if not lead_up or quiet > 2 * HOUR:
        return 0
    start, end = queue.last_arrival, queue.now.end + HOUR
    days = [queue.season.at_least(start, end, ago) for ago in (1, 2, 7)]
    known = [day for day in (days[0] or days[1], days[2]) if day]
    if not known:
        return 0
    usual, lull = min(rate for rate, _ in known), max(lull for _, lull in known)
    flowing = Span(lead_up).rate("arrived") or 0
    sure = min(usual, flowing) * quiet >= SURELY and quiet > 2 * lull
    return usual if sure and flowing >= usual / 4 else 0


def _failed_to_start(queue: QueuePast) -> float:
    """Weekdays differ, so only the same day of the last two weeks can say that it should have."""
    start = max(queue.last_arrival, queue.now.end - HOUR - SLOT / 2)
    seconds = queue.now.end - start
    weeks = [queue.season.at_least(start, queue.now.end, ago) for ago in (7, 14)]
    known = [week for week in weeks if week]
    if len(known) < 2 or seconds < HOUR:
        return 0
    usual = min(rate for rate, _ in known)
    return usual if usual * seconds >= SURELY else 0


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
    return case.verdict(found, summary, do, avoid, size=0, holds_up_work=False)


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
| Traffic stops abruptly | After 10 min, twice the usual longest lull and 20 missed arrivals | Yesterday, and last week if known, were busy for the next hour too |
| Traffic fails to start | After an hour | The same time was busy one and two weeks ago |

The hour allows for a change of the clocks. Holidays are not known: give them a mute window.

1. Look upstream: the producers' last deploy, their schedule, and their errors on sending.

Do not restart the workers: they have nothing to do.
""",  # noqa: E501
)
