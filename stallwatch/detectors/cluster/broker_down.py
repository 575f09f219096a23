"""A broker is gone, or keeps going."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import (
    LIST_PARTITIONS,
    NO_MORE_RESTARTS,
    BrokerSymptom,
    ClusterCase,
)
from stallwatch.detectors.cluster.suspects import Suspects, suspects
from stallwatch.detectors.cluster.wording import named, partitions_are, sentence
from stallwatch.detectors.near_miss import Measure, NearMiss
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.incident import Severity
from stallwatch.schemas.phrases import count, duration
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory

AWAY = Measure("Time that a broker has been gone")


class BrokerMissing(BrokerSymptom):
    """A broker is gone for longer than a restart, and the cluster misses it."""

    detector = "broker_missing"


def detect_broker_missing(
    history: ClusterHistory, policy: Policy
) -> BrokerMissing | NearMiss | None:
    replication, roster, down = history.replication, history.roster, history.down()
    if replication.under_replicated == 0 and not replication.offline:
        return None  # it held nothing, or only its exporter is gone
    since = min(down.values()) if down else roster.short.lasted(0)
    if since is None:
        return None
    if history.now - since < policy.restart:
        return AWAY.held(history.now - since, policy.restart, "A restart may take that long.")
    missing = max(len(down), roster.missing or 0)
    gone = named(down) if len(down) == missing else count(missing, "broker")
    verb = "has" if missing == 1 else "have"
    text = f"{gone} {verb} been gone for {duration(history.now - since)}"
    if replication.under_replicated:
        text += f", and {partitions_are(replication.under_replicated)} under-replicated"
    who = Suspects(brokers=list(down))
    if not down and 0 < roster.active < len(roster.brokers()):
        who = suspects(history, history.now)  # it is fenced, yet still reports
    return BrokerMissing(
        text=sentence(text) + who.sentence, since=since, value=missing, expected=0, role=who.role
    ).blaming(who.brokers)


class RestartLoop(BrokerSymptom):
    """One broker keeps leaving and coming back, each time for less than a restart may take."""

    detector = "restart_loop"


def detect_restart_loop(history: ClusterHistory, policy: Policy) -> RestartLoop | None:
    for name, node in history.roster.nodes.items():
        # An upgrade restarts each broker twice, so it takes three.
        if len(node.outages) < 3:
            continue
        first, last = node.outages[-3], node.outages[-1]
        if last - first <= 5 * policy.restart and history.now - last <= 2.5 * policy.restart:
            text = f"{named([name])} has gone down 3 times in {duration(history.now - first)}"
            return RestartLoop(text=sentence(text), since=first, value=3, expected=0).blaming(
                [name]
            )
    return None


def diagnose(case: ClusterCase) -> Verdict | None:
    if missing := case.symptom(BrokerMissing):
        return _gone(case, missing)
    loop = case.symptom(RestartLoop)
    return _unstable(case, loop) if loop else None


def _gone(case: ClusterCase, found: BrokerMissing) -> Verdict:
    several = (found.value or 0) > 1
    known = found.culprit or found.brokers
    do = [] if known else [f"Find the broker that every ISR lacks: {LIST_PARTITIONS}."]
    do += [
        f"Check the process and host of {found.broker('each' if several else 'that broker')}, and"
        " the end of its log: a kill, a full disk, or no way to the controller.",
        "Start it with its data. If that is lost, reassign its partitions to other brokers.",
    ]
    headline = "has lost brokers" if several else "has lost a broker"
    avoid = [NO_MORE_RESTARTS, "Blaming the brokers that report under-replication: they lead."]
    severity: Severity = "critical" if several else "warning"
    return case.verdict(found, headline, do, avoid, severity)


def _unstable(case: ClusterCase, found: RestartLoop) -> Verdict:
    do = [
        f"Find why {found.broker('the broker')} stops: an out-of-memory kill, a fatal error in its"
        " log, or a liveness probe that allows too little time for log recovery.",
        "Keep it stopped until that is put right, since each return moves leaders again.",
    ]
    headline = "has a broker that keeps restarting"
    return case.verdict(found, headline, do, [NO_MORE_RESTARTS])


CAUSE = CauseSpec(
    name="broker_down",
    family=Family.KAFKA,
    detectors=(detect_broker_missing, detect_restart_loop),
    diagnose=diagnose,
    needs=(
        Need(
            (Broker.UNDER_REPLICATED, Broker.FENCED_BROKERS, Broker.ACTIVE_BROKERS),
            "FencedBrokerCount",
        ),
    ),
    charts=("replicas", "isr", "brokers"),
    runbook="""
Severity: warning; critical for several. Pages when: a broker is gone for 4 min, or goes down three
times in 20 min. Needs: UnderReplicatedPartitions, or a count of active or fenced brokers.

A broker's series have stopped as partitions lost replicas, or the cluster counts one broker fewer.
Each broker has its own clock, so a rolling restart of any length passes. If yours need more than
4 minutes each, raise `restart`. With only kafka_exporter, or if the broker died before the data
begins, it is counted but not named.

1. Check its process and host, and the end of its log.
2. Start it with its data. If that is lost, reassign its partitions.
3. If it keeps restarting, look for an out-of-memory kill, or a liveness probe that cuts log
   recovery short.

Do not restart any other broker, or blame those that report the under-replication.
""",
)
