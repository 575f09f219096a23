"""Which broker is out of sync. Leaders report it, so it is the one that does not complain."""

from collections.abc import Sequence
from typing import NamedTuple

from stallwatch.detectors.cluster.case import (
    LIST_PARTITIONS,
    BrokerSymptom,
)
from stallwatch.detectors.cluster.wording import named
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory

MOST_SUSPECTS = 3


class Suspects(NamedTuple):
    sentence: str = ""
    brokers: Sequence[str] = ()
    role: str | None = None


def suspects(history: ClusterHistory, since: float) -> Suspects:
    """Who is to blame for the complaints since then, if that can be told."""
    brokers = history.roster.brokers()
    loud = [name for name, node in brokers.items() if node.complained_at >= since]
    quiet = [name for name in brokers if name not in loud] + list(history.roster.away())
    quiet = [name for name in quiet if history.roster.nodes[name].is_broker]
    if len(loud) == 1 and len(quiet) > 1:
        # One slow follower would trouble other leaders too, unless it follows few partitions.
        if brokers[loud[0]].counts.get(Broker.UNDER_REPLICATED) == 1:
            return Suspects(f" Only {named(loud)} reports a lagging follower.")
        text = f" Only {named(loud)} reports lagging followers, so they probably cannot reach it."
        return Suspects(text, loud, "leader")
    if not loud or not 0 < len(quiet) <= MOST_SUSPECTS:
        return Suspects()
    which = "it" if len(quiet) == 1 else "one of them"
    text = f" All leaders report lagging followers except {named(quiet)}, which points to {which}."
    return Suspects(text, quiet)


def check_replica(found: BrokerSymptom) -> list[str]:
    broker = found.broker("that broker")
    if found.role == "leader":
        return [
            f"Check that the other brokers can reach {broker} on its replication listener.",
            f"If they can, see which follower the ISRs lack: {LIST_PARTITIONS}.",
        ]
    known = found.culprit is not None
    return [
        *([] if known else [f"Find the broker that the ISRs lack: {LIST_PARTITIONS}."]),
        f"Check {broker} for long garbage-collection pauses, a slow disk and a full network link.",
        "Look for replica fetcher errors in its log, and for a replication throttle left behind.",
    ]
