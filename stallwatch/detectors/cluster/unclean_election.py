"""Acknowledged writes are probably lost."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.broker_down import BrokerMissing
from stallwatch.detectors.cluster.case import ClusterCase
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory


class UncleanElections(Symptom):
    """A replica that was out of sync has just been made leader."""

    detector = "unclean_elections"


def detect_unclean_elections(history: ClusterHistory, policy: Policy) -> UncleanElections | None:
    recent = history.quorum.unclean
    # Rates, and counters spread over several slices, give fractions of an election.
    elections = round(sum(number for _, number in recent), 0)
    if not elections:
        return None
    since = next(at for at, number in recent if number >= elections / len(recent) / 2)
    text = f"An out-of-sync replica became leader in {count(elections, 'unclean election')}."
    return UncleanElections(text=text, since=since, value=elections, expected=0)


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(UncleanElections)
    if found is None:
        return None
    do = [
        "Find the partitions: search the active controller's log for 'unclean'.",
        "Tell their owners, so that they can send the lost records again and check their offsets.",
        "Set unclean.leader.election.enable=false on topics that must not lose data.",
    ]
    avoid = ["Starting the old leader before copying its log: it drops what the new one lacks."]
    headline = "has probably lost acknowledged writes"
    # Kafka 4 also counts it when a killed broker returns to lead what it alone held.
    all_back = not (case.vitals.brokers_down or case.symptom(BrokerMissing))
    wake = all_back and case.follows(found, case.vitals.disturbed_at, 2 * case.policy.restart)
    return case.verdict(found, headline, do, avoid, "critical", wake)


CAUSE = CauseSpec(
    name="unclean_election",
    family=Family.KAFKA,
    detectors=(detect_unclean_elections,),
    diagnose=diagnose,
    needs=(Need((Broker.UNCLEAN_ELECTIONS,), "UncleanLeaderElectionsPerSec"),),
    charts=("replicas", "elections"),
    runbook="""
Severity: critical. Pages when: the count rises. Needs: UncleanLeaderElectionsPerSec.

A replica that was out of sync became leader, so acknowledged writes are probably lost. The incident
resolves once the cluster is well again; the data does not come back. Kafka 4 also counts one when a
killed broker returns to partitions that it alone held, so an election that comes as the last missing
broker returns does not replace the cause of the open incident.

1. Find the partitions in the active controller's log.
2. Tell their owners, so that they can send the records again and check their consumers' offsets.
3. Turn `unclean.leader.election.enable` off where data must not be lost.

Do not start the old leader before copying its log: it drops what the new leader lacks.
""",  # noqa: E501
)
