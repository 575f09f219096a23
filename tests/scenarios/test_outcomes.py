"""Work that fails, dies, runs twice or no longer comes."""

import pytest
from msgspec.structs import replace

from stallwatch.schemas.records import Form, Subject, dead_letter_pairing
from stallwatch.series.queue.names import dead_letter_source, promised_wait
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

USUAL = Load(rate=0.6, workers=12, service=3, failing=0.01)
FAULT = 30 * MINUTE
VIEWS = {
    "every minute": lambda run: sqs(run, dead_letters="mail-dlq"),
    "every five minutes": lambda run: sqs(run, interval=300, dead_letters="mailDeadLetterQueue"),
    "thousands a second": lambda run: sqs(run, scale=5000),
    "without in flight": lambda run: sqs(run, without=["running"]),
    "sidekiq": lambda run: sidekiq({"mail": run}),
    "sidekiq totals": lambda run: sidekiq({"mail": run}, interval=15, by_queue=False),
    "job events": job_events,
}
any_collector = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)


@any_collector
def test_a_bad_release_is_one_page_with_its_dead_letters(view):
    messages = incidents(view(outage(USUAL, USUAL.but(failing=0.7))))
    the_page(messages, "processing_failures", by=FAULT + 6 * MINUTE)


@any_collector
def test_a_blip_that_retries_absorb_pages_nobody(view):
    run = simulate((FAULT + 20, USUAL), (45, USUAL.but(failing=1)), (FAULT, USUAL))
    assert not pages(incidents(view(run)))


@any_collector
def test_a_queue_that_has_always_retried_a_third_of_its_work_pages_nobody(view):
    assert not pages(incidents(view(simulate((2 * HOUR, USUAL.but(failing=0.3)), attempts=25))))


@pytest.mark.parametrize("view", [sqs, job_events])
def test_failures_that_began_before_the_recording(view):
    messages = incidents(view(simulate((HOUR, USUAL.but(failing=1)))))
    page = the_page(messages, "processing_failures", by=6 * MINUTE, resolves=False)
    assert "usually" not in page.summary


def test_more_retries_become_normal_if_every_job_gets_through():
    run = simulate((HOUR, USUAL), (6 * HOUR, USUAL.but(failing=0.3)), attempts=25)
    the_page(incidents(sqs(run)), "processing_failures")


def test_a_broken_kind_never_becomes_normal():
    run = simulate((HOUR, USUAL), (4 * HOUR, USUAL.but(broken="Notify")))
    the_page(incidents(sidekiq({"mail": run}, interval=60)), "processing_failures", resolves=False)


def test_a_rare_kind_that_always_fails_is_named_with_its_error():
    mixed = USUAL.but(kinds=("Payout", *["Notify"] * 150))
    run = simulate((HOUR, mixed), (HOUR, mixed.but(broken="Payout")), attempts=25, retry_after=900)
    page = the_page(incidents(job_events(run)), "processing_failures", resolves=False)
    assert (page.facts["culprit"], page.facts["error"]) == ("Payout", "Timeout")


def test_when_all_kinds_fail_the_commonest_is_not_blamed():
    mixed = USUAL.but(kinds=("Payout", *["Notify"] * 4))
    page = the_page(
        incidents(job_events(outage(mixed, mixed.but(failing=0.8)))), "processing_failures"
    )
    assert "culprit" not in page.facts


def with_dead_letters(name, depth, deleted=None, settings=None):
    pile, times = Subject("sqs", "acct/eu", name), range(MINUTE, 2 * HOUR, MINUTE)
    records = sqs(simulate((2 * HOUR, USUAL))) + [
        sample(pile, t, "waiting", depth(t)) for t in times
    ]
    if deleted:
        records += [sample(pile, t, "succeeded", deleted(t), Form.COUNT) for t in times]
    return incidents(records, settings)


