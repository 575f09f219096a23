"""No data, from a subject or from one of our own inputs."""

from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.records import System

WHAT: dict[str, str] = {
    System.KAFKA: "Kafka cluster",
    System.GROUP: "Consumer group",
    System.WORKER: "Worker",
    System.DATABASE: "Database",
    System.REDIS: "Redis",
}
SELF_REPORTING = (System.SIDEKIQ, System.JOBS, System.KAFKA)  # the data can die with the work


def diagnose(report: Report) -> Verdict | None:
    subject = report.subject
    if finding := report.finding("unreachable"):
        return Verdict(
            cause=Cause.MONITOR_BLIND,
            severity="critical",
            since=finding.since,
            summary=f"stallwatch is blind to {subject.name}. {finding.text}",
            do=[f"Restore {subject.name}, or the network and credentials that reach it."],
            avoid=["Taking the quiet for health: its subjects are frozen, and cannot page."],
        )
    finding = report.finding("silence") or report.finding("events_stopped")
    if finding is None:
        return None
    do = ["Check the collector, exporter or shipper that carries this data."]
    if subject.system in SELF_REPORTING:
        do.append("Check that the processes themselves are up: their data stops when they do.")
    do.append("If it was removed on purpose, nothing: this closes as gone after a day.")
    return Verdict(
        cause=Cause.SOURCE_SILENT,
        severity="warning",
        since=finding.since,
        summary=(
            f"{WHAT.get(subject.system, 'Queue')} {subject.name}: it was active, and has reported"
            f" nothing for {duration(report.at - finding.since)}, so a fault would go unseen."
        ),
        do=do,
        avoid=["Reading the missing data as an empty queue or a healthy system."],
    )
