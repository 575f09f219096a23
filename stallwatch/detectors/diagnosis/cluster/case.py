"""One finding about a Kafka cluster, on its way to a verdict."""

from typing import Literal, NamedTuple

from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.findings import Finding, Report
from stallwatch.schemas.incident import Cause, Severity
from stallwatch.schemas.policy import Policy

PRIVATE = ("role", "failing", "disturbed_at", "harmed_at", "given_up", "given_up_at")
"""Details that choose the advice, and are no facts of the incident."""


class Case(NamedTuple):
    report: Report
    found: Finding
    policy: Policy

    def culprit(self, otherwise: str) -> str:
        name = self.found.details.get("culprit")
        return f"broker {name}" if name else otherwise

    def follows(self, trouble: Literal["disturbed_at", "harmed_at"], seconds: float) -> bool:
        """Whether the symptom began while a broker was away, or a replica, at most so long ago."""
        at = self.report.vitals.get(trouble)
        if not isinstance(at, int | float):
            return False
        return self.found.since <= at + self.policy.pause and self.report.at - at < seconds

    def verdict(
        self,
        cause: Cause,
        headline: str,
        do: list[str],
        avoid: list[str],
        severity: Severity = "warning",
        aftermath: bool = False,
    ) -> Verdict:
        facts = self.report.vitals | self.found.details
        return Verdict(
            cause=cause,
            severity=severity,
            since=self.found.since,
            summary=f"Kafka cluster {self.report.subject.name} {headline}. {self.found.text}",
            do=do,
            avoid=avoid,
            facts={name: value for name, value in facts.items() if name not in PRIVATE},
            size=self.found.value or 0,
            aftermath=aftermath,
        )
