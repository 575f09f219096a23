"""Messages are received and not deleted: they fail, or outlast their visibility timeout."""

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.phrases import count, duration, number, percent
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.frames import Span
from stallwatch.series.queue.past import QueuePast


def detect(queue: QueuePast, policy: Policy) -> Finding | None:
    if not queue.excess_failures or queue.counts_failures:
        return None
    span = queue.failing(policy, by_job=False)
    if span is None:
        return None
    usual = queue.usual_failure()
    if usual is None and queue.keeping_up():
        return None
    both_known = Span([frame for frame in span.frames if frame.failed is not None])
    received, deleted = both_known.total("started") or 0, both_known.total("succeeded") or 0
    if received <= deleted:
        return None
    # With no count of messages in flight, a burst of long jobs looks like this until they end.
    surge = (span.rate("arrived") or 0) > 2 * (queue.norms.overall.arrivals.usual() or 0)
    if queue.now.running is None and surge and span.seconds < queue.critical_after(policy):
        return None
    share = 1 - deleted / received
    text = (
        f"{count(received, 'message')} received in {duration(span.seconds)},"
        f" but only {number(deleted)} deleted: {percent(share)} not deleted"
    )
    text += "." if usual is None else f" (usually {percent(usual)})."
    details: Facts = {"succeeded": deleted}
    return Finding("divergence", text, span.start, share, usual, details)
