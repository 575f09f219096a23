"""Nothing finishes. Whether work is held decides between opposite remedies."""

from stallwatch.detectors.diagnosis.queue.case import Case, measure
from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.findings import Facts, Finding, Report
from stallwatch.schemas.incident import Cause
from stallwatch.schemas.phrases import count, number
from stallwatch.schemas.records import System

START: dict[str, str] = {
    System.SQS: "Check that the consumers run and may receive: deploy, event source mapping, IAM.",
    System.SIDEKIQ: "Check that a Sidekiq process lists this queue, and restart any left quiet.",
    System.GROUP: "Start the group's consumers, or read why they crash on start.",
}
NO_REQUEUE: dict[str, str] = {
    System.JOBS: "Scaling up before you know why they stopped: new workers may stop the same way.",
    System.GROUP: "Resetting offsets to the end: that skips every waiting record.",
}


def workers_vanished(case: Case) -> Verdict | None:
    finding = case.finding("workers_vanished")
    if finding is None:
        return None
    summary = (
        f"the {case.workers} stopped reporting {case.lasted(finding)} ago,"
        f" and {count(finding.value or 0, case.unit)} arrived since."
    )
    do = [
        f"Check that the {case.workers} are running, and start them if not.",
        "If they are running and working, fix the scrape or exporter that carries their metrics.",
    ]
    avoid = ["Reading the missing latency as zero."]
    severity = case.stall_severity(finding)
    return case.verdict(Cause.CONSUMERS_STOPPED, finding, summary, do, avoid, severity=severity)


def nothing_finishes(case: Case) -> Verdict | None:
    finding, trend = case.finding("zero_throughput"), case.finding("age_trend")
    if finding is None and trend and trend.details.get("head_still"):
        finding = None if case.vital("throughput") else Finding(trend.detector, "", trend.since)
    if finding is None:
        return None
    if _holds_work(case):
        return _stuck(case, finding)
    if rival := _rival(case):
        return _starved(case, finding, rival)
    return _stopped(case, finding)


def _holds_work(case: Case) -> bool:
    running = case.vital("running")
    if running is not None:
        # A few strays, of a fleet that held many, are leases and lost events.
        return running > 0 and running >= (case.vital("usual_running") or 0) / 4
    if case.system == System.GROUP:
        return bool(case.vital("workers"))
    busy = case.vital("all_running") or 0
    if not busy:
        return False
    others = [_busy(report) for report in case.neighbours()]
    if None in others and measure(case.shared, "throughput") != 0:
        return False  # the threads get through work, of queues that do not say how many they use
    # Little's law is rough, so the others must leave most of the busy threads unexplained.
    explained = sum(filter(None, others))
    return not explained or busy > 2 * (explained + 1)


def _busy(report: Report, prefix: str = "") -> float | None:
    """How many workers a queue keeps busy, by Little's law."""
    throughput = measure(report.vitals, f"{prefix}throughput")
    if throughput is None:
        return measure(report.vitals, "usual_running" if prefix else "running")
    service = measure(report.vitals, f"{prefix}service")
    return None if throughput and service is None else throughput * (service or 0)


def _rival(case: Case) -> Report | None:
    """The queue that this one's workers serve instead."""
    own_workers = case.report.vitals.get("worker_names")
    shares_threads = case.vital("all_running") or case.system == System.SIDEKIQ
    if 0 in (case.vital("workers"), case.vital("all_running")) or not (
        shares_threads or own_workers
    ):
        return None
    lost, rivals = _busy(case.report, "usual_") or 0, []
    for report in case.neighbours():
        workers, vitals = report.vitals.get("worker_names"), report.vitals
        if isinstance(own_workers, list) and not set(own_workers) & set(workers or ()):  # type: ignore[arg-type]
            continue
        if (measure(vitals, "stalled_seconds") or 0) >= case.policy.pause / 2:
            continue
        busy, usual = _busy(report) or 0, _busy(report, "usual_") or 0
        backlogged = (measure(vitals, "backlogged_seconds") or 0) >= case.policy.pause / 2
        if backlogged or (lost and usual and busy >= max(1.5 * usual, usual + lost)):
            rivals.append((backlogged, busy, report.subject.name, report))
    return max(rivals, key=lambda rival: rival[:3])[3] if rivals else None


