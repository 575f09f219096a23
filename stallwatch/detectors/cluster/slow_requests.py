"""Brokers answer slowly."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import BrokerSymptom, ClusterCase
from stallwatch.detectors.cluster.wording import named, usually
from stallwatch.detectors.near_miss import NearMiss, longest, too_brief
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, number
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory

BY_PHASE = {
    "queue": "Check the request handlers of {broker}: find the client that floods it, or raise"
    " num.io.threads if it has CPU to spare.",
    "local": "Check the disk and the garbage-collection pauses of {broker}.",
    "remote": "Find the follower that fetches slowly: check the brokers' disks and pauses, and the"
    " network between them.",
    "response": "Check the network link and the network threads of {broker}, and look for"
    " consumers that read old data from its disk.",
    "": "Compare the queue, local, remote and response times of {broker}, to see where it goes.",
}

REQUESTS = {"FetchConsumer": "Consumers' fetch", "FetchFollower": "Followers' fetch"}
PHASES = {
    "queue": "waiting for a request handler",
    "local": "in the broker's own work on the log",
    "remote": "waiting for followers",
    "response": "sending the response",
}


class RequestTime(BrokerSymptom, kw_only=True):
    """Produce or fetch requests take far longer than usual."""

    detector = "request_time"
    conversion_ms: float | None = None  # where that is a large part
    phase: str | None = None  # a key of PHASES


def detect_request_time(history: ClusterHistory, policy: Policy) -> RequestTime | NearMiss | None:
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
        nodes = history.roster.present().values()
        high = longest(each.high for node in nodes for each in node.latencies.values())
        rule = "A broker must stay slow with no let-up, for longer than one stall would show."
        return too_brief("Time with slow requests", high, wait, rule)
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
    conversion_ms = None
    if worst.conversion_ms >= worst.value / 4:
        text += f" Converting messages for old clients takes {_ms(worst.conversion_ms)}."
        conversion_ms = round(worst.conversion_ms, 0)
    return RequestTime(
        text=text,
        since=since,
        value=worst.value,
        expected=worst.usual,
        conversion_ms=conversion_ms,
        phase=worst.phase or None,
    ).blaming(() if worst.phase == "remote" else brokers)


def _ms(value: float) -> str:
    return f"{number(value)} ms"


def _statistic(name: str) -> str:
    if name == "mean":
        return " on average"
    return f" at the {float(name) * 100:g}th percentile" if name else ""


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(RequestTime)
    if found is None:
        return None
    phase = found.phase or ""
    do = [BY_PHASE[phase].format(broker=found.broker("the slow brokers"))]
    if found.conversion_ms is not None:
        do.insert(0, "Upgrade the old clients whose messages the broker has to convert.")
    avoid = (
        "Restarting the broker that reports it: it is only waiting for others."
        if phase == "remote"
        else "Shortening client time-outs: the retries add to the load."
    )
    wake = case.follows(found, case.vitals.harmed_at, 2 * case.policy.restart)
    return case.verdict(found, "is slow", do, [avoid], aftermath=wake)


CAUSE = CauseSpec(
    name="slow_requests",
    family=Family.KAFKA,
    detectors=(detect_request_time,),
    diagnose=diagnose,
    needs=(Need((Broker.TOTAL_MS, Broker.LOCAL_MS, Broker.QUEUE_MS), "TotalTimeMs"),),
    charts=("requests", "traffic"),
    runbook="""
Severity: warning. Pages when: a broker's request time stays high for 225 s. Needs: TotalTimeMs or
its phases.

Produce and fetch requests are judged, by the 95th percentile where there is one. The finding quotes
the produce purgatory, and the conversion time when that is a large part. The wait starts again when
a broker leaves or returns, and while the time keeps falling from a peak four times as high, as it
does after a start.

| `facts.phase` | Time goes to | Check |
|---|---|---|
| `queue` | Waiting for a request handler | A flooding client; `num.io.threads` |
| `local` | The broker's own work | Its disk and its pauses |
| `remote` | Waiting for followers | The followers and the network. The reporting broker is not blamed |
| `response` | Sending | Its link and network threads; consumers that read old data |

Do not shorten client time-outs: retries add load.
""",  # noqa: E501
)
