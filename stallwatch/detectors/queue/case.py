"""One queue's report, with what its neighbours add to it."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, convert

from stallwatch.detectors.cause import Case, CauseSpec
from stallwatch.detectors.queue.vitals import Vitals
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.findings import Facts, Report
from stallwatch.schemas.incident import Severity
from stallwatch.schemas.phrases import count, duration, system_name
from stallwatch.schemas.policy import DAY, DEFAULT_OBJECTIVE, HOUR, Policy
from stallwatch.schemas.records import ALL_QUEUES, System
from stallwatch.schemas.vocabulary import Queue

UNITS: dict[str, str] = {System.SQS: "message", System.RABBITMQ: "message", System.GROUP: "record"}
OUTFLOW = (Queue.SUCCEEDED, Queue.FINISHED, Queue.STARTED, Queue.COMMITTED_OFFSET)
BACKLOG = (Queue.WAITING, Queue.OLDEST_AGE, Queue.ARRIVED, Queue.COMMITTED_OFFSET)
SQS_IN_FLIGHT_LIMIT = 120_000
PUBLISHED = ("waiting", "running", "oldest_age_seconds", "expires_in_seconds")


def published(report: Report) -> Facts:
    vitals = report.vitals
    return {name: vitals[name] for name in PUBLISHED if name in vitals}


class Connections(Struct):
    """Of a database."""

    connections: float | None = None
    max_connections: float | None = None


class QueueCase(Case):
    def __init__(
        self,
        report: Report,
        policy: Policy,
        dead_letters: Report | None,
        cluster: Mapping[str, Mapping[str, Report]],
    ) -> None:
        super().__init__(report, policy, dead_letters, cluster)
        self.shared_report = cluster[report.subject.system].get(ALL_QUEUES)
        self.vitals, self.shared = Vitals.of(report), Vitals.of(self.shared_report)
        self.unit = UNITS.get(self.system, "job")
        self.workers = "workers" if self.unit == "job" else "consumers"
        self.objective = self.vitals.objective

    @property
    def title(self) -> str:
        if self.name == ALL_QUEUES:
            return f"{system_name(self.system)}, all queues together"
        return f"{'Consumer group' if self.system == System.GROUP else 'Queue'} {self.name}"

    def neighbours(self) -> Iterator[tuple[str, Vitals]]:
        """The cluster's other queues, by name."""
        for name, report in self.cluster[self.system].items():
            if name not in (self.name, ALL_QUEUES):
                yield name, Vitals.of(report)

    def spare_connections(self) -> float | None:
        """Known only where the cluster has one database, which must then be the workers'."""
        reports = self.cluster.get(System.DATABASE, {}).values()
        databases = (convert(report.vitals, Connections) for report in reports)
        spare = [
            each.max_connections - each.connections
            for each in databases
            if each.max_connections and each.connections is not None
        ]
        return max(0, spare[0]) if len(spare) == 1 else None

    def admits(self, cause: CauseSpec) -> bool:
        """Where queues report for themselves, their total adds only what they cannot see."""
        return cause.all_queues or self.name != ALL_QUEUES or not any(self.neighbours())

    def backlog(self) -> str:
        """A sentence on what waits, or nothing if that is unknown."""
        waiting, age = self.vitals.waiting, self.vitals.oldest_age_seconds
        if not waiting:
            return (
                f" The oldest {self.unit} has waited {duration(age)}."
                if age and waiting is None
                else ""
            )
        oldest = f", the oldest for {duration(age)}" if age else ""
        whole = max(1, round(waiting))  # an average over a period has fractions
        return f" {count(whole, self.unit)} {'waits' if whole == 1 else 'wait'}{oldest}."

    def verdict(
        self,
        found: Symptom,
        summary: str,
        do: list[str],
        avoid: list[str],
        *,
        severity: Severity = "warning",
        facts: Facts | None = None,
        size: float | None = None,
        aftermath: bool = False,
        holds_up_work: bool = True,
        longest_proof: float = 0,
        worsens_to: tuple[str, ...] = (),
    ) -> Verdict:
        """Adds what holds for any cause: the queue's numbers, and how old its work has grown."""
        known = published(self.report)
        if self.dead_letters and self.dead_letters.at - self.report.at > self.policy.pause:
            known = {}  # a healthy queue reports seldom, so these are old
        if found.culprit is not None:
            known["culprit"] = found.culprit
        age = self.vitals.oldest_age_seconds or 0
        backlogged = self.vitals.waiting != 0
        if holds_up_work and backlogged and age >= self.vitals.critical_after:
            severity = "critical"
        if self.near_expiry() and holds_up_work:
            expires = self.vitals.expires_in_seconds or 0
            severity = "critical"
            summary += f" Retention starts to drop waiting work in {duration(expires)}."
            do = [f"Raise the retention now: work is lost in {duration(expires)}.", *do]
        if self.system == System.SQS and (self.vitals.running or 0) >= 0.9 * SQS_IN_FLIGHT_LIMIT:
            do = [*do, f"Take fewer at once: SQS stops at about {SQS_IN_FLIGHT_LIMIT:,} in flight."]
        if size is None:
            size = (self.vitals.waiting or 0) + (self.vitals.running or 0) or found.value or 0
        return Verdict(
            severity=severity,
            since=found.since,
            summary=f"{self.title}: {summary}",
            do=do,
            avoid=avoid,
            facts=known | (facts or {}),
            borrowed=[] if self.report.findings else [found.finding()],
            size=size,
            aftermath=aftermath,
            holds_up_work=holds_up_work,
            worsens_to=worsens_to,
            proof=min(3 * self.job_spacing(), longest_proof),
        )

    def job_spacing(self) -> float:
        """The usual seconds between arrivals, or 0 if that is unknown."""
        usual = self.vitals.usual_arrivals
        return 0 if usual is None else 1 / max(usual, 1 / DAY)

    def near_expiry(self) -> bool:
        """An hour is about the least in which someone can be woken and put things right."""
        expires, age = self.vitals.expires_in_seconds, self.vitals.oldest_age_seconds or 0
        return expires is not None and expires <= max(HOUR, age / 4)

    def stall_severity(self, found: Symptom) -> Severity:
        """A full stop of real traffic is sure to become critical, so it need not wait to."""
        affected = max(
            self.vitals.waiting or 0,
            self.vitals.running or 0,
            found.value or 0,
            found.expected or 0,
        )
        hurried = self.objective <= 2 * DEFAULT_OBJECTIVE and not self.policy.critical_after
        lasted = self.report.at - found.since >= self.vitals.critical_after
        return "critical" if lasted or (hurried and affected >= 10) else "warning"

    def lasted(self, found: Symptom) -> str:
        return duration(self.report.at - found.since)

    def usually(self, found: Symptom) -> str:
        return f" (usually {count(found.expected, self.unit)})" if found.expected else ""
