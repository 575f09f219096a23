"""Jobs that had succeeded run and succeed again."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.frames import Span, dominant
from stallwatch.series.queue.norms import FEW_REPEATS
from stallwatch.series.queue.past import TREND, QueuePast


def detect(queue: QueuePast, policy: Policy) -> Finding | None:
    if not queue.jobs or queue.now.end - queue.jobs.last_repeat > TREND or not queue.now.succeeded:
        return None
    frames = queue.last(TREND)
    marked = [i for i, f in enumerate(frames) if any(tally.repeated for tally in f.kinds.values())]
    # A deploy repeats the jobs that it interrupts, all at once. A fault keeps on.
    if len(marked) < 3 or frames[marked[-1]].end - frames[marked[0]].start < policy.pause * 2 / 3:
        return None
    span = Span(frames[marked[0] :])
    kinds, usual = span.kinds(), queue.norms.repeats.usual() or 0
    repeated = sum(tally.repeated for tally in kinds.values())
    kind = dominant((name, tally.repeated) for name, tally in kinds.items())
    among = kinds[kind].finished if kind else span.total("finished") or 0
    if repeated < max(5, FEW_REPEATS * among, 3 * usual * (span.total("finished") or 0)):
        return None
    jobs = count(repeated, f"{kind} job" if kind else "job")
    text = f"{jobs} succeeded a second time in {duration(span.seconds)}."
    details: Facts = {"culprit": kind} if kind else {}
    return Finding("repeated_runs", text, span.start, repeated, details=details)
