"""Work is taken, and fails."""

from msgspec.structs import replace

from stallwatch.baselines.surprise import threshold
from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.queue import dead_letter_growth
from stallwatch.detectors.queue.case import QueueCase
from stallwatch.detectors.queue.vitals import Vitals
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.incident import Severity
from stallwatch.schemas.phrases import count, duration, number, percent
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.records import ALL_QUEUES, System
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue import limits
from stallwatch.series.queue.failures import ALL, MOSTLY, too_many
from stallwatch.series.queue.frames import KindTally, Span, dominant
from stallwatch.series.queue.history import NEW_NORMAL
from stallwatch.series.queue.past import QueuePast

SHARE, FAILING_FOR = Measure("Share of attempts that fail", "share"), Measure("Time failing")
SURPRISE = Measure("Surprise at the failures, in nats", "count")


class FailureRate(Symptom, kw_only=True):
    """More attempts fail than is usual for this queue, or for one kind of job in it."""

    detector = "failure_rate"
    error: str | None = None  # its class
    overall_share: float = 0  # of all kinds
    gets_through: bool = False  # every job does in the end


def _failing_span(queue: QueuePast, policy: Policy) -> Span | None:
    """The frames in which too many of all attempts failed, as far back as they are kept."""
    failing, usual = queue.failures.overall, queue.baseline.usual_failure()
    if not failing or not queue.failures.is_fault(failing, usual, policy, queue.counting):
        return None
    if usual is None and queue.keeping_up():
        return None
    frames = queue.ending_within(failing.excursion.since, failing.excursion.until)
    return Span(frames) if frames else None


def _no_fault(queue: QueuePast, policy: Policy) -> NearMiss | None:
    """Of all attempts, or else of the kind that has failed longest."""
    failures, kind = queue.failures, None
    if (failing := failures.overall) is None:
        kind, failing = max(failures.kinds.items(), key=lambda pair: (pair[1].lasted, pair[0]))
    usual = queue.baseline.usual_failure(kind)
    limit = too_many(usual, policy) if kind is None else ALL if usual is None else MOSTLY
    surprise = max(0, failures.surprise(failing, usual, policy, queue.counting))
    if surprise < (sure := threshold(policy.false_pages, policy.pause)):
        return SURPRISE.held(surprise, sure, "Among so few attempts, chance explains them.")
    if kind is not None and failing.share < limit:
        return SHARE.held(failing.share, limit, "Of one kind alone, that many must fail.")
    long = max(policy.pause, failures.limit(failing.excursion.since, policy))
    if failing.lasted < long:
        rule = "Blips are a habit here." if long > policy.pause else "A blip passes by itself."
        return FAILING_FOR.held(failing.lasted, long, rule)
    if usual is None:
        return SHARE.held(failing.share, limit, "No share is usual yet, and all jobs get through.")
    return None


def detect_failure_rate(queue: QueuePast, policy: Policy) -> FailureRate | NearMiss | None:
    if not (queue.failures.overall or queue.failures.kinds) or not queue.counts_failures:
        return None
    if (span := _failing_span(queue, policy)) is None:
        return _failing_kind(queue, policy) or _no_fault(queue, policy)
    kinds, whole = span.kinds(), span.sums().attempts()
    kind = dominant((name, tally.failed) for name, tally in kinds.items())
    limit = too_many(queue.baseline.usual_failure(), policy)
    if kind and whole.failed - kinds[kind].failed <= limit * (
        whole.finished - kinds[kind].finished
    ):
        found = _finding(queue, kind, kinds[kind], span.start, span.end)
    else:
        errors = {tally.error for tally in kinds.values() if tally.failed}
        whole.error = errors.pop() if len(errors) == 1 else ""
        found = _finding(queue, None, whole, span.start, span.end)
    return replace(
        found, overall_share=_share_since_onset(span), gets_through=bool(queue.keeping_up())
    )


def _share_since_onset(span: Span) -> float:
    """The first frame also holds the time before."""
    attempts = Span(span.frames[1:] or span.frames).sums().attempts()
    return attempts.failed / attempts.finished if attempts.finished else 0


def _failing_kind(queue: QueuePast, policy: Policy) -> FailureRate | None:
    """A kind that is a small part of the queue can be wholly broken."""
    for kind, failing in sorted(queue.failures.kinds.items()):
        usual, excursion = queue.baseline.usual_failure(kind), failing.excursion
        is_mostly = failing.share >= (ALL if usual is None else MOSTLY)
        if is_mostly and queue.failures.is_fault(failing, usual, policy, queue.counting):
            return _finding(queue, kind, failing.tally, excursion.since, queue.now.end)
    return None


def _finding(
    queue: QueuePast, kind: str | None, tally: KindTally, since: float, until: float
) -> FailureRate:
    usual, share = (
        queue.baseline.usual_failure(kind),
        tally.failed / max(tally.finished, tally.failed),
    )
    attempts = count(max(tally.finished, tally.failed), f"{kind} attempt" if kind else "attempt")
    text = f"{number(round(tally.failed))} of {attempts} failed in {duration(until - since)}"
    text += f" with {tally.error}" if tally.error else ""
    text += f": {percent(share)}" + ("." if usual is None else f" (usually {percent(usual)}).")
    return FailureRate(
        text=text,
        since=since,
        value=share,
        expected=usual,
        culprit=kind or None,
        error=tally.error or None,
    )


