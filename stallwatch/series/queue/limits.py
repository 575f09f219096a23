"""What a queue is held to: what a person stated, or else its own habits, or else the defaults."""

from math import inf

from stallwatch.baselines.episodes import MEMORY, Prior
from stallwatch.baselines.schedule import MOST_SLACK
from stallwatch.schemas.policy import DAY, DEFAULT_OBJECTIVE, MINUTE, WEEK, Policy
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue import backlogs, pauses
from stallwatch.series.queue.partitions import Partition
from stallwatch.series.queue.past import TREND, QueuePast

LEAST_PATIENCE = MINUTE  # a consumer group takes 45 s to notice a dead member and go on
LEAST_DEPTH = 20  # a backlog of fewer is within the error of an approximate gauge


def objective(queue: QueuePast, policy: Policy) -> float:
    """By default a job may wait as long as one job runs, which any busy queue asks of it."""
    service = queue.baseline.service or 0
    seconds = policy.objective or (service if service > DEFAULT_OBJECTIVE else DEFAULT_OBJECTIVE)
    return _before_expiry(seconds, queue, policy) if policy.retention or queue.stated else seconds


def habitual_wait(queue: QueuePast, policy: Policy) -> float:
    """The wait that is tolerated while the workers are at full speed."""
    if policy.objective:
        return objective(queue, policy)
    seconds = queue.backlogs.peaks.limit(wait_prior(queue, policy))
    if rounds := longest_round(queue, policy):
        seconds = max(seconds, rounds + DEFAULT_OBJECTIVE)
    return _before_expiry(seconds, queue, policy)


def tolerated_wait(queue: QueuePast, policy: Policy) -> float:
    """A habit excuses a backlog, but not workers that have slowed."""
    if queue.backlogs.is_degraded(policy):
        return objective(queue, policy)
    return habitual_wait(queue, policy)


def wait_prior(queue: QueuePast, policy: Policy) -> Prior:
    """A few workers that are all busy by chance free up within about three service times."""
    seconds = 3 * (queue.baseline.service or 0)
    seconds = seconds if seconds > DEFAULT_OBJECTIVE else DEFAULT_OBJECTIVE
    return Prior(seconds, backlogs.MARGIN, policy.false_pages)


def depth_prior(policy: Policy) -> Prior:
    return Prior(LEAST_DEPTH, backlogs.MARGIN, policy.false_pages)


def critical_after(queue: QueuePast, policy: Policy) -> float:
    return policy.critical_after or max(
        3 * objective(queue, policy), pauses.MARGIN * habitual_wait(queue, policy)
    )


def retention(queue: QueuePast, policy: Policy) -> float | None:
    return policy.retention or queue.stated.get(Queue.RETENTION)


def _before_expiry(seconds: float, queue: QueuePast, policy: Policy) -> float:
    kept = retention(queue, policy)
    return min(seconds, kept / 2) if kept else seconds


def longest_round(queue: QueuePast, policy: Policy) -> float:
    """The limit for a pause of consumers that work in rounds or start cold; 0 for others."""
    seconds = queue.pauses.longest(policy) if queue.pauses.are_the_rule else 0
    for partition in queue.partitions.values():
        if any(partition.waits):
            seconds = max(seconds, commit_limit(partition))
    return seconds if seconds > policy.pause else 0


def commit_rhythm(partition: Partition) -> float:
    """It takes two waits to make one, since the longer may have been a fault."""
    if len(partition.waits) < 2:
        return 0
    shorter, longer = partition.waits
    if shorter > longer:
        shorter, longer = longer, shorter
    return longer if longer <= pauses.MARGIN * shorter else pauses.MARGIN * shorter


def commit_limit(partition: Partition) -> float:
    rhythm = commit_rhythm(partition)
    limit, most = pauses.MARGIN * rhythm, rhythm + MOST_SLACK
    return limit if limit <= most else most


def patience(queue: QueuePast, policy: Policy, habit: float | None = None) -> float:
    """How long work may wait with nothing moving. `habit` replaces that of the whole queue."""
    seconds = policy.pause
    if policy.objective:
        seconds = max(seconds, min(policy.objective / 2, TREND))
    if policy.stated_pause:
        return seconds
    if habit is None:
        habit = queue.pauses.limit(policy, queue.interval, _holds_its_share(queue, policy))
        if queue.partitions:
            habit = max(habit, _least_commit_limit(queue))
    if habit > policy.pause:
        return max(seconds, _before_expiry(min(habit, policy.objective or inf), queue, policy))
    # Until it has been seen to flow, a queue may be one whose consumers work in rounds.
    known_for = queue.now.end - queue.first_seen
    young = known_for < 2 * TREND or known_for < 2 * (policy.objective or 0)
    may_be_rounds = not queue.pauses.flowed or (policy.objective and queue.pauses.are_the_rule)
    doubt = young and may_be_rounds and not plainly_stopped(queue, policy)
    return max(seconds, policy.objective or DEFAULT_OBJECTIVE) if doubt else seconds


def _least_commit_limit(queue: QueuePast) -> float:
    """No commit is overdue until that of the partition which commits most often is."""
    known = [commit_limit(each) for each in queue.partitions.values() if len(each.waits) > 1]
    return min(known) if known else 0


def least_pause(queue: QueuePast, policy: Policy) -> float:
    """The default allows for deploys. A week that showed no such pause need not."""
    now, pause = queue.now.end, queue.pauses.current
    is_known = now - queue.first_seen >= WEEK - DAY / 2  # a first run's week is a little short
    if policy.stated_pause or not is_known or (pause and not pause.interrupts):
        return policy.pause
    lately = (size for size, at in queue.pauses.interruptions.greatest if at > now - MEMORY)
    # A pause can hide in the frames on either side of those that show it.
    longest = max(lately, default=0) + 2 * queue.interval
    return min(policy.pause, max(LEAST_PATIENCE, pauses.MARGIN * longest - queue.interval))


def plainly_stopped(queue: QueuePast, policy: Policy) -> bool:
    """What needs no history to be believed."""
    return queue.now.workers == 0 or (queue.now.age or 0) >= objective(queue, policy)


def _holds_its_share(queue: QueuePast, policy: Policy) -> bool:
    """Workers that have their hands full are not waiting for their next round."""
    if (running := queue.now.running) is None:
        return queue.stated.get(Queue.LONGEST_RUN, 0) >= policy.pause / 2
    return running >= max(1, queue.baseline.peak_running / 2) and queue.baseline.peak_running > 0
