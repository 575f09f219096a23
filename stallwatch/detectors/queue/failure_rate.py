"""More attempts fail than is usual for this queue, or for one kind of job in it."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import count, duration, number, percent
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.failures import (
    MOSTLY,
    RETRIES,
    failing_span,
    one_kind,
    too_many,
)
from stallwatch.series.queue.frames import KindTally, dominant
from stallwatch.series.queue.past import QueuePast

IN_A_ROW = 5  # different jobs of a kind that seldom fails


def detect(queue: QueuePast, policy: Policy) -> Finding | None:
    if not (queue.excess_failures or queue.streaks or queue.now.kinds) or not queue.counts_failures:
        return None
    span, usual = queue.failing(policy, by_job=queue.jobs is not None), queue.usual_failure()
    if span and not (usual is None and queue.keeping_up()):
        kinds = span.kinds()
        whole = span.attempts()
        kind = dominant((name, tally.failed) for name, tally in kinds.items())
        if kind and whole.failed - kinds[kind].failed <= too_many(usual, policy) * (
            whole.finished - kinds[kind].finished
        ):
            return _finding(queue, kind, kinds[kind], span.start, span.end)
        errors = {tally.error for tally in kinds.values() if tally.failed}
        whole.error = errors.pop() if len(errors) == 1 else ""
        return _finding(queue, None, whole, span.start, span.end)
    return _failing_kind(queue, policy)


def _failing_kind(queue: QueuePast, policy: Policy) -> Finding | None:
    """A kind that is a small part of the queue can be wholly broken."""
    by_job = queue.jobs is not None
    for kind, streak in sorted(queue.streaks.items()):
        jobs = (streak.tally.failed - streak.tally.failed_again) / (1 if by_job else RETRIES)
        lasting = streak.until - streak.since >= policy.pause
        if jobs >= IN_A_ROW and lasting and (queue.usual_failure(kind) or 0) < 0.1:
            return _finding(queue, kind, streak.tally, streak.since, streak.until)
    failed = [(kind, tally) for kind, tally in queue.now.kinds.items() if tally.failed and kind]
    for kind in sorted([k for k, t in failed if t.failed > MOSTLY / 2 * t.finished]):
        usual = queue.usual_failure(kind)
        if usual is None:
            continue
        span = failing_span(queue.frames, one_kind(kind), usual, policy, by_job)
        if span and (tally := span.kinds()[kind]).failed >= MOSTLY * tally.finished:
            return _finding(queue, kind, tally, span.start, span.end)
    return None


def _finding(
    queue: QueuePast, kind: str | None, tally: KindTally, since: float, until: float
) -> Finding:
    usual, share = queue.usual_failure(kind), tally.failed / max(tally.finished, tally.failed)
    attempts = count(max(tally.finished, tally.failed), f"{kind} attempt" if kind else "attempt")
    text = f"{number(round(tally.failed))} of {attempts} failed in {duration(until - since)}"
    text += f" with {tally.error}" if tally.error else ""
    text += f": {percent(share)}" + ("." if usual is None else f" (usually {percent(usual)}).")
    details: Facts = {"culprit": kind} if kind else {}
    details |= {"error": tally.error} if tally.error else {}
    return Finding("failure_rate", text, since, share, usual, details)
