"""A Kafka cluster's report, on its way to a verdict."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

from msgspec import Struct, convert

from stallwatch.detectors.cause import Case
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.incident import Severity

NO_MORE_RESTARTS = "Restarting any other broker: it may hold the last replica that is in sync."
LIST_PARTITIONS = "kafka-topics.sh --describe --under-replicated-partitions"
PRIVATE = ("role", "failing", "disturbed_at", "harmed_at", "given_up", "given_up_at")
"""Fields that choose the advice, and are no facts of the incident."""


class BrokerSymptom(Symptom, kw_only=True):
    brokers: list[str] | None = None  # to blame, if there are several
    role: str | None = None  # what the culprit is to the fault

    def blaming(self, instances: Iterable[str]) -> Self:
        """A culprit is one broker. Several are only listed."""
        names = sorted(filter(None, instances))
        if len(names) == 1:
            self.culprit = names[0]
        elif names:
            self.brokers = names
        return self

    def broker(self, otherwise: str) -> str:
        return f"broker {self.culprit}" if self.culprit else otherwise


class Vitals(Struct):
    brokers_down: list[str] = []
    disturbed_at: float | None = None  # when a broker was last away
    harmed_at: float | None = None  # when a replica was
    given_up: str | None = None  # the last node that is no longer waited for
    given_up_at: float | None = None


class ClusterCase(Case):
    @cached_property
    def vitals(self) -> Vitals:
        return convert(self.report.vitals, Vitals)

    def follows(self, found: Symptom, trouble: float | None, seconds: float) -> bool:
        """Whether the symptom began during a trouble that ended at most so long ago."""
        if trouble is None:
            return False
        return found.since <= trouble + self.policy.pause and self.report.at - trouble < seconds

    def verdict(
        self,
        found: Symptom,
        headline: str,
        do: list[str],
        avoid: list[str],
        severity: Severity = "warning",
        aftermath: bool = False,
    ) -> Verdict:
        facts = self.report.vitals | found.finding().details
        return Verdict(
            severity=severity,
            since=found.since,
            summary=f"Kafka cluster {self.name} {headline}. {found.text}",
            do=do,
            avoid=avoid,
            facts={name: value for name, value in facts.items() if name not in PRIVATE},
            size=found.value or 0,
            aftermath=aftermath,
        )
