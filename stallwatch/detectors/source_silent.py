"""No data comes from a subject."""

from stallwatch.detectors.cause import Case, CauseSpec, Family
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.records import BROKER_QUEUE, System
from stallwatch.series.history import SLOWEST_INTERVAL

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
    is_frozen: bool = False  # it only repeats itself
    msk: list[str] | None = None  # of a consumer group on MSK: who reported its lag
    other_groups_report: bool = False


def diagnose(case: Case) -> Verdict | None:
    found = case.symptom(Silence)
    if found is None or (not found.is_frozen and _was_deleted(case, found)):
        return None
    if found.msk and msk_reports(case, found) is not False:
        return None
    return _frozen(case, found) if found.is_frozen else silent(case, found)


def msk_reports(case: Case, found: Silence) -> bool | None:
    """Whether MSK has gone on reporting without this group. None until its brokers next report."""
    if not found.msk or found.other_groups_report:
        return found.other_groups_report
    clusters = case.cluster.get(System.KAFKA, {})
    own = [clusters[name] for name in clusters if name in found.msk or len(clusters) == 1]
    if not own or Silence.of(own[0]):
        return False
    if own[0].at > found.since + 2 * (found.expected or 0):
        return True
    return None if case.report.at - own[0].at < 2 * SLOWEST_INTERVAL else False


def _frozen(case: Case, found: Silence) -> Verdict:
    return Verdict(
        severity="warning",
        since=found.since,
        summary=(
            f"{WHAT.get(case.system, 'Queue')} {case.name}: its data has been frozen for"
            f" {duration(found.value or 0)}, so a fault would go unseen."
        ),
        do=[
            "Restart the exporter, or whatever caches its numbers: it repeats what it last saw.",
            "If the numbers prove true, all work stopped at one instant: look at what it shares.",
        ],
        avoid=["Acting on the frozen numbers."],
    )


def _was_deleted(case: Case, found: Silence) -> bool:
    """RabbitMQ lists every queue that it has, so one that goes while others stay was deleted."""
    if case.system != System.RABBITMQ:
        return False
    later = found.since + max(case.policy.pause / 2, 1.5 * (found.expected or 0))
    return any(
        (silence.since if (silence := Silence.of(report)) else report.at) > later
        for system in (System.RABBITMQ, System.RABBITMQ_NODE, System.CELERY)
        for report in case.cluster.get(system, {}).values()
        if system != System.CELERY or BROKER_QUEUE in report.labels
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

Frozen data is silence too: every number repeats, though one must move, such as a waiting message's
age, a busy queue's counts or a broker's fetches. An idle queue is not frozen. An exporter that froze
while all its queues were empty cannot be told from producers that stopped.

1. Check the collector, exporter or shipper that carries the data.
2. For Sidekiq, job events and Kafka, check the processes too: their data stops when they do.
3. If the subject was removed on purpose, do nothing.

Do not read the gap as an empty queue. Subjects that fall silent together share one page; one that
comes back with a fault gets its own.
""",  # noqa: E501
)
