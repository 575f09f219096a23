"""One fault is one page, however many subjects it touches."""

from msgspec.structs import replace

from stallwatch.schemas.records import Subject
from tests.scenarios import clusters
from tests.scenarios.harness import incidents, pages, the_page
from tests.scenarios.world import (
    DAY,
    EPOCH,
    HOUR,
    MINUTE,
    Load,
    group,
    job_events,
    outage,
    sample,
    sidekiq,
    simulate,
    sqs,
)

USUAL = Load(rate=0.3, workers=4, service=6)
FAULT = range(30 * MINUTE, 55 * MINUTE)


def fleet(faults):
    runs = (
        outage(USUAL, fault, lead=FAULT.start + 3 * n, seed=n) for n, fault in enumerate(faults)
    )
    return [record for n, run in enumerate(runs) for record in sqs(run, f"q{n:02}")]


def latest(messages, page):
    return [m for m in messages if m.id == page.id and m.status != "resolved"][-1]


def test_a_database_outage_that_hits_thirty_queues_in_two_ways_is_one_page_that_lists_them():
    messages = incidents(fleet([USUAL.but(hung=True), USUAL.but(failing=1)] * 15))
    (page,) = pages(messages)
    assert len(latest(messages, page).facts["affected"]) == 29
    others = [m for m in messages if m.id != page.id and m.status == "opened"]
    assert {m.facts["caused_by"] for m in others} == {page.id}
    assert {m.id for m in messages if m.status == "resolved"} == {m.id for m in messages}


def test_different_faults_in_a_few_queues_are_paged_each():
    faults = [USUAL.but(hung=True), USUAL.but(workers=0), USUAL.but(rate=1.2), USUAL]
    causes = {page.subject.name: page.cause for page in pages(incidents(fleet(faults)))}
    assert causes == {"q00": "workers_stuck", "q01": "consumers_stopped", "q02": "under_capacity"}


def test_a_queue_that_stays_broken_after_the_storm_gets_its_own_page():
    stuck = USUAL.but(hung=True)
    records = fleet([stuck] * 5) + sqs(
        simulate((FAULT.start + 70, USUAL), (1.5 * HOUR, stuck)), "z"
    )
    assert [page.subject.name for page in pages(incidents(records))] == ["q00", "z"]


def test_a_dead_collector_is_one_page():
    messages = incidents([r for r in fleet([USUAL] * 6) if r.ts - EPOCH not in FAULT])
    assert latest(messages, the_page(messages, "source_silent")).facts["affected_count"] == 5


def test_sidekiq_queues_that_stop_together_are_one_page():
    runs = {
        name: outage(USUAL, USUAL.but(workers=0), seed=len(name)) for name in ("mail", "reports")
    }
    the_page(incidents(sidekiq(runs)), "consumers_stopped")


def test_missing_data_resolves_nothing_and_is_closed_as_gone_after_a_day():
    stopped = sqs(simulate((FAULT.start, USUAL), (20 * MINUTE, USUAL.but(workers=0))))
    messages = incidents(stopped + sqs(simulate((1.2 * DAY, Load(0, 1, 1))), "other", 300))
    the_page(messages, "consumers_stopped")
    assert messages[-1].facts == {"resolution": "gone"}
    assert messages[-1].at.timestamp() >= EPOCH + DAY


def test_an_idle_sqs_queue_whose_metrics_stop_is_asleep():
    sleeper = sqs(simulate((FAULT.start, USUAL), (HOUR, USUAL.but(rate=0))))
    assert not incidents(sleeper + sqs(simulate((3 * HOUR, USUAL)), "other"))


def test_job_events_that_end_in_mid_flow_are_silence_not_a_hang():
    events = job_events(simulate((2 * HOUR, Load(rate=2, workers=30, service=4))))
    the_page(incidents([e for e in events if int(e.ts - EPOCH) not in FAULT]), "source_silent")


def test_groups_stalled_by_their_clusters_outage_do_not_page():
    cluster = clusters.Cluster(seconds=2 * HOUR)
    cluster.during(FAULT.start, len(FAULT), down=(2,), extra={"offline_partitions": 4})
    records = [replace(r, ts=r.ts - clusters.START + EPOCH) for r in cluster.samples()]
    records += group(2 * HOUR, lambda t: 40, lambda t, p: 0 if t in FAULT else 500)
    messages = incidents(records)
    (page,) = pages(messages)
    stalled = next(m for m in messages if m.subject.name == "ledger")
    assert (page.subject.system, stalled.severity) == ("kafka", "info")
    assert stalled.facts["caused_by"] == page.id


def pool(waiting_during):
    database = Subject("database", "prod", "primary")
    return [
        sample(database, t, signal, value, instance="pod")
        for t in range(0, 2 * HOUR, 30)
        for signal, value in {
            "pool_size": 5,
            "pool_busy": 5,
            "pool_waiting": 15 * (t in waiting_during),
        }.items()
    ]


