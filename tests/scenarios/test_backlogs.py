"""Work finishes, but does it finish fast enough?"""

import pytest
from msgspec.structs import replace

from stallwatch.detectors.queue.capacity import parallelism
from stallwatch.schemas.records import Form, Subject
from tests.scenarios.harness import configured, incidents, pages, the_page
from tests.scenarios.world import (
    DAY,
    EPOCH,
    HOUR,
    MINUTE,
    Load,
    job_events,
    outage,
    sample,
    sidekiq,
    simulate,
    sqs,
)

USUAL = Load(rate=0.75, workers=6, service=4)
FLOOD = USUAL.but(rate=2.4)  # 160% of what six workers can do
FAULT = 30 * MINUTE
VIEWS = {
    "every minute": sqs,
    "every ten seconds": lambda run: sqs(run, interval=10),
    "every five minutes": lambda run: sqs(run, interval=300),
    "thousands a second": lambda run: sqs(run, scale=4000),
    "without in flight": lambda run: sqs(run, without=["running"]),
    "without arrivals": lambda run: sqs(run, without=["arrived"]),
    "sidekiq": lambda run: sidekiq({"mail": run}),
    "sidekiq totals": lambda run: sidekiq({"mail": run}, interval=15, by_queue=False),
    "job events": job_events,
}
any_collector = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)


@any_collector
def test_overload_pages_before_the_breach(view):
    page = the_page(incidents(view(outage(USUAL, FLOOD))), "under_capacity", by=FAULT + 10 * MINUTE)
    assert page.facts["oldest_age_seconds"] < 300
    assert page.severity == "warning"


@any_collector
def test_a_slow_dependency_is_not_taken_for_overload(view):
    page = the_page(incidents(view(outage(USUAL, USUAL.but(service=16)))), "slow_jobs")
    assert "workers_needed" not in page.facts


@any_collector
def test_a_burst_that_drains_within_the_objective_pages_nobody(view):
    assert not pages(incidents(view(simulate((FAULT + 7, USUAL), (HOUR, USUAL.but(extra=300))))))


@any_collector
def test_a_surge_of_four_minutes_pages_nobody(view):
    run = simulate((FAULT, USUAL), (4 * MINUTE, USUAL.but(rate=2)), (HOUR, USUAL))
    assert not pages(incidents(view(run)))


@any_collector
def test_a_stop_that_a_relaxed_objective_allows_is_not_taken_for_slow_jobs(view):
    run = simulate((FAULT + 20, USUAL), (6 * MINUTE, USUAL.but(workers=0)), (HOUR, USUAL))
    assert not pages(incidents(view(run), configured(objective=1200)))


def test_capacity_advice_follows_littles_law():
    facts = the_page(incidents(job_events(outage(USUAL, FLOOD))), "under_capacity").facts
    assert facts["offered_load"] == pytest.approx(2.4 * 4, rel=0.12)
    assert facts["utilization"] == pytest.approx(1.6, rel=0.12)
    assert facts["workers_needed"] == pytest.approx(2 * 2.4 * 4, rel=0.15)


def test_the_breach_comes_when_it_was_foretold():
    run = outage(USUAL, FLOOD)
    page = the_page(incidents(sqs(run)), "under_capacity")
    breach = next(end for end, _, state in run.every(10) if state["oldest_age"] >= 300)
    left = EPOCH + breach - page.at.timestamp()
    assert page.facts["breach_in_seconds"] == pytest.approx(left, rel=0.25)


def test_a_large_batch_pages_with_its_time_to_drain():
    run = simulate((FAULT, USUAL), (2 * HOUR, USUAL.but(extra=2000)))
    page = the_page(incidents(sqs(run)), "under_capacity", by=FAULT + 5 * MINUTE)
    drained = next(end for end, _, state in run.every(10) if end > FAULT and not state["waiting"])
    assert page.facts["drain_seconds"] == pytest.approx(
        EPOCH + drained - page.at.timestamp(), rel=0.3
    )


def test_a_deliberate_limit_caps_the_advice():
    messages = incidents(sqs(outage(USUAL, FLOOD)), configured(max_workers=8))
    page = the_page(messages, "under_capacity")
    assert page.facts["workers_needed"] == 8
    assert "configured limit" in page.advice.do[0]


def test_ruby_threads_count_for_what_amdahls_law_allows():
    assert parallelism(threads=10, io_share=0.5) == pytest.approx(1 / 0.55)
    settings = configured(threads=10, io_share=0.5)
    facts = the_page(
        incidents(sidekiq({"mail": outage(USUAL, FLOOD)}), settings), "under_capacity"
    ).facts
    assert facts["processes_needed"] == pytest.approx(facts["workers_needed"] * 0.55, abs=1)


def test_the_kind_that_floods_and_the_kind_that_slows_are_named():
    flood = FLOOD.but(kinds=("Invoice", "Notify", *["Resize"] * 8))
    assert (
        the_page(incidents(job_events(outage(USUAL, flood))), "under_capacity").facts["culprit"]
        == "Resize"
    )
    slow = sidekiq({"mail": outage(USUAL, USUAL.but(slow="Notify"))})
    assert the_page(incidents(slow), "slow_jobs").facts["culprit"] == "Notify"


def test_lost_events_do_not_make_an_overload_look_like_a_hang():
    events = [event for n, event in enumerate(job_events(outage(USUAL, FLOOD))) if n % 97]
    the_page(incidents(events), "under_capacity")


