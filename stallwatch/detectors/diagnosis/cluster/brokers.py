"""Verdicts on brokers, and on the replicas that they hold."""

from stallwatch.detectors.diagnosis.cluster.case import Case
from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.incident import Cause, Severity
from stallwatch.schemas.phrases import listing
from stallwatch.schemas.policy import HOUR

NO_MORE_RESTARTS = "Restarting any other broker: it may hold the last replica that is in sync."
LIST_PARTITIONS = "kafka-topics.sh --describe --under-replicated-partitions"


def partitions_offline(case: Case) -> Verdict:
    leaderless = case.found.detector == "leaderless_partitions"
    option = "--unavailable-partitions" if leaderless else "--under-min-isr-partitions"
    do = [f"Run kafka-topics.sh --describe {option}, and bring back the brokers that it lacks."]
    down = case.report.vitals.get("brokers_down")
    culprits = list(down) if isinstance(down, list) else []
    if culprits:
        do.insert(0, f"Bring back what has stopped reporting: {listing(culprits)}.")
    if disk := case.report.finding("offline_log_dirs"):
        do.insert(0, f"{disk.text} Repair it, and restart the broker.")
        culprits.append(str(disk.details.get("culprit", "")))
    avoid = (
        "An unclean election, unless the replicas are lost for good: it drops acknowledged writes."
        if leaderless
        else "Lowering min.insync.replicas, unless you accept writes that have a single copy."
    )
    headline = "has partitions offline" if leaderless else "is refusing writes"
    verdict = case.verdict(
        Cause.PARTITIONS_OFFLINE, headline, do, [avoid, NO_MORE_RESTARTS], "critical"
    )
    if len(culprits) == 1 and culprits[0]:
        verdict.facts["culprit"] = culprits[0]
        verdict.summary += f" Broker {culprits[0]} {'is gone' if down else 'has lost a disk'}."
    return verdict


def log_dir_offline(case: Case) -> Verdict:
    broker = case.culprit("the broker")
    do = [
        f"Find the directory and its error in the log of {broker}: KafkaStorageException.",
        "Check that disk: full, read-only, unmounted or failed.",
        f"Repair or replace it, then restart {broker}. Nothing else brings a directory back.",
    ]
    return case.verdict(Cause.LOG_DIR_OFFLINE, "has lost a disk", do, [NO_MORE_RESTARTS])


def broker_down(case: Case) -> Verdict:
    several = (case.found.value or 0) > 1
    named = case.found.details.keys() & {"culprit", "brokers"}
    do = [] if named else [f"Find the broker that every ISR lacks: {LIST_PARTITIONS}."]
    do += [
        f"Check the process and host of {case.culprit('each' if several else 'that broker')}, and"
        " the end of its log: a kill, a full disk, or no way to the controller.",
        "Start it with its data. If that is lost, reassign its partitions to other brokers.",
    ]
    headline = "has lost brokers" if several else "has lost a broker"
    avoid = [NO_MORE_RESTARTS, "Blaming the brokers that report under-replication: they lead."]
    severity: Severity = "critical" if several else "warning"
    return case.verdict(Cause.BROKER_DOWN, headline, do, avoid, severity)


def broker_unstable(case: Case) -> Verdict:
    do = [
        f"Find why {case.culprit('the broker')} stops: an out-of-memory kill, a fatal error in its"
        " log, or a liveness probe that allows too little time for log recovery.",
        "Keep it stopped until that is put right, since each return moves leaders again.",
    ]
    headline = "has a broker that keeps restarting"
    return case.verdict(Cause.BROKER_DOWN, headline, do, [NO_MORE_RESTARTS])


def replica_lagging(case: Case) -> Verdict:
    if case.found.details.get("role") == "new":
        do = ["Check the reassignment and its throttle: kafka-reassign-partitions.sh --list."]
    else:
        do = _check_replica(case)
    return case.verdict(
        Cause.REPLICA_LAGGING,
        "has replicas that do not catch up",
        do,
        [NO_MORE_RESTARTS],
        aftermath=case.follows("disturbed_at", HOUR / 2),
    )


def isr_flapping(case: Case) -> Verdict:
    avoid = ["Raising replica.lag.time.max.ms: writes with acks=all then wait for longer."]
    return case.verdict(
        Cause.ISR_FLAPPING, "has an unstable ISR", _check_replica(case), [*avoid, NO_MORE_RESTARTS]
    )


def _check_replica(case: Case) -> list[str]:
    broker = case.culprit("that broker")
    if case.found.details.get("role") == "leader":
        return [
            f"Check that the other brokers can reach {broker} on its replication listener.",
            f"If they can, see which follower the ISRs lack: {LIST_PARTITIONS}.",
        ]
    known = "culprit" in case.found.details
    return [
        *([] if known else [f"Find the broker that the ISRs lack: {LIST_PARTITIONS}."]),
        f"Check {broker} for long garbage-collection pauses, a slow disk and a full network link.",
        "Look for replica fetcher errors in its log, and for a replication throttle left behind.",
    ]