def test_an_exhausted_pool_and_the_queue_that_it_slows_are_one_page():
    messages = incidents(sidekiq({"mail": outage(USUAL, USUAL.but(service=30))}) + pool(FAULT))
    assert latest(messages, the_page(messages, "pool_exhausted")).facts["affected"] == ["mail"]


def test_a_later_incident_of_the_pool_is_not_taken_for_the_one_that_explained_the_queue():
    hung = simulate((FAULT.start, USUAL), (90 * MINUTE, USUAL.but(hung=True)))
    waits = {*range(FAULT.start + 3 * MINUTE, FAULT.stop), *range(90 * MINUTE, 2 * HOUR)}
    messages = incidents(sidekiq({"mail": hung}) + pool(waits))
    first, second = pages(messages)
    assert (latest(messages, first).cause, second.cause) == ("workers_stuck", "pool_exhausted")


def test_a_pool_found_later_becomes_the_cause_of_the_open_incident():
    late = range(FAULT.start + 3 * MINUTE, FAULT.stop)
    messages = incidents(sidekiq({"mail": outage(USUAL, USUAL.but(hung=True))}) + pool(late))
    (page,) = pages(messages)
    assert (page.cause, latest(messages, page).cause) == ("workers_stuck", "pool_exhausted")
    assert [m.status for m in messages if m.id == page.id][-1] == "resolved"


def test_a_queue_that_stays_silent_does_not_page_for_those_that_come_back_broken():
    broken = simulate((FAULT.start + 10 * MINUTE, USUAL), (HOUR, USUAL.but(workers=0)))
    records = sqs(simulate((FAULT.start, USUAL)), "deleted")
    for n in range(5):
        records += [r for r in sqs(broken, f"q{n}") if r.ts - EPOCH - 1 not in FAULT]
    paged = [(page.subject.name, page.cause) for page in pages(incidents(records))]
    assert paged == [("deleted", "source_silent"), ("q0", "consumers_stopped")]


def owned(records, **teams):
    labels = (sample(Subject("sqs", "acct/eu", q), 0, "info", 1, team=t) for q, t in teams.items())
    return [*labels, *records]


def test_each_team_gets_one_page_for_a_storm():
    records = owned(fleet([USUAL.but(workers=0)] * 5), q00="a", q01="b", q02="a", q03="b", q04="a")
    messages = incidents(records)
    listed = {p.labels["team"]: latest(messages, p).facts["affected"] for p in pages(messages)}
    assert listed == {"a": ["q02", "q04"], "b": ["q03"]}
    assert len(pages(messages)) == 2


def test_queues_that_stop_minutes_apart_do_not_share_their_workers():
    runs = {
        name: outage(USUAL, USUAL.but(workers=0), lead=FAULT.start + lead, seed=lead)
        for name, lead in (("mail", 0), ("reports", 3 * MINUTE))
    }
    assert len(pages(incidents(sidekiq(runs)))) == 2


def test_a_slowdown_long_after_a_neighbour_was_starved_is_its_own_page():
    flood, slow = Load(rate=2.2, workers=8, service=4), USUAL.but(service=40)
    runs = {
        "urgent": simulate((FAULT.start, USUAL), (900, flood), (3 * HOUR, USUAL.but(workers=9))),
        "low": simulate((FAULT.start, USUAL), (2.5 * HOUR, USUAL.but(workers=0))),
        "other": simulate((2 * HOUR, USUAL), (HOUR, slow)),
    }
    assert ("other", "slow_jobs") in {
        (p.subject.name, p.cause) for p in pages(incidents(sidekiq(runs)))
    }


def test_a_stop_on_a_queue_that_has_an_unrelated_warning_pages_under_a_new_id():
    run = simulate((HOUR, USUAL), (20 * MINUTE, USUAL.but(workers=0)), (HOUR, USUAL))
    pile = Subject("sqs", "acct/eu", "mail-dlq")
    dying = [
        sample(pile, t, "waiting", max(0, min(t, 4000) - 1800) // 30) for t in range(60, 8400, 60)
    ]
    messages = incidents(sqs(run) + dying)
    warning, stop = pages(messages)
    assert (warning.cause, stop.cause) == ("dead_letters", "consumers_stopped")
    last = [message for message in messages if message.id == warning.id][-1]
    assert (last.facts["resolution"], last.facts["superseded_by"]) == ("superseded", stop.id)


def test_jobs_that_slow_until_they_hang_keep_their_id():
    phases = (FAULT.start, USUAL), (HOUR, USUAL.but(service=20)), (900, USUAL.but(hung=True))
    messages = incidents(sqs(simulate(*phases)))
    assert len({message.id for message in messages}) == 1
    assert list(dict.fromkeys(m.cause for m in messages)) == ["slow_jobs", "workers_stuck"]
