"""Nothing finishes, and the look-alikes of that."""

import random
import re

import pytest
from msgspec.structs import replace

from stallwatch.schemas.records import ALL_QUEUES, Form, JobEvent, Registry, Subject
from tests.scenarios.harness import configured, incidents, pages, the_page
from tests.scenarios.world import (
    EPOCH,
    HOUR,
    KINDS,
    MINUTE,
    Load,
    job_events,
    outage,
    sample,
    sidekiq,
    simulate,
    sqs,
)

USUAL = Load(rate=0.5, workers=4, service=4, failing=0.01)
FAULT = 30 * MINUTE
QUEUE = Subject("jobs", "prod", "default")
COUNTS = ["arrived", "started", "succeeded"]
TELLS_WHAT_IS_HELD = {
    "every minute": sqs,
    "every ten seconds": lambda run: sqs(run, interval=10),
    "every five minutes": lambda run: sqs(run, interval=300),
    "thousands a second": lambda run: sqs(run, scale=6000),
    "without age": lambda run: sqs(run, without=["oldest_age"]),
    "without depth": lambda run: sqs(run, without=["waiting"]),
    "gauges alone": lambda run: sqs(run, without=COUNTS),
    "sidekiq": lambda run: sidekiq({"mail": run}),
    "sidekiq totals": lambda run: sidekiq({"mail": run}, interval=15, by_queue=False),
    "job events": job_events,
    "bare job events": lambda run: job_events(run, without=["kind", "worker", "attempt"]),
}
any_collector = pytest.mark.parametrize("view", TELLS_WHAT_IS_HELD.values(), ids=TELLS_WHAT_IS_HELD)


@any_collector
def test_stopped_workers(view):
    messages = incidents(view(outage(USUAL, USUAL.but(workers=0))))
    page = the_page(messages, "consumers_stopped", by=FAULT + 10 * MINUTE)
    assert page.severity == "critical"


@any_collector
def test_hung_workers(view):
    messages = incidents(view(outage(USUAL, USUAL.but(hung=True))))
    page = the_page(messages, "workers_stuck", by=FAULT + 6 * MINUTE)
    assert "Requeueing" in page.advice.avoid[0]


@any_collector
def test_deploys_of_a_hundred_seconds_page_nobody(view):
    away = (100, USUAL.but(workers=0))
    assert not pages(
        incidents(view(simulate((1207, USUAL), away, (1500, USUAL), away, (900, USUAL))))
    )


@pytest.mark.parametrize("left", [["oldest_age"], COUNTS])
def test_a_stop_shows_in_age_alone_and_in_counts_alone(left):
    without = {*COUNTS, "oldest_age", "waiting", "running"} - set(left)
    messages = incidents(sqs(outage(USUAL, USUAL.but(workers=0)), without=without))
    page = the_page(messages, "consumers_stopped", by=FAULT + 7 * MINUTE)
    assert "waiting" not in page.facts


def test_the_numbers_of_a_hang_are_those_of_the_input():
    run = outage(USUAL, USUAL.but(hung=True))
    page = the_page(incidents(job_events(run)), "workers_stuck")
    state = next(state for end, _, state in run.every(5) if EPOCH + end == page.at.timestamp())
    assert (page.facts["waiting"], page.facts["running"]) == (state["waiting"], 4)
    assert page.facts["oldest_age_seconds"] == pytest.approx(state["oldest_age"], abs=1)


@pytest.mark.parametrize("view", [sqs, job_events])
def test_a_stop_that_began_before_the_recording(view):
    run = simulate((HOUR, USUAL.but(workers=0)))
    the_page(incidents(view(run)), "consumers_stopped", by=7 * MINUTE, resolves=False)


@pytest.mark.parametrize("view", [sqs, job_events])
def test_one_job_an_hour_that_nobody_picks_up(view):
    rare = Load(rate=1 / HOUR, workers=1, service=20)
    run = simulate((20 * HOUR, rare), (HOUR, rare.but(workers=0, extra=1)), (3 * HOUR, rare))
    page = the_page(incidents(view(run)), "consumers_stopped", by=20 * HOUR + 5 * MINUTE)
    assert page.severity == "warning"


@pytest.mark.parametrize("view", [sqs, job_events, lambda run: sidekiq({"video": run})])
def test_twenty_minute_jobs_page_nobody(view):
    assert not pages(incidents(view(simulate((6 * HOUR, Load(1 / 200, 30, 20 * MINUTE))))))


def test_workers_that_report_only_their_own_attempts_hang():
    events = job_events(outage(USUAL, USUAL.but(hung=True)), without=["queued"])
    page = the_page(incidents(events), "workers_stuck", by=FAULT + 4 * MINUTE)
    assert "waiting" not in page.facts