def _stopped(case: Case, finding: Finding) -> Verdict:
    lasted = case.lasted(finding)
    # A trickle is the work of the few that are left.
    taken = f"only {count(finding.value, case.unit)}" if finding.value else "nothing"
    summary = f"{taken} picked up in {lasted}{case.usually(finding)}."
    do = [START.get(case.system, "Start the workers, or read why they exited.")]
    quiet = case.vital("quiet_processes") or measure(case.shared, "quiet_processes")
    if quiet:
        summary += f" Processes left quiet: {number(quiet)}."
        do = ["Restart the quiet processes: they cannot be woken, and a deploy did not finish."]
    elif case.system == System.GROUP and case.vital("workers") == 0:
        summary += " The group has no members."
    if case.system == System.JOBS:
        do.append(
            "If workers are up, the rows may never have reached them: requeue the waiting rows."
        )
    if (
        case.vital("running") is None
        and case.vital("all_running") is None
        and case.vital("workers") != 0
    ):
        do.append(
            f"If the {case.workers} are up, they may be stuck: no metric says what they hold."
        )
    avoid = NO_REQUEUE.get(case.system, "Requeueing or purging: the work is safe where it waits.")
    return case.verdict(
        Cause.CONSUMERS_STOPPED,
        finding,
        summary + case.backlog(),
        do,
        [avoid],
        severity=case.stall_severity(finding),
        facts=_breach(case),
    )


def _stuck(case: Case, finding: Finding) -> Verdict:
    running, waiting = case.vital("running"), case.vital("waiting")
    finished = f"only {number(finding.value)} finished" if finding.value else "none has finished"
    finished += f" in {case.lasted(finding)}{case.usually(finding)}."
    facts = _breach(case) | _holder(case)
    if running is not None:
        verb = "is" if round(running) == 1 else "are"
        summary = f"{count(running, case.unit)} {verb} picked up but unfinished, and {finished}"
    elif case.system == System.GROUP:
        members = count(case.vital("workers") or 0, "member")
        summary = f"it has {members}, but of its records {finished}"
    else:
        busy = case.vital("all_running") or 0
        summary = f"{count(busy, 'thread')} busy, but of its jobs {finished}"
        facts["running"] = busy
    who = (
        f"worker {facts['culprit']} is"
        if _details(case).get("worker")
        else f"the {case.workers} are"
    )
    do = [
        f"Find what {who} blocked on: a thread dump shows the lock or dead dependency.",
        "Then restart them, and give that call a time-out.",
    ]
    if case.system == System.JOBS:
        do.append("If the workers have died, release the jobs that they held.")
    reach = f"only the {count(waiting, case.unit)} that nobody holds" if waiting else "nothing"
    avoid = [f"Requeueing: it reaches {reach}, and work that is held would run twice."]
    if case.system == System.GROUP:
        avoid = ["Adding consumers: the stuck members keep their partitions."]
    severity = case.stall_severity(finding)
    summary += case.backlog()
    return case.verdict(
        Cause.WORKERS_STUCK,
        finding,
        summary,
        do,
        avoid,
        severity=severity,
        facts=facts,
        aftermath=bool(finding.value),  # a trickle is also how a recovery begins
    )


def jobs_hang(case: Case) -> Verdict | None:
    """Some work still finishes, but jobs that never do are using up the workers."""
    finding = case.finding("in_flight_growth")
    hung = measure(finding.details, "hung") if finding else None
    if not hung:
        finding, hung = case.finding("age_trend"), measure(_details(case), "overdue")
        if not hung or 2 * hung < (case.vital("running") or 0) or hung < 2:
            return None
    if finding is None:
        return None
    summary = f"{count(hung, 'job')} picked up have not finished, while others do.{case.backlog()}"
    do = [
        "Find what the overdue jobs are blocked on, and give that call a time-out.",
        "If their workers have died, release them and restore the lost workers.",
    ]
    avoid = ["Requeueing them while their workers live: they would run twice."]
    return case.verdict(
        Cause.WORKERS_STUCK, finding, summary, do, avoid, facts=_holder(case), size=hung
    )


def _starved(case: Case, finding: Finding, rival: Report) -> Verdict:
    other, lasted = rival.subject.name, case.lasted(finding)
    summary = f"it has gone unserved for {lasted} while its workers are busy with {other}."
    do = [
        f"Give {case.name} workers of its own, or weights in place of a strict order.",
        f"Find why {other} is so busy, and add workers if that will last.",
    ]
    avoid = [f"Restarting the workers: they are healthy, and will go back to {other}."]
    facts = _breach(case) | {"culprit": other}
    return case.verdict(
        Cause.QUEUE_STARVED, finding, summary + case.backlog(), do, avoid, facts=facts
    )


def _details(case: Case) -> Facts:
    split = case.finding("backlog_split")
    return split.details if split else {}


def _holder(case: Case) -> Facts:
    culprit = _details(case).get("worker") or _details(case).get("kind")
    return {"culprit": culprit} if culprit else {}


def _breach(case: Case) -> Facts:
    age = case.vital("oldest_age_seconds")
    return {"breach_in_seconds": case.objective - age} if age and age < case.objective else {}
