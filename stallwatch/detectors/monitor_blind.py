"""stallwatch cannot see, because one of its own inputs is out of reach."""

from stallwatch.detectors.cause import Case, CauseSpec, Family
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.findings import Report
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.records import Sample


class Unreachable(Symptom):
    """One of our own inputs is out of reach."""

    detector = "unreachable"


class PastTheLimit(Symptom):
    """New subjects are refused."""

    detector = "past_the_limit"


def report(sample: Sample) -> Report:
    seconds, findings = sample.value, []
    if seconds:  # the intake says nothing until time.blind_after has passed
        reason = dict(sample.series.labels).get("reason", "no answer").rstrip(".")
        text = f"It has been out of reach for {duration(seconds)}: {reason}."
        findings.append(Unreachable(text=text, since=sample.ts - seconds, value=seconds).finding())
    return Report(sample.subject, sample.ts, findings, well=not seconds)


def diagnose(case: Case) -> Verdict | None:
    if full := case.symptom(PastTheLimit):
        return Verdict(
            severity="critical",
            since=full.since,
            summary=f"stallwatch is blind to {case.name}. {full.text}",
            do=[
                "Find what makes so many names, such as a queue for each request, and filter it.",
                "If all of them matter, share the sources out between several runs.",
            ],
            avoid=["Taking the quiet for health: the refused subjects cannot page."],
        )
    found = case.symptom(Unreachable)
    if found is None:
        return None
    return Verdict(
        severity="critical",
        since=found.since,
        summary=f"stallwatch is blind to {case.name}. {found.text}",
        do=[f"Restore {case.name}, or the network and credentials that reach it."],
        avoid=["Taking the quiet for health: its subjects are frozen, and cannot page."],
    )


CAUSE = CauseSpec(
    name="monitor_blind",
    family=Family.ANY,
    all_queues=True,
    diagnose=diagnose,
    runbook="""
Critical. stallwatch has been unable to reach one of its own inputs for a minute. That input's
subjects are frozen, so they neither page nor resolve, and the other inputs go on.

1. Restore the input that the incident names, or the network and credentials that reach it.

Do not take the quiet for health. It also opens when subjects are refused because there are too
many, and resolves an hour after the last.
""",
)