class Divergence(Symptom, kw_only=True):
    """Messages are received and not deleted: they fail, or outlast their visibility timeout."""

    detector = "divergence"
    overall_share: float = 0
    gets_through: bool = False


def detect_divergence(queue: QueuePast, policy: Policy) -> Divergence | NearMiss | None:
    if not queue.failures.overall or queue.counts_failures:
        return None
    if (span := _failing_span(queue, policy)) is None:
        return _no_fault(queue, policy)
    usual = queue.baseline.usual_failure()
    both_known = Span([frame for frame in span.frames if frame.failed is not None])
    received, deleted = both_known.total("started") or 0, both_known.total("succeeded") or 0
    if received <= deleted:
        return None
    # With no count of messages in flight, a burst of long jobs looks like this until they end.
    surge = (span.rate("arrived") or 0) > 2 * (queue.baseline.overall.arrivals.usual() or 0)
    long = limits.critical_after(queue, policy)
    if queue.now.running is None and surge and span.seconds < long:
        rule = "With no count of messages in flight, a burst of long jobs looks the same."
        return FAILING_FOR.held(span.seconds, long, rule)
    share = 1 - deleted / received
    text = (
        f"{count(received, 'message')} received in {duration(span.seconds)},"
        f" but only {number(deleted)} deleted: {percent(share)} not deleted"
    )
    text += "." if usual is None else f" (usually {percent(usual)})."
    return Divergence(
        text=text,
        since=span.start,
        value=share,
        expected=usual,
        overall_share=_share_since_onset(span),
        gets_through=bool(queue.keeping_up()),
    )


def diagnose(case: QueueCase) -> Verdict | None:
    found = case.symptom(FailureRate) or case.symptom(Divergence) or _shared_failures(case)
    if found is None or (case.name == ALL_QUEUES and _failing_queue(case)):
        return None
    kind, error = found.culprit, found.error if isinstance(found, FailureRate) else None
    what = f"the {error} errors" if error else "the errors"
    do = [f"Read {what}{f' of {kind}' if kind else ''} in the {case.workers}' logs."]
    do.append("Roll back if a release came just before; otherwise check what the work depends on.")
    if isinstance(found, Divergence):
        do.append("If nothing is logged, the work outlasts the visibility timeout: raise that.")
    avoid = [f"Adding {case.workers}: they would only fail faster and use up the retries."]
    summary, facts = found.text + case.backlog(), dead_letter_growth.facts(case)
    facts |= {"failure_share": found.value or 0} | ({"error": error} if error else {})
    if dying := dead_letter_growth.dying(case):
        summary += f" {dying.text}"
        avoid.append("Redriving the dead letters before the fix is out.")
    severity: Severity = "critical" if found.overall_share >= ALL else "warning"
    verdict = case.verdict(
        found,
        summary,
        do,
        avoid,
        severity=severity,
        facts=facts,
        size=found.value,
        longest_proof=HOUR / 2,
    )
    return replace(verdict, normal_after=NEW_NORMAL) if found.gets_through else verdict


def _failing_queue(case: QueueCase) -> str | None:
    """Where failures are counted only for all queues together, the retry set tells whose."""
    queues = case.cluster[case.system].items()
    retries = ((name, Vitals.of(report).new_retries) for name, report in queues)
    return dominant(entry for entry in retries if entry[0] != ALL_QUEUES)


def _shared_failures(case: QueueCase) -> FailureRate | None:
    shared = FailureRate.of(case.shared_report)
    if shared is None or _failing_queue(case) != case.name:
        return None
    kind, error = case.vitals.retrying_kind, case.vitals.retrying_error
    what = " with ".join(filter(None, (kind, error))) or "this queue's"
    text = f"Over all queues, {shared.text} Most new retries are {what}."
    return replace(shared, text=text, culprit=kind, error=error)


CAUSE = CauseSpec(
    name="processing_failures",
    family=Family.QUEUE,
    detectors=(detect_divergence, detect_failure_rate),
    all_queues=True,
    diagnose=diagnose,
    needs=(
        Need(
            (Queue.FAILED, Queue.FINISHED, Queue.STARTED),
            "a count of failures, or of receives beside deletes",
            unless=(System.SQS, System.GROUP),
        ),
        Need((Queue.STARTED,), "NumberOfMessagesReceived", only=(System.SQS,)),
        Need((Queue.SUCCEEDED,), "NumberOfMessagesDeleted", only=(System.SQS,)),
    ),
    charts=("failing", "flow"),
    runbook="""
Severity: warning; critical when nine in ten fail. Needs: counts of failures and attempts, or of
receives and deletes.

For 150 s, or longer than this queue's usual blips, the share of attempts that fail is at least 8
points and one and a half times above its usual, by more than chance explains. On SQS a failure is a
message received, not deleted and no longer in flight. One kind is found by itself when four in ten
of its attempts fail. Where Sidekiq counts failures only for all queues, the growth of its retry set
names the queue, class and error. Dead letters and the backlog that follow are part of the same
incident.

1. Read the errors of the culprit, or of any worker. `facts.error` has the class, if one stands out.
2. Roll back if a release came just before; otherwise check what the work depends on.
3. If nothing is logged, the work outlasts the visibility timeout: raise that.

Do not add workers, and do not redrive before the fix is out.
""",
)
