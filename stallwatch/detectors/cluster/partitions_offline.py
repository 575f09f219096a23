"""Partitions cannot be written to."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import NO_MORE_RESTARTS, ClusterCase
from stallwatch.detectors.cluster.log_dir_offline import OfflineLogDirs
from stallwatch.detectors.cluster.wording import partitions_are
from stallwatch.detectors.near_miss import NearMiss, too_brief
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import listing
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory


class LeaderlessPartitions(Symptom):
    """Partitions have no leader."""

    detector = "leaderless_partitions"


def detect_leaderless_partitions(
    history: ClusterHistory, policy: Policy
) -> LeaderlessPartitions | NearMiss | None:
    pending, long = history.replication.leaderless, policy.pause / 10
    if (since := pending.lasted(long)) is None:
        rule = "It must outlast an election, and no more: every second of it is an outage."
        return too_brief("Time with no leader", pending, long, rule)
    offline = history.replication.offline
    text = f"{partitions_are(offline)} without a leader, and can be neither read nor written."
    return LeaderlessPartitions(text=text, since=since, value=offline, expected=0)


class UnderMinIsr(Symptom):
    """Partitions have too few replicas in sync to take writes with acks=all."""

    detector = "under_min_isr"


def detect_under_min_isr(history: ClusterHistory, policy: Policy) -> UnderMinIsr | NearMiss | None:
    pending, long = history.replication.unwritable, policy.pause / 2
    if (since := pending.lasted(long)) is None:
        rule = "Producers retry for two minutes by default, so a short gap loses nothing."
        return too_brief("Time under the minimum ISR", pending, long, rule)
    short = history.replication.under_min_isr
    text = f"{partitions_are(short)} below the minimum ISR, so writes with acks=all are refused."
    return UnderMinIsr(text=text, since=since, value=short, expected=0)


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(LeaderlessPartitions) or case.symptom(UnderMinIsr)
    if found is None:
        return None
    leaderless = isinstance(found, LeaderlessPartitions)
    option = "--unavailable-partitions" if leaderless else "--under-min-isr-partitions"
    do = [f"Run kafka-topics.sh --describe {option}, and bring back the brokers that it lacks."]
    down = case.vitals.brokers_down
    culprits = list(down)
    if culprits:
        do.insert(0, f"Bring back what has stopped reporting: {listing(culprits)}.")
    if disk := case.symptom(OfflineLogDirs):
        do.insert(0, f"{disk.text} Repair it, and restart the broker.")
        culprits.append(disk.culprit or "")
    avoid = (
        "An unclean election, unless the replicas are lost for good: it drops acknowledged writes."
        if leaderless
        else "Lowering min.insync.replicas, unless you accept writes that have a single copy."
    )
    headline = "has partitions offline" if leaderless else "is refusing writes"
    verdict = case.verdict(found, headline, do, [avoid, NO_MORE_RESTARTS], "critical")
    if len(culprits) == 1 and culprits[0]:
        verdict.facts["culprit"] = culprits[0]
        verdict.summary += f" Broker {culprits[0]} {'is gone' if down else 'has lost a disk'}."
    return verdict


CAUSE = CauseSpec(
    name="partitions_offline",
    family=Family.KAFKA,
    detectors=(detect_leaderless_partitions, detect_under_min_isr),
    diagnose=diagnose,
    needs=(Need((Broker.OFFLINE_PARTITIONS,), "OfflinePartitionsCount"),),
    charts=("replicas", "isr", "brokers"),
    runbook="""
Severity: critical. Pages when: partitions have no leader for 15 s, or are under their minimum ISR
for 75 s. Needs: OfflinePartitionsCount or UnderMinIsrPartitionCount.

Partitions without a leader can be neither read nor written. Partitions under their minimum ISR
refuse writes with `acks=all`. Those that are under it while nothing is under-replicated have fewer
replicas than their minimum, and are not counted.

1. Bring back the brokers or log directories that the incident names.
2. List the partitions with `kafka-topics.sh --describe` and `--unavailable-partitions` or
   `--under-min-isr-partitions`, and see which replicas they lack.

Do not force an unclean election or lower `min.insync.replicas` unless you accept losing writes.
""",
)
