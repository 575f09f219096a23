"""A broker fails far more requests, or rejects far more bytes, than usual."""

from stallwatch.detectors.cluster.wording import blame, named, usually
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration, percent, rate
from stallwatch.schemas.policy import Policy
from stallwatch.series.cluster import ClusterHistory


def detect(history: ClusterHistory, policy: Policy) -> Finding | None:
    failing = [
        (name, kind, failures, since)
        for name, node in history.roster.present().items()
        for kind, failures in node.failures.items()
        if (since := failures.high.lasted(policy.pause)) is not None
    ]
    if not failing:
        return None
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
    details = blame(brokers) | {"failing": kind} | ({"topic": worst.topic} if worst.topic else {})
    return Finding("failed_requests", text, since, worst.value, worst.usual, details)
