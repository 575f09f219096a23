"""Replicas do not catch up."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import (
    NO_MORE_RESTARTS,
    BrokerSymptom,
    ClusterCase,
)
from stallwatch.detectors.cluster.slow_requests import RequestTime, detect_request_time
from stallwatch.detectors.cluster.suspects import Suspects, check_replica, suspects
from stallwatch.detectors.cluster.wording import named, partitions_are, sentence
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory

BEHIND = Measure("Time under-replicated with no progress")


class UnderReplication(BrokerSymptom):
    """Every broker is up, yet replicas are out of sync and not catching up."""

    detector = "under_replication"


def detect_under_replication(
    history: ClusterHistory, policy: Policy
) -> UnderReplication | NearMiss | None:
    replication = history.replication
    since, behind = replication.behind.since, replication.under_replicated
    if since is None or not behind or history.disturbed_at == history.now:
        return None
    # A leader's shrink and the controller's view reach us up to an interval apart.
    earliest = max(since - history.interval, history.disturbed_at + history.interval)
    dropped = replication.shrank_at >= earliest
    returning = not dropped and history.disturbed_at >= since
    moving = replication.reassigning and not (dropped or returning)
    if dropped:
        patience, rule = policy.pause, "A follower that was dropped may catch up again."
    elif returning:
        patience, rule = 2 * policy.restart, "A broker that is back has all that it missed to copy."
    elif moving:
        patience, rule = HOUR, "A new replica copies the whole partition, often throttled."
    else:
        patience, rule = policy.restart, "A broker may have restarted between two samples."
    stalled = history.now - max(since, replication.progressed_at, history.disturbed_at)
    if stalled < max(patience, history.interval) and (
        returning or moving or not _writes_wait_for_followers(history, policy)
    ):
        return BEHIND.held(stalled, max(patience, history.interval), rule)

    text = f"{partitions_are(behind)} under-replicated after {duration(history.now - since)}"
    who = suspects(history, history.now)
    back = [name for name, node in history.roster.brokers().items() if node.returned_at >= since]
    if dropped:
        text += f", with {count(replication.shrinks, 'ISR shrink')}"
        text += f" and {count(replication.expands, 'expand')} counted"
    elif moving:
        who = Suspects(" Replicas were added, as in a reassignment.", role="new")
    elif returning and len(back) == 1:
        who = Suspects(" " + sentence(f"{named(back)} is back but not in sync"), back)
    return UnderReplication(
        text=sentence(text) + who.sentence, since=since, value=behind, expected=0, role=who.role
    ).blaming(who.brokers)


def _writes_wait_for_followers(history: ClusterHistory, policy: Policy) -> bool:
    """Then the follower was slow long before it was dropped, and there is no more to wait for."""
    slow = detect_request_time(history, policy)
    return isinstance(slow, RequestTime) and slow.phase == "remote"


class IsrChangesRefused(BrokerSymptom):
    """A leader's ISR changes keep failing, so that the shrink meters and gauges stay quiet."""

    detector = "isr_changes_refused"


def detect_isr_changes_refused(history: ClusterHistory, policy: Policy) -> IsrChangesRefused | None:
    refused = {
        name: since
        for name, node in history.roster.brokers().items()
        if (since := node.refused_isr_changes.lasted(policy.restart, samples=3)) is not None
    }
    if not refused:
        return None
    since = min(refused.values())
    text = f"ISR changes by {named(refused)} have kept failing for {duration(history.now - since)}."
    return IsrChangesRefused(text=text, since=since).blaming(refused)


def diagnose(case: ClusterCase) -> Verdict | None:
    if behind := case.symptom(UnderReplication):
        return _lagging(case, behind)
    refused = case.symptom(IsrChangesRefused)
    return _refused(case, refused) if refused else None


def _lagging(case: ClusterCase, found: UnderReplication) -> Verdict:
    if found.role == "new":
        do = ["Check the reassignment and its throttle: kafka-reassign-partitions.sh --list."]
    else:
        do = check_replica(found)
    return case.verdict(
        found,
        "has replicas that do not catch up",
        do,
        [NO_MORE_RESTARTS],
        aftermath=case.follows(found, case.vitals.disturbed_at, HOUR / 2),
    )


def _refused(case: ClusterCase, found: IsrChangesRefused) -> Verdict:
    broker = found.broker("those brokers")
    do = [
        f"Look for AlterPartition errors in the log of {broker}, and check its link to the"
        " controller.",
        "If the link is stuck, restart that broker.",
    ]
    avoid = ["Trusting the under-replication gauge: a lagging follower cannot be dropped."]
    return case.verdict(found, "cannot keep its ISRs up to date", do, avoid)


CAUSE = CauseSpec(
    name="replica_lagging",
    family=Family.KAFKA,
    detectors=(detect_under_replication, detect_isr_changes_refused),
    diagnose=diagnose,
    needs=(Need((Broker.UNDER_REPLICATED,), "UnderReplicatedPartitions"),),
    charts=("replicas", "isr", "brokers", "requests"),
    runbook="""
Severity: warning. Pages when: under-replication makes no progress for 150 s after a shrink. Needs:
UnderReplicatedPartitions.

Every broker is up, and replicas are out of sync. Leaders report this, so the culprit is the one
broker that does not. If only one broker of three or more reports it, that leader is the culprit.
Otherwise none is named. The wait starts again whenever a tenth of the partitions has caught up.

| What came before | Wait |
|---|---|
| A leader dropped the follower | 150 s |
| Writes have waited for followers for 225 s | None |
| Nothing that was seen: the shrink meter can miss a shrink | 4 min |
| A broker came back | 8 min |
| Replicas were added, as in a reassignment | 1 h |

1. Check the follower for garbage-collection pauses, a slow disk and a full network link.
2. Look for replica fetcher errors in its log, and for a replication throttle left behind.
3. For a leader, check that the others can reach its replication listener.

Do not restart any other broker. kafka_exporter alone cannot tell a reassignment from lag, so one
that finishes no partition for 4 minutes pages.
""",
)
