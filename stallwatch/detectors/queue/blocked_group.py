"""A FIFO queue's oldest message stays put, while consumers ask for work and get none."""

from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue.frames import Span
from stallwatch.series.queue.metrics import HEAD_NOT_MOVING
from stallwatch.series.queue.past import QueuePast


def detect(queue: QueuePast, policy: Policy) -> Finding | None:
    now = queue.now
    if not queue.ordered or not now.waiting or not now.empty_polls or now.age is None:
        return None
    patience = max(queue.patience(policy), 3 * (queue.norms.service or 0))
    frames = queue.last(patience + queue.interval)
    first, span = frames[0], Span(frames[1:] or frames)
    if span.seconds < patience or first.age is None:
        return None
    head_still = now.age - first.age >= HEAD_NOT_MOVING * span.seconds
    # A big batch in one group ages like this too, but its depth falls.
    piling_up = now.waiting >= (first.waiting or 0)
    if not (head_still and piling_up and all(f.waiting and f.empty_polls for f in span.frames)):
        return None
    text = (
        f"The oldest message has stayed put for {duration(now.age)}, and"
        f" {count(span.total('empty_polls') or 0, 'receive')} came back empty"
        f" in {duration(span.seconds)} though messages are visible."
    )
    return Finding("blocked_group", text, now.end - now.age, now.age)
