"""Which incidents of one cluster are the same fault."""

from collections.abc import Iterable
from itertools import islice

from stallwatch.detectors.queue.vitals import Vitals
from stallwatch.incidents.state import SHARED_FAULTS, TOGETHER, IncidentState
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import STOPS, Cause
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import ALL_QUEUES, NOT_QUEUES, System

OWNERS = (("team", "owner"), ("namespace",), ("service",))  # labels, the most telling first
LEAST_INTERVAL = 20  # processes that are stopped together end within a grace period of 30 s
STORM = 4  # subjects that fall to one cause together: too many for coincidence
WIDE_STORM = 10  # an outage this wide shows as different causes in different queues
BACKLOGS = SHARED_FAULTS | {Cause.UNDER_CAPACITY}
GROUP_FAULTS = BACKLOGS | {Cause.PARTITION_STUCK, Cause.PRODUCERS_STOPPED, Cause.SOURCE_SILENT}
OUTAGES = {Cause.PARTITIONS_OFFLINE, Cause.NO_CONTROLLER, Cause.REQUEST_FAILURES}
DEGRADATIONS = {Cause.BROKER_DOWN, Cause.LOG_DIR_OFFLINE, Cause.SLOW_REQUESTS, Cause.ELECTION_STORM}
LOST_PARTITIONS = {Cause.PARTITIONS_OFFLINE, Cause.BROKER_DOWN, Cause.LOG_DIR_OFFLINE}
SHARED_WORKERS = (System.SIDEKIQ, System.CELERY, System.RQ, System.BULLMQ)


def explains(root: IncidentState, other: IncidentState) -> bool:
    """Whether the fault of `root` is what `other` is a symptom of."""
    cause, effect = root.verdict.cause, other.verdict.cause
    source, target = root.subject, other.subject
    together = abs(other.since - root.since) <= TOGETHER
    during = together or (root.since < other.since and root.active)
    if source.system == System.KAFKA:
        hit = during if cause in OUTAGES else together and cause in DEGRADATIONS
        if effect == Cause.PARTITION_STUCK and cause not in LOST_PARTITIONS:
            return False  # a slow or failing cluster does not stop one partition alone
        if effect == Cause.CONSUMERS_STOPPED and cause == Cause.SLOW_REQUESTS:
            return False  # slowness does not empty a group
        return hit and target.system == System.GROUP and effect in GROUP_FAULTS
    if cause == Cause.PUBLISHERS_BLOCKED:
        # A stall that came first is what filled the node. One that follows is of consumers
        # that publish too.
        follows = effect == Cause.WORKERS_STUCK and other.since >= root.since - other.blur
        blocked = during and (follows or effect == Cause.PRODUCERS_STOPPED)
        return blocked and target.system in (System.RABBITMQ, System.CELERY)
    if target.name == ALL_QUEUES and source.system == target.system:
        return cause == Cause.PROCESSING_FAILURES or (together and effect != Cause.DEAD_LETTERS)
    if target.system in NOT_QUEUES or effect not in BACKLOGS:
        return False
    if cause == Cause.POOL_EXHAUSTED:
        return during and effect != Cause.CONSUMERS_STOPPED
    if cause == Cause.REDIS_SATURATED:
        return during and target.system in SHARED_WORKERS
    if cause == Cause.MEMORY_CLIFF:
        # Most containers are nobody's worker, so only a name can tie one to a queue.
        words = (target.name.lower(), target.system, "worker", "consumer")
        named = any(word in source.name.lower() for word in words)
        return during and (named or target.system in SHARED_WORKERS)
    return False


def same_fault(leader: IncidentState, other: IncidentState, troubled: Iterable[Report]) -> bool:
    """Whether two incidents, neither the cause of the other, should be one page."""
    causes = {leader.verdict.cause, other.verdict.cause}
    system = leader.subject.system
    if system == other.subject.system and Cause.QUEUE_STARVED in causes:
        culprits = [incident.verdict.facts.get("culprit") for incident in (leader, other)]
        if causes <= {Cause.QUEUE_STARVED, Cause.UNDER_CAPACITY, Cause.SLOW_JOBS}:
            rivals = culprits[0] == other.subject.name or culprits[1] == leader.subject.name
            return leader.active and (rivals or (culprits[0] or 0) == culprits[1])
    if abs(other.since - leader.since) > TOGETHER:
        return False
    if leader.verdict.facts.get("rule") != other.verdict.facts.get("rule"):
        return False
    if causes == {Cause.SOURCE_SILENT}:
        return True
    if system != other.subject.system or system in (System.KAFKA, System.MONITOR):
        return False
    if system in NOT_QUEUES or causes == {Cause.PRODUCERS_STOPPED}:
        return len(causes) == 1
    # A stop has a sharp onset, so two that began apart did not share their workers.
    blur = max(leader.blur, other.blur) if causes <= set(STOPS) else TOGETHER
    if system in SHARED_WORKERS and len(causes) == 1 and causes <= BACKLOGS:
        alike = leader.verdict.facts.get("culprit") == other.verdict.facts.get("culprit")
        if not alike or abs(other.since - leader.since) <= blur:
            return alike
    if len(causes) > 1 and not causes <= SHARED_FAULTS:
        return False
    return _is_storm(leader, troubled, STORM if len(causes) == 1 else WIDE_STORM, blur)


def _is_storm(leader: IncidentState, troubled: Iterable[Report], size: int, blur: float) -> bool:
    """Counting those not yet diagnosed keeps the second and third of a storm from paging."""
    hit = (
        report
        for report in troubled
        if report.subject.system == leader.subject.system
        and abs(onset(report) - leader.since) <= blur
    )
    return len(list(islice(hit, size))) == size  # each of thousands asks, so count no further


def blur_of(report: Report) -> float:
    """A stop shows at the first sample after the next job has come, which can take three gaps."""
    if report.subject.system in NOT_QUEUES:
        return TOGETHER
    vitals = Vitals.of(report)
    interval, arrivals = vitals.interval, vitals.usual_arrivals
    if interval is None:
        return TOGETHER
    return min(1.5 * max(interval, LEAST_INTERVAL) + (3 / arrivals if arrivals else 0), TOGETHER)


def owner_of(report: Report, policy: Policy) -> str:
    """All of a policy's labels are there for routing. Of a source's, only a few are."""
    found = (
        {name: report.labels[name] for name in names if name in report.labels} for names in OWNERS
    )
    named = policy.labels if policy.labels.keys() & OWNERS[0] else next(filter(None, found), {})
    return repr(sorted((named | policy.labels).items())) if named or policy.labels else ""


def outgrew(incident: IncidentState, leader: IncidentState) -> bool:
    """Whether two fell silent together, and only the follower is back, with a fault of its own."""
    still_silent = leader.verdict.cause == Cause.SOURCE_SILENT and leader.challenger is None
    return still_silent and leader.active and incident.verdict.cause != Cause.SOURCE_SILENT


def onset(report: Report) -> float:
    return min((found.since for found in report.findings), default=report.troubled_since or 0)
