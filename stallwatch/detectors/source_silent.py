"""No data comes from a subject."""

from stallwatch.detectors.cause import Case, CauseSpec, Family
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.records import System

WHAT: dict[str, str] = {
    System.KAFKA: "Kafka cluster",
    System.GROUP: "Consumer group",
    System.WORKER: "Worker",
    System.DATABASE: "Database",
    System.REDIS: "Redis",
    System.RABBITMQ_NODE: "RabbitMQ node",
}
SELF_REPORTING = (System.SIDEKIQ, System.JOBS, System.KAFKA)  # the data can die with the work


class Silence(Symptom):
    """A subject that was active has stopped reporting."""

    detector = "silence"


def diagnose(case: Case) -> Verdict | None:
    found = case.symptom(Silence)
    return silent(case, found) if found and not _was_deleted(case, found) else None


def _was_deleted(case: Case, found: Silence) -> bool:
    """RabbitMQ lists every queue that it has, so one that goes while others stay was deleted."""
    if case.system != System.RABBITMQ:
        return False
    later = found.since + max(case.policy.pause / 2, 1.5 * (found.expected or 0))
    return any(
        (silence.since if (silence := Silence.of(report)) else report.at) > later
        for system in (System.RABBITMQ, System.RABBITMQ_NODE)
        for report in case.cluster.get(system, {}).values()
    )


def silent(case: Case, found: Symptom) -> Verdict:
    do = ["Check the collector, exporter or shipper that carries this data."]
    if case.system in SELF_REPORTING:
        do.append("Check that the processes themselves are up: their data stops when they do.")
    do.append("If it was removed on purpose, nothing: this closes as gone after a day.")
    return Verdict(
        severity="warning",
        since=found.since,
        summary=(
            f"{WHAT.get(case.system, 'Queue')} {case.name}: it was active, and has reported"
            f" nothing for {duration(case.report.at - found.since)}, so a fault would go unseen."
        ),
        do=do,
        avoid=["Reading the missing data as an empty queue or a healthy system."],
    )


CAUSE = CauseSpec(
    name="source_silent",
    family=Family.ANY,
    all_queues=True,
    diagnose=diagnose,
    runbook="""
A warning. A subject that was active in its last ten minutes has reported nothing for five minutes,
or three and a half of its intervals if that is longer. An idle queue may be asleep, as SQS's metrics
go, or deleted, and does not page. Nor does a RabbitMQ queue that vanishes while the broker goes on
reporting, as an auto-delete queue does. A node that is lost pages for its queues.

1. Check the collector, exporter or shipper that carries the data.
2. For Sidekiq, job events and Kafka, check the processes too: their data stops when they do.
3. If the subject was removed on purpose, do nothing.

Do not read the gap as an empty queue. Subjects that fall silent together share one page; one that
comes back with a fault gets its own.
""",  # noqa: E501
)
