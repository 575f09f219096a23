"""The cluster has rival controllers."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import ClusterCase
from stallwatch.detectors.near_miss import NearMiss, too_brief
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, listing
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory
from stallwatch.series.cluster.roster import LINGER

DESCRIBE_QUORUM = "kafka-metadata-quorum.sh describe --status"


class ControllerRivals(Symptom):
    """More than one controller claims to be active."""

    detector = "controller_rivals"


def detect_controller_rivals(
    history: ClusterHistory, policy: Policy
) -> ControllerRivals | NearMiss | None:
    pending, long = history.quorum.split, policy.pause / 2
    if (since := pending.lasted(long, samples=LINGER + 1)) is None:
        rule = "A dead controller's last claim stands beside its successor's until it is missed."
        return too_brief("Time with several controllers", pending, long, rule)
    active = history.quorum.active
    text = f"{len(active)} controllers have been active for {duration(history.now - since)}"
    if names := sorted(set(active) - {""}):
        text += f": {listing(names)}"
    return ControllerRivals(text=f"{text}.", since=since, value=len(active), expected=1)


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(ControllerRivals)
    if found is None:
        return None
    do = [
        f"Find the real one: {DESCRIBE_QUORUM}, or /controller in ZooKeeper.",
        "Restart the other, after taking a thread dump to see what it is stuck on.",
        "If each is real, two clusters report under one name: give them their own cluster labels.",
    ]
    avoid = ["Changing topics or moving partitions until only one is left."]
    return case.verdict(found, "has rival controllers", do, avoid, "critical")


CAUSE = CauseSpec(
    name="split_controller",
    family=Family.KAFKA,
    detectors=(detect_controller_rivals,),
    diagnose=diagnose,
    needs=(Need((Broker.ACTIVE_CONTROLLERS,), "ActiveControllerCount"),),
    charts=("controllers",),
    runbook="""
Severity: critical. Pages when: several are active for 75 s and four samples. Needs:
ActiveControllerCount.

1. Find the real controller with `kafka-metadata-quorum.sh describe --status`, or in ZooKeeper's
   `/controller`.
2. Take a thread dump of the other, and restart it.
3. If both are real, two clusters report under one name. Give each its own `cluster` label.

Do not change topics or move partitions meanwhile.
""",
)
