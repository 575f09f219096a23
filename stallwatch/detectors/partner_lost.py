"""One copy of a pair no longer hears from the other. The service finds this, and no detector."""

from datetime import datetime

from stallwatch.detectors.cause import CauseSpec, Family
from stallwatch.schemas.incident import Advice, Incident
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import DEFAULT_CLUSTER, Subject, System

SUBJECT = Subject(System.MONITOR, DEFAULT_CLUSTER, "partner")
RECOVERED = "Both copies of stallwatch are paired again (partner lost)."


def message(partner: str, reason: str, since: datetime, at: datetime, policy: Policy) -> Incident:
    return Incident(
        schema=1,
        id="",  # given when it is published
        seq=0,
        status="opened",
        at=at,
        started_at=since,
        severity=policy.severity or "warning",
        cause=CAUSE.name,
        subject=SUBJECT,
        summary=f"stallwatch has lost its partner {partner}, and goes on alone: {reason}.",
        findings=[],
        facts={},
        advice=Advice(
            [f"Start the copy at {partner}, or mend the network between the two."],
            ["Stopping this copy: it may be the only one that is watching."],
        ),
        labels=dict(sorted(policy.labels.items())),
        runbook=policy.runbook,
    )


CAUSE = CauseSpec(
    name="partner_lost",
    family=Family.ANY,
    diagnose=lambda case: None,
    runbook="""
Warning. One copy of a [pair](../pair.md) has not heard from the other for 20 s. It goes on watching
and paging alone. If only the link is cut, both do, and a fault may page twice.

1. Start the other copy, or mend the network between the two. The summary says what went wrong.

Do not stop this copy meanwhile.
""",
)
