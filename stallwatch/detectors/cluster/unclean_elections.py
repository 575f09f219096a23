"""A replica that was out of sync has just been made leader."""

from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import count
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    recent = history.quorum.unclean
    # Rates, and counters spread over several slices, give fractions of an election.
    elections = round(sum(number for _, number in recent), 0)
    if not elections:
        return None
    since = next(at for at, number in recent if number >= elections / len(recent) / 2)
    text = f"An out-of-sync replica became leader in {count(elections, 'unclean election')}."
    return Finding("unclean_elections", text, since, elections, 0)
