"""The cluster has no controller."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import ClusterCase
from stallwatch.detectors.cluster.wording import named
from stallwatch.detectors.near_miss import NearMiss, too_brief
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory


class ControllerAbsent(Symptom, kw_only=True):
    """No controller is active."""

    detector = "controller_absent"
    controllers_away: list[str] | None = None


def detect_controller_absent(
    history: ClusterHistory, policy: Policy
) -> ControllerAbsent | NearMiss | None:
    # A failover takes seconds in KRaft, and a session's time-out and a reload with ZooKeeper.
    pending, long = history.quorum.headless, policy.pause / 3
    if (since := pending.lasted(long)) is None:
        rule = "A failover may take that long."
        return too_brief("Time with no controller", pending, long, rule)
    text = f"No controller has been active for {duration(history.now - since)}"
    away = [name for name in history.roster.away() if history.roster.nodes[name].is_controller]
    if away:
        text += f", and nothing comes from {named(away, 'controller')}"
    return ControllerAbsent(
        text=f"{text}.", since=since, value=0, expected=1, controllers_away=sorted(away) or None
    )


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(ControllerAbsent)
    if found is None:
        return None
    do = [
        "Check that a majority of the controllers, or of ZooKeeper's servers, run and can reach"
        " each other.",
        "Read their logs for failed elections, expired sessions or a full metadata disk.",
    ]
    if away := found.controllers_away:
        do.insert(0, f"Bring back what has stopped reporting: {', '.join(away)}.")
    avoid = [
        "Restarting brokers that still run: nothing can give their partitions new leaders.",
        "Formatting a metadata directory: it may hold the newest copy.",
    ]
    headline = "cannot elect leaders or change an ISR"
    return case.verdict(found, headline, do, avoid, "critical")


CAUSE = CauseSpec(
    name="no_controller",
    family=Family.KAFKA,
    detectors=(detect_controller_absent,),
    diagnose=diagnose,
    needs=(Need((Broker.ACTIVE_CONTROLLERS,), "ActiveControllerCount"),),
    charts=("controllers",),
    runbook="""
Severity: critical. Pages when: none is active for 50 s. Needs: ActiveControllerCount.

Leaders keep serving, but no leader can be elected and no ISR changed, so the next failure is an
outage. The other gauges freeze, and say nothing about health.

1. Bring back the controllers that the incident names.
2. Check that a majority of the controllers, or of ZooKeeper's servers, can reach each other.
3. Read their logs for failed elections, expired sessions or a full metadata disk.

Do not restart brokers that still run, or format a metadata directory.
""",
)
