"""Brokers fail requests."""

from stallwatch.detectors.cause import CauseSpec, Family, Need
from stallwatch.detectors.cluster.case import BrokerSymptom, ClusterCase
from stallwatch.detectors.cluster.wording import named, usually
from stallwatch.detectors.near_miss import NearMiss, longest, too_brief
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, percent, rate
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster import ClusterHistory

BY_FAILURE = {
    "produce": "Read the producers' errors: too few replicas in sync, a record that is invalid or"
    " too large, or a storage error.",
    "fetch": "Read the consumers' errors: a storage error, a corrupt segment, or an old client.",
    "bytes": "Find the producer whose batches exceed the topic's max.message.bytes.",
}


class FailedRequests(BrokerSymptom, kw_only=True):
    """A broker fails far more requests, or rejects far more bytes, than usual."""

    detector = "failed_requests"
    failing: str  # a key of BY_FAILURE
    topic: str | None = None


def detect_failed_requests(
    history: ClusterHistory, policy: Policy
) -> FailedRequests | NearMiss | None:
    failing = [
        (name, kind, failures, since)
        for name, node in history.roster.present().items()
        for kind, failures in node.failures.items()
        if (since := failures.high.lasted(policy.pause)) is not None
    ]
    if not failing:
        nodes = history.roster.present().values()
        high = longest(each.high for node in nodes for each in node.failures.values())
        return too_brief("Time failing requests", high, policy.pause, "Clients retry a blip.")
    # Rejected bytes are failed produce requests too, and say why they fail.
    name, kind, worst, since = max(failing, key=lambda entry: (entry[1] == "bytes", entry[2].value))
    brokers = {entry[0] for entry in failing}

    phrase = percent if worst.is_share else rate
    amount = phrase(worst.value) + usually(worst, phrase)
    what = "Produced bytes" if kind == "bytes" else f"{kind.title()} requests"
    text = (
        f"{what} {'have been rejected' if kind == 'bytes' else 'have been failing'} on"
        f" {named([name])} for {duration(history.now - since)}: {amount}"
    )
    text += f", mostly for topic {worst.topic}." if worst.topic else "."
    if len(brokers) > 1:
        text += f" It is the same on {named(brokers - {name})}."
    return FailedRequests(
        text=text,
        since=since,
        value=worst.value,
        expected=worst.usual,
        failing=kind,
        topic=worst.topic or None,
    ).blaming(brokers)


def diagnose(case: ClusterCase) -> Verdict | None:
    found = case.symptom(FailedRequests)
    if found is None:
        return None
    topic = found.topic
    do = [
        BY_FAILURE[found.failing],
        f"Search the log of {found.broker('a failing broker')} for the error, and see what changed"
        f" in {f'topic {topic}' if topic else 'the topic that it names'} or its clients.",
    ]
    avoid = ["Restarting brokers before reading the error: most come from a client or a setting."]
    wake = case.follows(found, case.vitals.harmed_at, 2 * case.policy.restart)
    return case.verdict(found, "is failing requests", do, avoid, aftermath=wake)


CAUSE = CauseSpec(
    name="request_failures",
    family=Family.KAFKA,
    detectors=(detect_failed_requests,),
    diagnose=diagnose,
    needs=(
        Need(
            (Broker.FAILED_PRODUCES, Broker.FAILED_FETCHES, Broker.BYTES_REJECTED),
            "FailedProduceRequestsPerSec",
        ),
    ),
    charts=("failed_share", "failed_requests"),
    runbook="""
Severity: warning. Pages when: a broker's failures stay high for 150 s. Needs:
FailedProduceRequestsPerSec, FailedFetchRequestsPerSec or BytesRejectedPerSec.

Each broker is judged apart, and `facts.topic` names a topic that has most of the failures.

1. Read the clients' errors. Rejected bytes are batches over `max.message.bytes`.
2. Find the same error in the broker's log, and see what changed in the topic or its clients.

Do not restart brokers before reading the error.
""",
)
