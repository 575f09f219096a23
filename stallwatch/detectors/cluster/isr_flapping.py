"""The set of replicas that are in sync is unstable."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import NO_MORE_RESTARTS, BrokerSymptom, ClusterCase
from stallwatch.detectors.cluster.suspects import check_replica, suspects
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory

LEAST_BOUTS = 3
"""One is a hiccup, and two may be chance."""


class IsrChurn(BrokerSymptom):
    """Replicas keep falling out of sync and coming back."""

    detector = "isr_churn"


def detect_isr_churn(history: ClusterHistory, policy: Policy) -> IsrChurn | None:
    replication = history.replication
    window = max(8 * policy.pause, 8 * history.interval)
    # A broker's departure and return explain what happens around them.
    settled = history.roster.restarted_at + history.interval
    bouts = [at for at in replication.bouts if at > max(history.now - window, settled)]
    if len(bouts) < LEAST_BOUTS or bouts[-1] - bouts[0] < policy.pause:
        return None
    if history.now - bouts[-1] > window / 2:
        return None
    who = suspects(history, bouts[0])
    if replication.shrank_at < bouts[1] and len(list(filter(None, who.brokers))) != 1:
        return None  # without shrinks, a rolling restart or a reassignment looks the same
    text = (
        f"Replicas have fallen out of sync {len(bouts)} times in"
        f" {duration(history.now - bouts[0])}, and caught up in between.{who.sentence}"
    )
    return IsrChurn(text=text, since=bouts[0], value=len(bouts), expected=0, role=who.role).blaming(
        who.brokers
    )


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(IsrChurn)
    if found is None:
        return None
    avoid = ["Raising replica.lag.time.max.ms: writes with acks=all then wait for longer."]
    return case.verdict(
        found, "has an unstable ISR", check_replica(found), [*avoid, NO_MORE_RESTARTS]
    )


CAUSE = CauseSpec(
    name="isr_flapping",
    family=Family.KAFKA,
    detectors=(detect_isr_churn,),
    diagnose=diagnose,
    needs=(
        Need(
            (Broker.UNDER_REPLICATED, Broker.ISR_SHRINKS), "IsrShrinksPerSec and IsrExpandsPerSec"
        ),
    ),
    charts=("replicas", "isr"),
    runbook="""
Severity: warning. Pages when: replicas fall out of sync three times in 20 min. Needs:
IsrShrinksPerSec and IsrExpandsPerSec, or each broker's UnderReplicatedPartitions.

A follower falls behind, catches up, and falls behind again. Writes with `acks=all` wait for it each
time. Check what [`replica_lagging`](#replica_lagging) lists, pauses first.

Do not raise `replica.lag.time.max.ms`: it hides the flapping and makes those writes wait longer.
""",
)
