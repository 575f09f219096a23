"""Bytes or requests have left their norm, or leaders their balance."""

from stallwatch.detectors.cluster.wording import named, sentence
from stallwatch.schemas.findings import Finding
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


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    for signal, (what, phrase) in FLOWS.items():
        flow = history.flows.get(signal)
        if flow and (since := flow.shifted.lasted(2 * policy.pause)) is not None:
            usual = flow.norm.get()
            text = f"{what} {phrase(flow.rate)} a second, against {phrase(usual)} before."
            return Finding("traffic_shift", text, since, flow.rate, usual)

    since = history.lopsided.lasted(REBALANCE)
    if since is None or not REBALANCE <= history.now - max(since, history.disturbed_at) < HOUR:
        return None  # after an hour, that is how this cluster is laid out
    leaders = history.leaders()
    most, fewest = max(leaders, key=leaders.__getitem__), min(leaders, key=leaders.__getitem__)
    text = f"{named([most])} leads {count(leaders[most], 'partition')}, and {named([fewest])}"
    return Finding("traffic_shift", sentence(f"{text} only {leaders[fewest]:,.0f}"), since)
