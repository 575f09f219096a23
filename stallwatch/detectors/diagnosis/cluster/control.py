"""Verdicts on the controller and its elections."""

from stallwatch.detectors.diagnosis.cluster.case import Case
from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.incident import Cause

DESCRIBE_QUORUM = "kafka-metadata-quorum.sh describe --status"


def no_controller(case: Case) -> Verdict:
    do = [
        "Check that a majority of the controllers, or of ZooKeeper's servers, run and can reach"
        " each other.",
        "Read their logs for failed elections, expired sessions or a full metadata disk.",
    ]
    if away := case.found.details.get("controllers_away"):
        assert isinstance(away, list)
        do.insert(0, f"Bring back what has stopped reporting: {', '.join(away)}.")
    avoid = [
        "Restarting brokers that still run: nothing can give their partitions new leaders.",
        "Formatting a metadata directory: it may hold the newest copy.",
    ]
    headline = "cannot elect leaders or change an ISR"
    return case.verdict(Cause.NO_CONTROLLER, headline, do, avoid, "critical")


def split_controller(case: Case) -> Verdict:
    do = [
        f"Find the real one: {DESCRIBE_QUORUM}, or /controller in ZooKeeper.",
        "Restart the other, after taking a thread dump to see what it is stuck on.",
        "If each is real, two clusters report under one name: give them their own cluster labels.",
    ]
    avoid = ["Changing topics or moving partitions until only one is left."]
    return case.verdict(Cause.SPLIT_CONTROLLER, "has rival controllers", do, avoid, "critical")


def unclean_election(case: Case) -> Verdict:
    do = [
        "Find the partitions: search the active controller's log for 'unclean'.",
        "Tell their owners, so that they can send the lost records again and check their offsets.",
        "Set unclean.leader.election.enable=false on topics that must not lose data.",
    ]
    avoid = ["Starting the old leader before copying its log: it drops what the new one lacks."]
    headline = "has probably lost acknowledged writes"
    # Kafka 4 also counts it when a killed broker returns to lead what it alone held.
    all_back = not (case.report.vitals.get("brokers_down") or case.report.finding("broker_missing"))
    wake = all_back and case.follows("disturbed_at", 2 * case.policy.restart)
    return case.verdict(Cause.UNCLEAN_ELECTION, headline, do, avoid, "critical", wake)


def election_storm(case: Case) -> Verdict:
    do = [
        "See in the controller's log which broker keeps leaving and joining.",
        f"Check {case.culprit('it')} for long pauses and lost connections to the quorum.",
        "Look for a script that creates, deletes or moves many partitions at once.",
    ]
    avoid = ["Restarting the controller: its successor must load everything and start over."]
    return case.verdict(Cause.ELECTION_STORM, "has an overworked controller", do, avoid)


def isr_changes_refused(case: Case) -> Verdict:
    broker = case.culprit("those brokers")
    do = [
        f"Look for AlterPartition errors in the log of {broker}, and check its link to the"
        " controller.",
        "If the link is stuck, restart that broker.",
    ]
    avoid = ["Trusting the under-replication gauge: a lagging follower cannot be dropped."]
    return case.verdict(Cause.REPLICA_LAGGING, "cannot keep its ISRs up to date", do, avoid)
