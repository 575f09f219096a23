"""A queue's findings to one cause."""

from stallwatch.detectors.diagnosis.queue import backlogs, blockages, outcomes, stalls
from stallwatch.detectors.diagnosis.queue.case import Case
from stallwatch.detectors.diagnosis.verdict import Verdict
from stallwatch.schemas.records import ALL_QUEUES

# A cause comes before the causes whose symptoms it also produces.
RULES = (
    blockages.poison_job,
    blockages.unregistered_kind,
    stalls.workers_vanished,
    stalls.nothing_finishes,
    blockages.partition_stuck,
    outcomes.processing_failures,
    stalls.jobs_hang,
    backlogs.backlog,
    outcomes.dead_letters,
    outcomes.duplicate_runs,
    outcomes.producers_stopped,
)
# Where queues report for themselves, their total adds only what they cannot see.
SHARED_RULES = (outcomes.processing_failures, outcomes.dead_letters)


def diagnose(case: Case) -> Verdict | None:
    rules = SHARED_RULES if case.name == ALL_QUEUES and any(case.neighbours()) else RULES
    noted = None
    for rule in rules:
        verdict = rule(case)
        if verdict and verdict.severity != "info":
            return verdict
        noted = noted or verdict
    return noted
