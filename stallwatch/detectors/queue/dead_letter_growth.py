"""Jobs that are given up on."""

from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.schemas.findings import Facts
from stallwatch.schemas.phrases import count, duration, number
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.failures import MOSTLY
from stallwatch.series.queue.frames import Span, dominant
from stallwatch.series.queue.past import TREND, QueuePast

SURPRISE = Measure("Surprise at the new dead letters, in nats", "count")


class DeadLetterGrowth(Symptom):
    """Jobs are given up on faster than usual. An old pile that does not grow is no symptom."""

    detector = "dead_letter_growth"


def detect(queue: QueuePast, policy: Policy) -> DeadLetterGrowth | NearMiss | None:
    if queue.dead_letters.rise is None:
        return None
    now, rise = queue.now, queue.dead_letters.surprising(policy.false_pages, queue.interval)
    if rise is None:
        return _held(queue, policy, "Chance explains so many, given how they usually come.")
    if rise.seen < 1:
        return None
    failing = queue.failures.overall
    is_new = failing and now.end - failing.excursion.since < 1.5 * policy.pause
    if failing and is_new and failing.share >= MOSTLY:
        return _held(queue, policy, "Failures have just begun. If they last, they are the cause.")
    since, seconds = rise.since, now.end - rise.since
    died = rise.seen + rise.seen_since_peak + (0 if queue.jobs else now.died or 0)
    if _always_so(queue, since, died):
        return _held(queue, policy, "They have trickled in like this since it was first seen.")
    expected = queue.dead_letters.usual.rate * seconds
    text = f"{count(died, 'new dead letter')} in {duration(seconds)}"
    text += f" (usually {number(expected)})" if expected >= 0.5 else ""
    text += "." if now.dead is None else f", making {number(now.dead)} in all."
    kinds = Span(queue.last(seconds)).kinds() if queue.jobs else {}
    kind = dominant((name, tally.failed) for name, tally in kinds.items())
    return DeadLetterGrowth(
        text=text, since=since, value=round(died, 0), expected=expected, culprit=kind
    )


def _held(queue: QueuePast, policy: Policy, rule: str) -> NearMiss:
    counts = queue.dead_letters
    surprise = counts.rise.surprise if counts.rise else 0
    return SURPRISE.held(surprise, counts.limit(policy.false_pages, queue.interval), rule)


def _always_so(queue: QueuePast, since: float, died: float) -> bool:
    """Before there is a baseline: a trickle that ran from the start, and left a pile to match."""
    now = queue.now
    watched, gap = now.end - queue.first_seen, (now.end - since) / died
    if watched > 2 * TREND or since - queue.first_seen > 3 * gap + queue.interval:
        return False
    if now.dead is not None:
        return now.dead - died >= died / watched * TREND
    return died < 0.1 * (Span(queue.last(watched)).total("finished") or 0)


def dying(case: QueueCase) -> DeadLetterGrowth | None:
    theirs = DeadLetterGrowth.of(case.dead_letters)
    return theirs or case.symptom(DeadLetterGrowth)


def facts(case: QueueCase) -> Facts:
    found = dying(case)
    known: Facts = {"dead_letters": found.value or 0} if found else {}
    if found and case.dead_letters:
        known["dead_letter_queue"] = case.dead_letters.subject.name
    return known