def test_events_that_name_their_queue_only_when_queued():
    def workers_name_no_queue(run):
        events = job_events(run, "mail")
        return [e if e.event == "queued" else replace(e, subject=QUEUE) for e in events]

    assert not pages(incidents(workers_name_no_queue(simulate((HOUR, USUAL)))))
    messages = incidents(workers_name_no_queue(outage(USUAL, USUAL.but(hung=True))))
    assert the_page(messages, "workers_stuck").subject.name == "mail"


def test_lost_repeated_and_delayed_events_neither_page_nor_hide_a_stop():
    def unreliable(run):
        rng = random.Random(3)
        copies = [e for e in job_events(run) for _ in range(rng.choices((0, 1, 2), (2, 88, 10))[0])]
        return incidents(copies, delay=lambda event: rng.uniform(0, 12))

    assert not pages(unreliable(simulate((2 * HOUR, USUAL))))
    the_page(unreliable(outage(USUAL, USUAL.but(workers=0))), "consumers_stopped")


def test_a_job_that_is_queued_again_without_an_attempt_is_handed_back():
    events = job_events(simulate((FAULT, USUAL), (FAULT, USUAL.but(hung=True))))
    held = [event for event in events if event.event == "started"][-USUAL.workers :]
    events += [replace(e, ts=EPOCH + FAULT + 50, event="queued", attempt=0) for e in held]
    assert the_page(incidents(events), "consumers_stopped", resolves=False).facts["running"] == 0


def test_a_worker_that_claimed_all_and_crawled_from_before_the_recording():
    steps = ((0, "queued"), (1, "started"))
    events = [
        JobEvent(EPOCH + 5 * n + t, QUEUE, str(n), step) for n in range(400) for t, step in steps
    ]
    events += [JobEvent(EPOCH + 80 * n + 40, QUEUE, str(n), "succeeded") for n in range(25)]
    the_page(incidents(events), "workers_stuck", by=16 * MINUTE, resolves=False)


def test_a_worker_that_wakes_every_eight_minutes_is_learned():
    rounds = [(7 * MINUTE, USUAL.but(workers=0)), (MINUTE, USUAL.but(workers=60))] * 20
    messages = [m for m in incidents(sqs(simulate(*rounds))) if m.severity != "info"]
    assert messages[-1].status == "resolved"
    assert messages[-1].at.timestamp() < EPOCH + HOUR


def test_a_purge_is_no_recovery():
    records = sqs(simulate((FAULT, USUAL), (20 * MINUTE, USUAL.but(workers=0))))
    queue = records[0].subject
    for t in range(51 * MINUTE, 2 * HOUR, MINUTE):
        records += [sample(queue, t, signal, 0) for signal in ("waiting", "running", "oldest_age")]
        records += [sample(queue, t, signal, 0, Form.COUNT) for signal in COUNTS]
    the_page(incidents(records), "consumers_stopped", resolves=False)


def test_a_depth_of_one_on_an_empty_queue_is_nothing():
    records = sqs(simulate((HOUR, Load(0, 2, 1))))
    assert not incidents(
        [replace(r, value=1) if r.series.signal == "waiting" else r for r in records]
    )


def test_workers_die_with_their_metrics_while_producers_go_on():
    records = sidekiq({"mail": simulate((FAULT, USUAL), (HOUR, USUAL.but(workers=0)))})
    left = [r for r in records if r.ts <= EPOCH + FAULT or r.series.signal == "arrived"]
    page = the_page(incidents(left), "consumers_stopped", by=FAULT + 4 * MINUTE, resolves=False)
    assert any("scrape" in step for step in page.advice.do)


def test_a_low_queue_starves_behind_a_busy_one():
    flood = Load(rate=2.2, workers=8, service=4)
    runs = {"urgent": outage(USUAL, flood), "low": outage(USUAL, USUAL.but(workers=0))}
    page = the_page(incidents(sidekiq(runs)), "queue_starved", by=FAULT + 4 * MINUTE)
    assert (page.subject.name, page.facts["culprit"]) == ("low", "urgent")


def test_a_queue_whose_own_workers_stop_is_not_starved_by_a_calm_neighbour():
    runs = {"urgent": outage(USUAL, USUAL, seed=2), "low": outage(USUAL, USUAL.but(workers=0))}
    the_page(incidents(sidekiq(runs)), "consumers_stopped")


def test_job_queues_that_share_workers_starve_too():
    events = job_events(outage(USUAL, Load(2.2, 8, 4)), "urgent")
    events += job_events(outage(USUAL, USUAL.but(workers=0)), "low")
    assert the_page(incidents(events), "queue_starved").facts["culprit"] == "urgent"


def retrying_in_place(job, start, seconds):
    for attempt, t in enumerate(range(start, start + seconds, 20), start=1):
        yield JobEvent(EPOCH + t, QUEUE, job, "started", "Sync", "w0", attempt)
        yield JobEvent(EPOCH + t + 19, QUEUE, job, "failed", "Sync", "w0", attempt, "Timeout")


