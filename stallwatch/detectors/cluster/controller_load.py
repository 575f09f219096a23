"""Leader elections, or the controller's queue of events, stay high."""

from stallwatch.detectors.cluster.suspects import suspects
from stallwatch.detectors.cluster.wording import usually
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration, number, rate
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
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
    who, details = suspects(history, since)
    return Finding("controller_load", text + who, since, gauge.value, gauge.usual, details)
