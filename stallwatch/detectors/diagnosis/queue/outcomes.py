"""Work flows, but ends wrongly or no longer comes."""

from stallwatch.detectors.diagnosis.queue.case import Case, measure
from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.incident import Cause, Severity
from stallwatch.schemas.records import ALL_QUEUES, System
from stallwatch.series.queue.frames import dominant


def processing_failures(case: Case) -> Verdict | None:
    finding = case.finding("failure_rate") or case.finding("divergence") or _shared_failures(case)
    if finding is None or (case.name == ALL_QUEUES and _failing_queue(case)):
        return None
    kind, error = finding.details.get("culprit"), finding.details.get("error")
    what = f"the {error} errors" if error else "the errors"
    do = [f"Read {what}{f' of {kind}' if kind else ''} in the {case.workers}' logs."]
    do.append("Roll back if a release came just before; otherwise check what the work depends on.")
    if finding.detector == "divergence":
        do.append("If nothing is logged, the work outlasts the visibility timeout: raise that.")
    avoid = [f"Adding {case.workers}: they would only fail faster and use up the retries."]
    summary, facts = finding.text + case.backlog(), _dead_letter_facts(case)
    facts |= {"failure_share": finding.value or 0} | ({"error": error} if error else {})
    if dying := _dying(case):
        summary += f" {dying.text}"
        avoid.append("Redriving the dead letters before the fix is out.")
    total = (finding.value or 0) >= 0.9 and not kind
    severity: Severity = "critical" if total else "warning"
    return case.verdict(
        Cause.PROCESSING_FAILURES,
        finding,
        summary,
        do,
        avoid,
        severity=severity,
        facts=facts,
        size=finding.value,
    )


def _failing_queue(case: Case) -> str | None:
    """Where failures are counted only for all queues together, the retry set tells whose."""
    queues = case.cluster[case.system].items()
    retries = ((name, measure(report.vitals, "new_retries") or 0) for name, report in queues)
    return dominant(entry for entry in retries if entry[0] != ALL_QUEUES)


def _shared_failures(case: Case) -> Finding | None:
    shared = case.shared_report.finding("failure_rate") if case.shared_report else None
    if shared is None or _failing_queue(case) != case.name:
        return None
    named = {"culprit": "retrying_kind", "error": "retrying_error"}
    vitals = case.report.vitals
    details = {fact: vitals[name] for fact, name in named.items() if name in vitals}
    what = " with ".join(map(str, details.values())) or "this queue's"
    text = f"Over all queues, {shared.text} Most new retries are {what}."
    return Finding(shared.detector, text, shared.since, shared.value, shared.expected, details)


def dead_letters(case: Case) -> Verdict | None:
    finding = _dying(case)
    if finding is None:
        return None
    place = f" They are in {case.dead_letters.subject.name}." if case.dead_letters else ""
    do = [
        "Open a few of the newest dead letters, and find the error that they share.",
        "Fix that, then redrive them.",
    ]
    if case.system == System.SQS:
        do.append("Mind the retention: on a standard queue it runs from the original send.")
    avoid = [
        "Redriving before the fix: they will die again.",
        "Purging: these are the only copies.",
    ]
    # One among many is a bad message, which can wait for the morning. A second is a pattern.
    lone = (finding.value or 0) < 2 and case.job_spacing() < case.objective
    severity: Severity = "info" if lone else "warning"
    return case.verdict(
        Cause.DEAD_LETTERS,
        finding,
        finding.text + place,
        do,
        avoid,
        severity=severity,
        facts=_dead_letter_facts(case),
        size=finding.value,
        aftermath=True,
    )


def _dying(case: Case) -> Finding | None:
    theirs = case.dead_letters.finding("dead_letter_growth") if case.dead_letters else None
    return theirs or case.finding("dead_letter_growth")


def _dead_letter_facts(case: Case) -> Facts:
    finding = _dying(case)
    facts: Facts = {"dead_letters": finding.value or 0} if finding else {}
    if finding and case.dead_letters:
        facts["dead_letter_queue"] = case.dead_letters.subject.name
    return facts


def duplicate_runs(case: Case) -> Verdict | None:
    finding = case.finding("repeated_runs")
    if finding is None:
        return None
    jobs = f"{finding.details['culprit']} jobs" if finding.details else "these jobs"
    do = [
        f"Check what running {jobs} twice has done, such as charging or mailing twice.",
        "Make the lease or lock outlast the longest job, or renew it while the job runs.",
        f"Make {jobs} idempotent.",
    ]
    avoid = ["Requeueing or restarting workers: both add more repeats."]
    return case.verdict(Cause.DUPLICATE_RUNS, finding, finding.text, do, avoid, size=finding.value)


def producers_stopped(case: Case) -> Verdict | None:
    finding = case.finding("arrivals_stopped")
    if finding is None:
        return None
    do = [
        "Look upstream: the producers' last deploy, their schedule, and their errors on sending.",
        "If the quiet is planned, give this queue a mute window.",
    ]
    avoid = [f"Restarting the {case.workers}: they have nothing to do."]
    summary = finding.text[0].lower() + finding.text[1:]
    return case.verdict(Cause.PRODUCERS_STOPPED, finding, summary, do, avoid, size=0)
