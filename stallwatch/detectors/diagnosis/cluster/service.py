"""Verdicts on a cluster whose replicas are in order: its requests, disks, scrapes and traffic."""

from stallwatch.detectors.diagnosis.cluster.case import Case
from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.incident import Cause, Severity
from stallwatch.schemas.policy import HOUR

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
BY_FAILURE = {
    "produce": "Read the producers' errors: too few replicas in sync, a record that is invalid or"
    " too large, or a storage error.",
    "fetch": "Read the consumers' errors: a storage error, a corrupt segment, or an old client.",
    "bytes": "Find the producer whose batches exceed the topic's max.message.bytes.",
}


def slow_requests(case: Case) -> Verdict:
    phase = str(case.found.details.get("phase", ""))
    do = [BY_PHASE[phase].format(broker=case.culprit("the slow brokers"))]
    if "conversion_ms" in case.found.details:
        do.insert(0, "Upgrade the old clients whose messages the broker has to convert.")
    avoid = (
        "Restarting the broker that reports it: it is only waiting for others."
        if phase == "remote"
        else "Shortening client time-outs: the retries add to the load."
    )
    wake = case.follows("harmed_at", 2 * case.policy.restart)
    return case.verdict(Cause.SLOW_REQUESTS, "is slow", do, [avoid], aftermath=wake)


def request_failures(case: Case) -> Verdict:
    topic = case.found.details.get("topic")
    do = [
        BY_FAILURE[str(case.found.details["failing"])],
        f"Search the log of {case.culprit('a failing broker')} for the error, and see what changed"
        f" in {f'topic {topic}' if topic else 'the topic that it names'} or its clients.",
    ]
    avoid = ["Restarting brokers before reading the error: most come from a client or a setting."]
    wake = case.follows("harmed_at", 2 * case.policy.restart)
    return case.verdict(Cause.REQUEST_FAILURES, "is failing requests", do, avoid, aftermath=wake)


def disk_filling(case: Case) -> Verdict:
    left = case.found.details.get("full_in_seconds")
    severity: Severity = "critical" if isinstance(left, int | float) and left < HOUR else "warning"
    do = [
        "Find the largest topics with kafka-log-dirs.sh --describe, and shorten their retention.",
        f"Grow the disk, or move partitions off {case.culprit('the broker')}.",
        "If compacted topics are what grows, check that the log cleaner is alive.",
    ]
    avoid = ["Deleting segment files by hand: the broker then takes the directory offline."]
    return case.verdict(Cause.DISK_FILLING, "is running out of disk", do, avoid, severity)


def node_silent(case: Case) -> Verdict:
    role = case.found.details["role"]
    do = [f"Check that the {role} runs, and then its exporter and the scrape of it."]
    if role == "broker":
        do.append("If it was removed on purpose, nothing needs doing: it is forgotten in 6 h.")
    avoid = [
        "Taking the cluster for healthy: the partitions that it leads are not being watched."
        if role == "broker"
        else "Restarting another controller: the quorum may have none to spare."
    ]
    return case.verdict(Cause.SOURCE_SILENT, f"has a silent {role}", do, avoid)


def traffic_shift(case: Case) -> Verdict:
    do = ["Nothing, if it was expected. Otherwise see which topic, client or broker has changed."]
    return case.verdict(Cause.TRAFFIC_SHIFT, "has a shift in load", do, [], "info", aftermath=True)
