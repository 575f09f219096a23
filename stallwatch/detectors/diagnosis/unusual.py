"""An unusual series: an incident for the record."""

from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.policy import Policy


def diagnose(report: Report, policy: Policy) -> Verdict:
    (finding,) = report.findings
    settling = report.vitals["settling"]
    assert isinstance(settling, float)
    return Verdict(
        cause=Cause.UNUSUAL_METRIC,
        severity=policy.severity or "info",
        since=finding.since,
        summary=f"{report.subject.name} is unusual. {finding.text}",
        do=["See what changed at that time: a deploy, a setting, the traffic."],
        avoid=["Taking it for a fault on its own: it is only unlike this series' past."],
        proof=settling,
    )
