"""The cluster's load has changed, which is only for the record."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import ClusterCase
from stallwatch.detectors.cluster.wording import named, sentence
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import count, number, size
from stallwatch.schemas.policy import HOUR, Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory

FLOWS = {
    Broker.BYTES_IN: ("Incoming traffic is", size),
    Broker.BYTES_OUT: ("Outgoing traffic is", size),
    Broker.REQUESTS: ("Requests are at", number),
}
REBALANCE = 600
"""Seconds: two of the controller's checks that give partitions back to their preferred leaders."""


class TrafficShift(Symptom):
    """Bytes or requests have left their baseline, or leaders their balance."""

    detector = "traffic_shift"


def detect_traffic_shift(history: ClusterHistory, policy: Policy) -> TrafficShift | None:
    for signal, (what, phrase) in FLOWS.items():
        flow = history.flows.get(signal)
        if flow and (since := flow.shifted.lasted(2 * policy.pause)) is not None:
            usual = flow.baseline.mean
            text = f"{what} {phrase(flow.rate)} a second, against {phrase(usual)} before."
            return TrafficShift(text=text, since=since, value=flow.rate, expected=usual)

    since = history.lopsided.lasted(REBALANCE)
    if since is None or not REBALANCE <= history.now - max(since, history.disturbed_at) < HOUR:
        return None  # after an hour, that is how this cluster is laid out
    leaders = history.leaders()
    most, fewest = max(leaders, key=leaders.__getitem__), min(leaders, key=leaders.__getitem__)
    text = f"{named([most])} leads {count(leaders[most], 'partition')}, and {named([fewest])}"
    return TrafficShift(text=sentence(f"{text} only {leaders[fewest]:,.0f}"), since=since)


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(TrafficShift)
    if found is None:
        return None
    do = ["Nothing, if it was expected. Otherwise see which topic, client or broker has changed."]
    return case.verdict(found, "has a shift in load", do, [], "info", aftermath=True)


CAUSE = CauseSpec(
    name="traffic_shift",
    family=Family.KAFKA,
    detectors=(detect_traffic_shift,),
    diagnose=diagnose,
    needs=(
        Need((Broker.BYTES_IN, Broker.BYTES_OUT, Broker.REQUESTS, Broker.LEADERS), "BytesInPerSec"),
    ),
    charts=("traffic",),
    runbook="""
Severity: info. Needs: BytesInPerSec, BytesOutPerSec, RequestsPerSec or LeaderCount.

For the record: bytes or requests have trebled or fallen to a third for 5 minutes, or one broker has
led more than twice as many partitions as another for 10. After an hour that is the new normal.
""",
)