def test_workers_that_nothing_counts_are_not_said_to_be_fewer():
    queue, waiting, records = Subject("queue", "default", "nightly"), 0, []
    for at in range(0, 3 * HOUR, MINUTE):
        arrived = 10 + 6000 * (at == 2 * HOUR)
        done = min(100, waiting + arrived)
        waiting += arrived - done
        records += [
            sample(queue, at, "waiting", waiting),
            sample(queue, at, "oldest_age", at - 2 * HOUR if waiting else 0),
            sample(queue, at, "arrived", arrived, Form.COUNT),
            sample(queue, at, "succeeded", done, Form.COUNT),
        ]
    (page,) = pages(incidents(records))
    assert page.cause == "under_capacity"
    assert "fewer" not in " ".join(page.advice.do)


def test_lost_workers_are_too_little_capacity():
    page = the_page(incidents(sqs(outage(USUAL, USUAL.but(workers=2)))), "under_capacity")
    assert "lost" in page.advice.do[0]


def test_depth_alone_pages_after_long_growth():
    without = ["arrived", "started", "succeeded", "running", "oldest_age"]
    the_page(incidents(sqs(outage(USUAL, FLOOD), without=without)), "under_capacity", FAULT + 720)


@pytest.mark.parametrize(("name", "paged"), [("within_1_minute", True), ("mail", False)])
def test_a_name_sets_the_objective(name, paged):
    run = outage(USUAL, USUAL.but(rate=1.7), length=12 * MINUTE)
    assert bool(pages(incidents(sidekiq({name: run})))) == paged


def test_retention_makes_a_backlog_critical():
    records = sqs(outage(USUAL, FLOOD))
    records += [sample(records[0].subject, t, "retention", 1800) for t in range(0, 7200, 900)]
    page = the_page(incidents(records), "under_capacity", by=FAULT + 8 * MINUTE)
    assert page.severity == "critical"
    assert page.facts["expires_in_seconds"] == 1800 - page.facts["oldest_age_seconds"]


def test_an_old_message_in_flight_is_no_backlog():
    def as_if_one_is_stuck(record):
        signal, age = record.series.signal, record.ts - EPOCH
        stuck = {"oldest_age": age, "waiting": record.value + 3}
        return replace(record, value=stuck.get(signal, record.value))

    assert not pages(incidents(map(as_if_one_is_stuck, sqs(simulate((HOUR, USUAL))))))


NIGHT = Load(rate=0.01, workers=2, service=10)
BATCH = (DAY, NIGHT.but(extra=350))


def nightly(*last_night, settings=None):
    run = simulate((2 * HOUR, NIGHT), BATCH, BATCH, *last_night)
    return [(page.at.timestamp() - EPOCH) // DAY for page in pages(incidents(sqs(run), settings))]


def test_the_third_nightly_batch_pages_nobody():
    assert nightly((2 * HOUR, BATCH[1])) == [0, 1]


def test_a_stop_during_the_nightly_batch_still_pages():
    assert nightly((10 * MINUTE, BATCH[1]), (HOUR, NIGHT.but(workers=0))) == [0, 1, 2]


def test_a_much_larger_batch_or_a_stated_objective_still_pages():
    assert nightly((2 * HOUR, NIGHT.but(extra=1500))) == [0, 1, 2]
    assert nightly((2 * HOUR, BATCH[1]), settings=configured(objective=300)) == [0, 1, 2]


def test_a_second_fault_soon_after_the_first_is_judged_by_the_old_baseline():
    slow, relief = (25 * MINUTE, USUAL.but(service=16)), (25 * MINUTE, USUAL.but(workers=20))
    messages = incidents(sqs(simulate((FAULT, USUAL), slow, relief, slow, relief)))
    assert [page.cause for page in pages(messages)] == ["slow_jobs", "slow_jobs"]


def test_overload_that_turns_into_a_stop_is_one_incident_whose_cause_changes():
    run = simulate(
        (FAULT, USUAL), (900, FLOOD), (900, FLOOD.but(workers=0)), (HOUR, USUAL.but(workers=30))
    )
    messages = incidents(sqs(run))
    assert len({message.id for message in messages}) == 1
    assert list(dict.fromkeys(m.cause for m in messages)) == ["under_capacity", "consumers_stopped"]


@pytest.mark.parametrize(("returns", "cause"), [(True, "slow_jobs"), (False, "workers_stuck")])
def test_a_retry_at_the_back_of_a_growing_queue_is_no_job_that_hangs(returns, cause):
    """From minute 120, 50 of each minute's 150 jobs finish. One from minute 122 stays behind."""
    queue, records = Subject("sqs", "acct/eu", "mail"), []
    for minute in range(170):
        slow_for, at = max(0, minute - 120), minute * MINUTE
        # Its turn comes in minute 129. It goes to the back, and is done in minute 147.
        since = 122 if minute >= 123 and (minute < 147 or not returns) else minute - slow_for / 1.5
        done = 50 if slow_for else 150 + minute % 3
        counts = {"arrived": 150 + minute % 3, "started": done, "succeeded": done}
        levels = {"waiting": 100 * slow_for, "running": 10 if slow_for else 5}
        records += [sample(queue, at, name, n, Form.COUNT) for name, n in counts.items()]
        records += [sample(queue, at, name, n) for name, n in levels.items()]
        records.append(sample(queue, at, "oldest_age", (minute - since) * MINUTE))
    assert incidents(records)[-1].cause == cause
    assert returns == all(message.cause == "slow_jobs" for message in incidents(records))
