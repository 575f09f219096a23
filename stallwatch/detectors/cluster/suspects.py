"""Which broker is out of sync. Leaders report it, so it is the one that does not complain."""

from stallwatch.detectors.cluster.wording import blame, named
from stallwatch.schemas.findings import Facts
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory

MOST_SUSPECTS = 3


def suspects(history: ClusterHistory, since: float) -> tuple[str, Facts]:
    """A sentence on who is to blame for the complaints since then, if that can be told."""
    brokers = history.roster.brokers()
    loud = [name for name, node in brokers.items() if node.complained_at >= since]
    quiet = [name for name in brokers if name not in loud] + list(history.roster.away())
    quiet = [name for name in quiet if history.roster.nodes[name].is_broker]
    if len(loud) == 1 and len(quiet) > 1:
        # One slow follower would trouble other leaders too, unless it follows few partitions.
        if brokers[loud[0]].counts.get(Broker.UNDER_REPLICATED) == 1:
            return f" Only {named(loud)} reports a lagging follower.", {}
        text = f" Only {named(loud)} reports lagging followers, so they probably cannot reach it."
        return text, blame(loud) | {"role": "leader"}
    if not loud or not 0 < len(quiet) <= MOST_SUSPECTS:
        return "", {}
    which = "it" if len(quiet) == 1 else "one of them"
    text = f" All leaders report lagging followers except {named(quiet)}, which points to {which}."
    return text, blame(quiet)
