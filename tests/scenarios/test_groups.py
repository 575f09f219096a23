"""Kafka consumer groups."""

import pytest
from msgspec.structs import replace

from stallwatch.schemas.records import ALL_QUEUES, Subject
from tests.scenarios.harness import incidents, pages, the_page
from tests.scenarios.world import EPOCH, HOUR, MINUTE, group, sample

FAULT = range(30 * MINUTE, 55 * MINUTE)
any_exporter = pytest.mark.parametrize(
    "options",
    [
        {},
        {"interval": 10},
        {"interval": 300},
        {"without": ["waiting"]},
        {"without": ["committed_offset"]},
    ],
    ids=str,
)


def steady(rate):
    return lambda t: rate


def stopping(t, partition):
    return 0 if t in FAULT else 500


@any_exporter
def test_the_members_leave(options):
    records = group(2 * HOUR, steady(40), stopping, lambda t: 3 * (t not in FAULT), **options)
    the_page(incidents(records), "consumers_stopped", by=FAULT.start + 5 * MINUTE)


def test_members_that_stay_but_commit_nothing_are_stuck():
    the_page(incidents(group(2 * HOUR, steady(40), stopping)), "workers_stuck")


@any_exporter
def test_one_partition_sticks_with_a_small_lag(options):
    records = group(2 * HOUR, steady(0.1), lambda t, p: stopping(t, p) if p == 2 else 5, **options)
    page = the_page(incidents(records), "partition_stuck", by=FAULT.start + 10 * MINUTE)
    assert page.facts["culprit"] == "entries/2"


def test_a_partition_that_was_stuck_before_the_recording():
    records = group(HOUR, steady(0.3), lambda t, p: 5 * (p != 1))
    the_page(incidents(r for r in records if r.ts > EPOCH + 600), "partition_stuck", resolves=False)


def test_more_consumers_than_partitions_are_not_advised():
    records = group(
        2 * HOUR, lambda t: 160 if t in FAULT else 40, lambda t, p: 100 if t < HOUR else 400
    )
    page = the_page(incidents(records), "under_capacity")
    assert page.facts["workers_needed"] == 3
    assert page.facts["utilization"] == pytest.approx(1.6, rel=0.05)


def test_consumers_that_slow_down_under_the_usual_traffic():
    the_page(
        incidents(group(2 * HOUR, steady(40), lambda t, p: 15 if t in FAULT else 200)), "slow_jobs"
    )


def test_a_rebalance_pages_nobody():
    away = range(FAULT.start, FAULT.start + 90)
    assert not incidents(group(HOUR, steady(40), lambda t, p: 0 if t in away else 100))


def test_partitions_that_commit_every_four_minutes_in_turn_page_nobody():
    assert not pages(
        incidents(group(2 * HOUR, steady(40), lambda t, p: 900 * ((t + 90 * p) % 240 < 30)))
    )


def test_a_small_lag_left_by_an_aborted_transaction_is_idleness():
    records = group(2 * HOUR, lambda t: 5 * (t < HOUR / 2), lambda t, p: 100)
    offset = {"waiting": 6, "committed_offset": -6}
    assert not incidents(
        [replace(r, value=r.value + offset.get(r.series.signal, 0)) for r in records]
    )


def test_a_group_that_the_exporter_hides_once_it_is_empty_has_stopped():
    records = group(2 * HOUR, steady(40), stopping)
    shown = [r for r in records if r.ts - EPOCH not in FAULT or r.subject.name == ALL_QUEUES]
    the_page(incidents(shown), "consumers_stopped", by=FAULT.start + 6 * MINUTE)


def test_retention_that_nears_the_commit_is_critical():
    records = group(
        2 * HOUR, lambda t: 160 if t in FAULT else 40, lambda t, p: 100 if t < HOUR else 400
    )
    topics = Subject("consumer_group", "prod", ALL_QUEUES)
    records += [
        sample(topics, r.ts - EPOCH, "oldest_offset", r.value - 200_000, **dict(r.series.labels))
        for r in records
        if r.series.signal == "end_offset"
    ]
    page = the_page(incidents(records), "under_capacity")
    assert page.severity == "critical"
    assert 0 < page.facts["expires_in_seconds"] < HOUR


def test_partitions_that_each_commit_when_a_file_is_full_are_learned():
    def every(t, p):
        return 9000 * (t // 30 % (14, 26, 46)[p] == 0 and (t < 4 * HOUR or p > 0))

    _, stuck = pages(incidents(group(5 * HOUR, steady(5), every)))
    assert (stuck.cause, stuck.facts["culprit"]) == ("partition_stuck", "entries/0")
    assert 4 * HOUR < stuck.at.timestamp() - EPOCH < 4 * HOUR + 20 * MINUTE


def test_one_record_that_nobody_reads_pages_where_commits_leave_no_lag():
    subject, where = Subject("consumer_group", "prod", "ledger"), {"topic": "t", "partition": "0"}
    records = []
    for t in range(0, 4 * HOUR, MINUTE):
        end, committed = t // 1200, min(t, 3 * HOUR - 1) // 1200
        records += [sample(subject, t, "workers", 0 if t >= 3 * HOUR else 1)]
        records += [sample(subject, t, "committed_offset", committed, **where)]
        records += [sample(subject, t, "waiting", end - committed, **where)]
    the_page(incidents(records), "consumers_stopped", by=3 * HOUR + 5 * MINUTE, resolves=False)
