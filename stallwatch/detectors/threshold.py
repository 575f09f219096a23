"""A rule from the settings is broken: a metric has stayed beyond a limit that a person set."""

from msgspec import Struct

from stallwatch.detectors.cause import Case, CauseSpec, Family
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import SEVERITIES, Severity
from stallwatch.schemas.phrases import duration, figure
from stallwatch.schemas.policy import MINUTE, Policy, Rule
from stallwatch.series.measures import Measure

PARTS = 5  # of a rule's duration, over each of which a rate is averaged


class Threshold(Symptom, kw_only=True):
    detector = "threshold"
    rule: str
    severity: Severity


class RuleState(Struct, gc=False):
    """A step in which the metric is unknown changes nothing: missing data resolves nothing."""

    at: float
    value: float | None = None
    is_rate: bool = False
    since: float | None = None  # beyond the limit
    events: float = 0  # of the unfinished part
    seconds: float = 0

    def take(self, measure: Measure, at: float, rule: Rule, policy: Policy) -> None:
        value, start = measure.value, at
        if measure.seconds:
            # Counts come in clumps, so one short step would end a breach, or begin one.
            self.events += measure.value * measure.seconds
            self.seconds += measure.seconds
            if self.seconds < max(MINUTE, rule.duration(policy) / PARTS):
                return
            value, start = self.events / self.seconds, at - self.seconds
            self.events = self.seconds = 0
        self.at, self.value, self.is_rate = at, value, bool(measure.seconds)
        if rule.crossed_by(value) is None:
            self.since = None
        elif self.since is None:
            self.since = start

    def symptom(self, rule: Rule, policy: Policy) -> Threshold | None:
        if self.since is None or self.value is None or self.at - self.since < rule.duration(policy):
            return None
        limit, unit = rule.crossed_by(self.value), " a second" if self.is_rate else ""
        assert limit is not None
        broken = f"{'above' if self.value > limit else 'below'} {figure(limit)}{unit}"
        lasted = f" for {duration(self.at - self.since)}" if self.at > self.since else ""
        return Threshold(
            text=f"{rule.metric} is at {figure(self.value)}{unit}, and has been {broken}{lasted}.",
            since=self.since,
            value=self.value,
            expected=limit,
            rule=f"{rule.metric} {broken}",
            severity=rule.severity,
        )


def gravest_first(found: Threshold) -> int:
    return -SEVERITIES.index(found.severity)


def diagnose(case: Case) -> Verdict | None:
    broken: list[tuple[Threshold, Report]] = [
        (found, report)
        for report in filter(None, (case.report, case.dead_letters))
        if (found := Threshold.of(report))
    ]
    if not broken:
        return None
    found, report = min(broken, key=lambda each: gravest_first(each[0]))
    return Verdict(
        severity=found.severity,
        since=found.since,
        summary=f"{report.subject.name} breaks a rule: {found.text}",
        do=["Follow your runbook for this rule, and see what changed at its onset."],
        facts={"rule": found.rule},
    )


CAUSE = CauseSpec(
    name="threshold",
    family=Family.ANY,
    diagnose=diagnose,
    all_queues=True,
    charts=("rule",),
    runbook="""
A [rule](../settings.md#rules) from your settings is broken, and no other cause explains it. It has
the rule's severity, and `facts.rule` says which. Where another cause does page, the rule is among
its findings, and can raise its severity.

1. Follow your runbook for the rule, and see what changed at its onset.
""",
)
