"""Produce or fetch requests take far longer than usual."""

from stallwatch.detectors.cluster.wording import blame, named, usually
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration, number
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory

REQUESTS = {"FetchConsumer": "Consumers' fetch", "FetchFollower": "Followers' fetch"}
PHASES = {
    "queue": "waiting for a request handler",
    "local": "in the broker's own work on the log",
    "remote": "waiting for followers",
    "response": "sending the response",
}


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    wait = 1.5 * policy.pause  # one short stall stays in a 99th percentile for some three minutes
    if history.now - history.roster.restarted_at < wait:
        return None
    slow = [
        (name, request, latency, since)
        for name, node in history.roster.present().items()
        for request, latency in node.latencies.items()
        if (since := latency.high.lasted(wait, samples=3)) is not None
        and history.now - latency.eased_at >= wait
        and (node.is_broker or not node.is_controller)
    ]
    if not slow:
        return None
    # Brokers that wait for followers are victims, so one that is slow in itself comes first.
    slow = [entry for entry in slow if entry[2].phase != "remote"] or slow
    name, request, worst, since = max(slow, key=lambda entry: entry[2].value)
    brokers = {entry[0] for entry in slow}

    text = (
        f"{REQUESTS.get(request, request)} requests on {named([name])} have been slow for"
        f" {duration(history.now - since)}: {_ms(worst.value)}{_statistic(worst.statistic)}"
        f"{usually(worst, _ms)}"
    )
    text += f", most of it {PHASES[worst.phase]}." if worst.phase else "."
    if len(brokers) > 1:
        text += f" It is the same on {named(brokers - {name})}."
    parked = history.roster.nodes[name].purgatory.get("Produce")
    if parked and request == "Produce":
        text += f" The produce purgatory holds {number(parked)}."
    details = {} if worst.phase == "remote" else blame(brokers)
    if worst.conversion_ms >= worst.value / 4:
        text += f" Converting messages for old clients takes {_ms(worst.conversion_ms)}."
        details["conversion_ms"] = round(worst.conversion_ms, 0)
    if worst.phase:
        details["phase"] = worst.phase
    return Finding("request_time", text, since, worst.value, worst.usual, details)


def _ms(value: float) -> str:
    return f"{number(value)} ms"


def _statistic(name: str) -> str:
    if name == "mean":
        return " on average"
    return f" at the {float(name) * 100:g}th percentile" if name else ""
