"""Work that is picked up but unfinished."""

from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.queue.load import Load, rates
from stallwatch.schemas.phrases import count, duration, number
from stallwatch.schemas.policy import Policy
from stallwatch.series.queue import limits
from stallwatch.series.queue.climb import climb
from stallwatch.series.queue.frames import Span
from stallwatch.series.queue.jobs import Jobs
from stallwatch.series.queue.past import TREND, QueuePast
from stallwatch.series.queue.pauses import TRICKLE

RUNNING = Measure("Work picked up but unfinished", "count")
FEWEST = 10


class InFlightGrowth(Load, kw_only=True):
    """Work that is picked up but unfinished keeps growing."""

    detector = "in_flight_growth"
    hung: float | None = None  # jobs that never end


def detect(queue: QueuePast, policy: Policy) -> InFlightGrowth | NearMiss | None:
    running, service = queue.now.running or 0, queue.baseline.service
    if service is None or running < FEWEST:
        return None
    usual = queue.baseline.running.usual()
    if usual is None or running < 2 * usual:
        return None
    if queue.jobs and (hung := queue.jobs.hung(queue.now.end)):
        return _never_ending(queue, queue.jobs, hung, policy)
    return _piling_up(queue, policy, running, service, usual)


def _piling_up(
    queue: QueuePast, policy: Policy, running: float, service: float, usual: float
) -> InFlightGrowth | NearMiss | None:
    if running < (many := max(20, 3 * usual)):
        return RUNNING.held(running, many, "Chance alone can double it.")
    # More workers, or a burst, lift the level for as long as one job takes, and no longer.
    found = climb(queue.last(max(TREND, 4 * service), queue.interrupted_until), "running")
    # Where failures are not counted, failed work stays in flight until its timeout lapses.
    least = policy.pause if queue.counts_failures else 2 * policy.pause
    if found is None or found[0].seconds < max(least, 3 * service):
        return RUNNING.held(running, many, "It has not kept growing, so it may be a burst.")
    span, rise = found
    throughput = Span(queue.last(queue.window)).rate("finished")
    if not throughput or queue.pausing():
        return None  # that is a stall, with its own allowance for long jobs
    held_for = running / max(throughput, span.rate("finished") or 0)
    if held_for < max(3 * service, limits.objective(queue, policy) / 2):
        return RUNNING.held(running, many, "What is picked up still finishes soon enough.")
    text = (
        f"Work picked up but unfinished grew by {number(rise)} in {duration(span.seconds)},"
        f" to {number(running)} (usually {number(usual)})."
    )
    # A stall, though it began too early to be told from the usual.
    hung = queue.jobs and (span.total("finished") or 0) <= TRICKLE * (span.total("started") or 0)
    return InFlightGrowth(
        text=text,
        since=span.start,
        value=running,
        expected=usual,
        wait=held_for,
        growing=True,
        timed=queue.jobs is not None,
        hung=running if hung else None,
        **rates(queue, span),
    )


def _never_ending(
    queue: QueuePast, jobs: Jobs, hung: list[str], policy: Policy
) -> InFlightGrowth | NearMiss | None:
    usual = queue.baseline.running.usual()
    since = jobs.overdue[hung[0]]
    # A killed process abandons all its jobs at one moment; a hang goes on collecting them.
    if jobs.overdue[hung[-1]] - since < policy.pause and 2 * len(hung) < jobs.serial:
        rule = "Its overdue jobs began together, as when one process is killed."
        return RUNNING.held(queue.now.running or 0, 2 * (usual or 0), rule)
    text = (
        f"{count(len(hung), 'job')} started up to {duration(queue.now.end - since)} ago"
        " never finished, while later ones did."
    )
    return InFlightGrowth(
        text=text, since=since, value=queue.now.running, expected=usual, hung=len(hung)
    )
