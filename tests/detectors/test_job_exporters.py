"""BullMQ and RQ through exporters that count no finished jobs for the queue."""

import pytest

from stallwatch.testing import EPOCH, incidents, the_page
from tests.formats.reading import Read

FAULT, END = 1200, 2400
BULLMQ = """
bullmq_job_count{{queue="mail", state="waiting"}} {waiting} {ms}
bullmq_job_count{{queue="mail", state="active"}} 2 {ms}
bullmq_job_count{{queue="mail", state="completed"}} {done} {ms}
bullmq_job_completed_total{{queue="mail"}} 0 {ms}
"""
RQ_WITH_SHARED_WORKERS = """
rq_jobs{{queue="mail",status="queued"}} {waiting} {ms}
rq_jobs{{queue="mail",status="started"}} 1 {ms}
rq_jobs{{queue="mail",status="finished"}} {done} {ms}
rq_workers{{name="w",queues="mail,search",state="busy"}} 1 {ms}
rq_workers_success_total{{name="w",queues="mail,search"}} {done} {ms}
"""


def replayed(page, arrive, finish):
    """One job a second comes and goes until the fault, and then these many."""
    scrapes = []
    for at in range(0, END, 15):
        ill = max(0, at - FAULT)
        waiting, done = ill * (arrive - finish), min(at, FAULT) + ill * finish
        scrapes.append(page.format(waiting=waiting, done=done, ms=int(EPOCH + at) * 1000))
    return incidents(Read("".join(scrapes), "metrics.prom").known)


@pytest.mark.parametrize(
    "page", [BULLMQ, BULLMQ.replace("{done}", "100"), RQ_WITH_SHARED_WORKERS], ids=range(3)
)
def test_a_frozen_worker_pages_as_early_as_any_stall(page):
    the_page(replayed(page, 1, 0), "workers_stuck", by=FAULT + 200, resolves=False)


@pytest.mark.parametrize("page", [BULLMQ, RQ_WITH_SHARED_WORKERS], ids=range(2))
def test_workers_whose_finished_jobs_pile_up_are_only_overloaded(page):
    the_page(replayed(page, 4, 1), "under_capacity", resolves=False)