def growing(t):
    return 9 + 2 * min(max(0, t - FAULT) // MINUTE, 20)


def test_dead_letters_are_their_source_queues_incident():
    page = the_page(with_dead_letters("mail_dead_letters", growing), "dead_letters", FAULT + 180)
    assert (page.subject.name, page.facts["dead_letter_queue"]) == ("mail", "mail_dead_letters")


@pytest.mark.parametrize("lead", range(0, 15, 4))
def test_dead_letters_last_until_their_queue_is_calm_whenever_the_source_checks_in(lead):
    pile = Subject("sqs", "acct/eu", "mail-dlq")
    records = [r for r in sqs(simulate((2 * HOUR, USUAL))) if r.ts > EPOCH + lead * MINUTE]
    for t in range(MINUTE, 2 * HOUR, MINUTE):
        records.append(sample(pile, t, "waiting", growing(min(t, FAULT + 10 * MINUTE))))
    # Ten minutes of growth, five of its gaps in silence, and the samples that bear both out.
    assert "has recovered, after 17 min" in incidents(records)[-1].summary


def test_a_dead_letter_queue_is_paired_by_config():
    settings = configured("mail", dead_letter_queue="graveyard")
    page = the_page(with_dead_letters("graveyard", growing, settings=settings), "dead_letters")
    assert page.subject.name == "mail"


def test_a_dead_letter_queue_is_paired_by_its_sources_redrive_policy():
    pile = Subject("sqs", "acct/eu", "graveyard")
    records = sqs(simulate((2 * HOUR, USUAL)))
    records.append(dead_letter_pairing(EPOCH, records[0].subject, "graveyard"))
    records += [sample(pile, t, "waiting", growing(t)) for t in range(MINUTE, 2 * HOUR, MINUTE)]
    assert the_page(incidents(records), "dead_letters").subject.name == "mail"


def test_a_dead_letter_queue_whose_source_is_not_watched_pages_for_itself():
    assert the_page(with_dead_letters("sms-dlq", growing), "dead_letters").subject.name == "sms-dlq"


def test_dead_letters_are_found_though_a_consumer_keeps_their_queue_empty():
    messages = with_dead_letters("mail-dlq", lambda t: 0, lambda t: 3 * (FAULT < t < HOUR))
    the_page(messages, "dead_letters", by=FAULT + 3 * MINUTE)


@pytest.mark.parametrize(
    ("depth", "deleted"),
    [
        pytest.param(lambda t: int(t % 600 == 0), None, id="depth flickers"),
        pytest.param(lambda t: int(t > FAULT), None, id="a single bad message"),
        pytest.param(lambda t: 900 + t // 100, None, id="a trickle that was always there"),
        pytest.param(lambda t: 80 * (t <= FAULT), lambda t: 80 * (t == FAULT), id="a redrive"),
        pytest.param(lambda t: 80 * (t < FAULT), None, id="a purge"),
    ],
)
def test_harmless_dead_letter_queues(depth, deleted):
    assert not pages(with_dead_letters("mail-dlq", depth, deleted))


def test_sidekiqs_dead_set_grows():
    records = sidekiq({"mail": simulate((2 * HOUR, USUAL))})
    grown = [
        replace(r, value=growing(r.ts - EPOCH)) if r.series.signal == "dead" else r for r in records
    ]
    the_page(incidents(grown), "dead_letters", by=FAULT + 3 * MINUTE)


def run_again(start, end):
    events = job_events(simulate((HOUR + FAULT, USUAL)))
    first_runs = [e for e in events if e.event == "succeeded" and start < e.ts - EPOCH < end]
    for event in (e for e in first_runs if e.kind == "Invoice"):
        events.append(replace(event, ts=event.ts + 30, event="started", worker="late"))
        events.append(replace(event, ts=event.ts + 33, worker="late"))
    return incidents(events)


def test_jobs_that_succeed_twice():
    page = the_page(run_again(FAULT, FAULT + 900), "duplicate_runs", by=FAULT + 4 * MINUTE)
    assert page.facts["culprit"] == "Invoice"


def test_repeats_that_began_before_the_recording_are_not_the_norm():
    the_page(run_again(0, FAULT), "duplicate_runs", by=4 * MINUTE)


def test_a_deploy_that_repeats_a_few_jobs_once_pages_nobody():
    assert not pages(run_again(FAULT, FAULT + 40))


def test_a_job_that_is_queued_again_under_its_old_id_is_no_repeat():
    events = job_events(simulate((HOUR, Load(0.1, 1, 0.5))))
    assert not pages(incidents([replace(e, job=e.kind + e.job[-1]) for e in events]))


def office_hours(days, closed=lambda t: False):
    """Sixty messages a period from nine to five on weekdays, reported every five minutes."""
    queue, records = Subject("sqs", "acct/eu", "forms"), []
    for t in range(0, int(days * DAY), 300):
        busy = t // DAY % 7 < 5 and 9 * HOUR <= t % DAY < 17 * HOUR and not closed(t)
        records += [sample(queue, t, s, 60 * busy, Form.COUNT) for s in ("arrived", "succeeded")]
        records.append(sample(queue, t, "waiting", 0))
    return incidents(records)


def test_nights_and_weekends_page_nobody():
    assert not office_hours(22)


def test_an_abrupt_stop_pages_given_a_day_of_history():
    stop = DAY + 11 * HOUR
    the_page(office_hours(2, lambda t: stop <= t < stop + HOUR), "producers_stopped", stop + 900)


def test_traffic_that_fails_to_start_pages_only_given_two_weeks():
    assert not office_hours(9, lambda t: t // DAY == 8)
    messages = office_hours(17, lambda t: t // DAY == 15)
    the_page(messages, "producers_stopped", by=15 * DAY + 10.5 * HOUR)


def test_a_producer_that_sends_every_twenty_minutes_has_not_stopped():
    assert not office_hours(4, lambda t: t % 1200)


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("orders-dlq.fifo", "orders.fifo"),
        ("OrdersDLQ", "Orders"),
        ("dlq-orders", "orders"),
        ("orders.dead-letter", "orders"),
        ("ordersDeadLetterQueue", "orders"),
        ("handlqueue", None),
        ("deadline-reminders", None),
    ],
)
def test_dead_letter_names(name, source):
    assert dead_letter_source(name) == source


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("in_5_minutes", 300), ("mail-within-1h", 3600), ("latency_30s", 30), ("login_2_steps", None)],
)
def test_objectives_in_names(name, seconds):
    assert promised_wait(name) == seconds


@pytest.mark.parametrize("view", [job_events, lambda run: sidekiq({"mail": run})])
def test_a_queue_whose_only_kind_always_fails_is_critical_and_resolves_soon_after_repair(view):
    single = USUAL.but(kinds=("Payout",))
    messages = incidents(view(outage(single, single.but(broken="Payout"))))
    page = the_page(messages, "processing_failures")
    assert (page.severity, page.facts["culprit"]) == ("critical", "Payout")
    assert messages[-1].at.timestamp() - EPOCH <= FAULT + 25 * MINUTE + 9 * MINUTE
