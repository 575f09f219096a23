"""The controller is overworked."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import BrokerSymptom, ClusterCase
from stallwatch.detectors.cluster.suspects import suspects
from stallwatch.detectors.cluster.wording import usually
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, number, rate
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory


class ControllerLoad(BrokerSymptom):
    """Leader elections, or the controller's queue of events, stay high."""

    detector = "controller_load"


def detect_controller_load(history: ClusterHistory, policy: Policy) -> ControllerLoad | None:
    quorum, wait = history.quorum, 1.5 * policy.pause  # one burst shows for a further minute
    if history.now - history.roster.restarted_at < wait:
        return None
    if (since := quorum.elections.high.lasted(wait, samples=3)) is not None:
        gauge = quorum.elections
        text = f"Leader elections run at {rate(gauge.value)}{usually(gauge, rate)}"
    elif (since := quorum.queue.high.lasted(wait, samples=3)) is not None:
        gauge = quorum.queue
        text = f"{number(gauge.value)} events wait for the controller{usually(gauge, number)}"
    else:
        return None
    text += f", after {duration(history.now - since)} without a let-up."
    if quorum.election_ms:
        text += f" An election takes up to {number(quorum.election_ms)} ms."
    who = suspects(history, since)
    return ControllerLoad(
        text=text + who.sentence,
        since=since,
        value=gauge.value,
        expected=gauge.usual,
        role=who.role,
    ).blaming(who.brokers)


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(ControllerLoad)
    if found is None:
        return None
    do = [
        "See in the controller's log which broker keeps leaving and joining.",
        f"Check {found.broker('it')} for long pauses and lost connections to the quorum.",
        "Look for a script that creates, deletes or moves many partitions at once.",
    ]
    avoid = ["Restarting the controller: its successor must load everything and start over."]
    return case.verdict(found, "has an overworked controller", do, avoid)


CAUSE = CauseSpec(
    name="election_storm",
    family=Family.KAFKA,
    detectors=(detect_controller_load,),
    diagnose=diagnose,
    needs=(
        Need(
            (Broker.ELECTIONS, Broker.CONTROLLER_QUEUE),
            "LeaderElectionRateAndTimeMs, which exists only with ZooKeeper",
        ),
    ),
    charts=("elections",),
    runbook="""
Severity: warning. Pages when: elections or the controller's queue stay high for 225 s. Needs:
LeaderElectionRateAndTimeMs or EventQueueSize.

1. Find the broker that keeps leaving and joining in the controller's log, and check it for long
   pauses and lost connections.
2. Look for a script that creates, deletes or moves many partitions.

Do not restart the controller: its successor starts the same work over. KRaft has no count of
elections, so an unstable broker shows there as `broker_down` or `isr_flapping`.
""",
)
