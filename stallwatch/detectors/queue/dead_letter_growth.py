"""Jobs that are given up on."""

from math import sqrt

from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.schemas.findings import Facts
from stallwatch.schemas.phrases import count, duration, number
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.frames import Span, dominant
from stallwatch.series.queue.past import TREND, QueuePast


class DeadLetterGrowth(Symptom):
    """Jobs are given up on faster than usual. An old pile that does not grow is no symptom."""

    detector = "dead_letter_growth"


def detect(queue: QueuePast, policy: Policy) -> DeadLetterGrowth | None:
    if queue.now.end - queue.last_death > TREND or queue.now.died is None:
        return None
    frames = queue.last(TREND)
    deaths = [frame for frame in frames if frame.died]
    if not deaths:
        return None
    span = Span(frames)
    died, finished = span.total("died") or 0, span.total("finished")
    # Depth is approximate, so a rise counts once the next sample has borne it out.
    confirmed = died - (0 if queue.jobs else queue.now.died)
    expected = (queue.norms.deaths.usual() or 0) * span.seconds
    if finished and (usual := queue.norms.throughput.usual()):
        expected *= max(1, finished / span.seconds / usual)
    if confirmed < 1 or confirmed <= 2 * expected + 3 * sqrt(expected):
        return None
    since = deaths[0].start
    if _always_so(queue, span, since, died):
        return None
    text = f"{count(died, 'new dead letter')} in {duration(queue.now.end - since)}"
    text += f" (usually {number(expected)})" if expected >= 0.5 else ""
    text += "." if queue.now.dead is None else f", making {number(queue.now.dead)} in all."
    kinds = span.kinds()
    kind = dominant((name, tally.failed) for name, tally in kinds.items()) if queue.jobs else None
    return DeadLetterGrowth(
        text=text, since=since, value=round(died, 0), expected=expected, culprit=kind or None
    )


def _always_so(queue: QueuePast, span: Span, since: float, died: float) -> bool:
    """Before there is a norm: a trickle that ran from the start, and has left a pile to match."""
    now = queue.now
    watched = now.end - queue.first_seen
    gap = (now.end - since) / died
    if watched > 2 * TREND or since - queue.first_seen > 3 * gap + queue.interval:
        return False
    if now.dead is not None:
        return now.dead - died >= died / span.seconds * TREND
    return died < 0.1 * (span.total("finished") or 0)


def dying(case: QueueCase) -> DeadLetterGrowth | None:
    theirs = DeadLetterGrowth.of(case.dead_letters)
    return theirs or case.symptom(DeadLetterGrowth)


def facts(case: QueueCase) -> Facts:
    found = dying(case)
    known: Facts = {"dead_letters": found.value or 0} if found else {}
    if found and case.dead_letters:
        known["dead_letter_queue"] = case.dead_letters.subject.name
    return known