def test_one_job_retries_for_ever_and_blocks_the_only_worker():
    single = Load(rate=0.2, workers=1, service=2)
    events = job_events(outage(single, single.but(workers=0)))
    events += retrying_in_place("j-77", FAULT + 5, 25 * MINUTE - 5)
    page = the_page(incidents(events), "poison_job", by=FAULT + 4 * MINUTE)
    assert page.facts["culprit"] == "j-77"


def test_a_table_shows_a_retry_in_place_only_as_another_start():
    single = Load(rate=0.2, workers=1, service=2)
    events = job_events(outage(single, single.but(workers=0)))
    events += [e for e in retrying_in_place("j-77", FAULT + 5, 1480) if e.event == "started"]
    events.append(JobEvent(EPOCH + 55 * MINUTE, QUEUE, "j-77", "cancelled"))
    assert the_page(incidents(events), "poison_job").facts["culprit"] == "j-77"


def test_one_job_that_retries_while_the_others_flow_pages_nobody():
    events = job_events(simulate((HOUR, USUAL))) + list(retrying_in_place("j-77", FAULT, 1200))
    assert not pages(incidents(events))


@pytest.mark.parametrize(("polling", "cause"), [(30, "poison_job"), (0, "consumers_stopped")])
def test_a_fifo_group_is_blocked_only_if_consumers_poll_in_vain(polling, cause):
    records = sqs(outage(USUAL, USUAL.but(workers=0)), "ledger.fifo")
    queue = records[0].subject
    records += [sample(queue, t, "empty_polls", polling, Form.COUNT) for t in range(60, 7500, 60)]
    the_page(incidents(records), cause, by=FAULT + 6 * MINUTE)


def never_started(kind, times):
    return [JobEvent(EPOCH + t, QUEUE, f"new-{t}", "queued", kind) for t in times]


def test_a_kind_that_is_passed_over_needs_no_registry():
    events = job_events(simulate((HOUR, USUAL))) + never_started("Export", range(FAULT, HOUR, 400))
    page = the_page(incidents(events), "unregistered_kind", by=FAULT + 4 * MINUTE, resolves=False)
    assert page.facts["culprit"] == "Export"


def test_the_registry_names_the_kind_even_when_nothing_else_is_queued():
    registry = Registry(EPOCH, Subject("jobs", "prod", ALL_QUEUES), KINDS)
    events = [registry, *never_started("Export", range(60, HOUR, 100))]
    assert (
        the_page(incidents(events), "unregistered_kind", resolves=False).facts["culprit"]
        == "Export"
    )


def test_jobs_scheduled_for_later_are_not_waiting_until_they_are_due():
    due = EPOCH + HOUR
    events = [
        JobEvent(EPOCH + t, QUEUE, f"r{t}", "queued", "Remind", run_at=due) for t in range(50)
    ]
    events.append(sample(QUEUE, 2 * HOUR, "heartbeat", 1))
    page = the_page(incidents(events), "consumers_stopped", resolves=False)
    assert page.started_at.timestamp() == due


def test_one_kind_hangs_on_unlimited_workers_while_the_others_finish():
    events = job_events(simulate((HOUR, USUAL.but(failing=0))))
    late = EPOCH + FAULT
    kept = [
        e for e in events if not (e.kind == "Resize" and e.event == "succeeded" and e.ts > late)
    ]
    page = the_page(incidents(kept), "workers_stuck", by=FAULT + 8 * MINUTE, resolves=False)
    assert page.facts["culprit"] == "Resize"


def test_rows_that_a_table_only_counts_are_waiting_too():
    records = [JobEvent(EPOCH + n, QUEUE, f"j{n}", "queued") for n in range(10)]
    for t in range(10, 20 * MINUTE, 30):
        records += [sample(QUEUE, t, "heartbeat", 1), sample(QUEUE, t, "unfollowed", 5000)]
    assert (
        the_page(incidents(records), "consumers_stopped", resolves=False).facts["waiting"] == 5010
    )


def test_depth_that_grows_while_the_total_finishes_nothing_is_a_stall():
    run = outage(USUAL, USUAL.but(hung=True))
    records = sidekiq({"mail": run}, interval=15, without=["oldest_age"], by_queue=False)
    the_page(incidents(records), "workers_stuck")


@pytest.mark.parametrize("pause", [HOUR, 2 * HOUR])
def test_a_stop_pages_after_a_pause_of_hours(pause):
    usual = Load(rate=0.1, workers=2, service=4)
    records = sqs(outage(usual, usual.but(workers=0), length=3 * HOUR))
    (page,) = pages(incidents(records, configured(pause=pause)))
    assert page.cause == "consumers_stopped"
    assert page.at.timestamp() - EPOCH - FAULT == pytest.approx(pause, abs=3 * MINUTE)


def test_what_usually_finishes_is_not_mistaken_for_minutes():
    page = the_page(incidents(sqs(outage(USUAL, USUAL.but(workers=0)))), "consumers_stopped")
    assert re.search(r"min \(usually \d+ messages\)", page.summary), page.summary
