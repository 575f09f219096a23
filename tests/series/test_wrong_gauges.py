"""Counters and offsets outvote one gauge, and only when they can be trusted."""

import pytest

from stallwatch.testing import HOUR, MINUTE, Form, Subject, incidents, pages, sample
from tests.series.exporters import (
    FAULT,
    STALLS,
    TIMES,
    Line,
    counters,
    evidence,
    gauges,
    is_well,
    one_page,
    partition,
    recovered,
    scrape,
    told,
)


@pytest.mark.parametrize("reads", [0, 3])
@pytest.mark.parametrize("for_good", [False, True])
def test_a_depth_that_sticks_through_a_stall(reads, for_good):
    line, lines = Line(80), []
    for now in TIMES:
        line.step(now, is_well(now))
        is_wrong = now >= FAULT if for_good else not is_well(now)
        lines += gauges(now, *((reads, 0) if is_wrong else (line.waiting, line.age)))
        lines += counters(now, line.arrived, line.done)
    messages = told(lines)
    assert f"depth reads {reads}, but is doubted" in evidence(one_page(messages, STALLS))
    assert recovered(messages)


def test_a_depth_that_sticks_high_while_the_backlog_drains():
    line, lines = Line(80), []
    for now in TIMES:
        line.step(now, is_well(now))
        if now < FAULT or not is_well(now):
            shown = line.waiting, line.age
        lines += gauges(now, *shown) + counters(now, line.arrived, line.done)
    messages = told(lines)
    one_page(messages, STALLS)
    assert recovered(messages)


def test_counters_that_never_balanced_outvote_nothing():
    """Consumers that acknowledge automatically are in no count of acknowledgements."""
    line, lines = Line(80), []
    for now in TIMES:
        lines += gauges(now, 0, 0) + counters(now, line.step(now).arrived, 0)
    assert not told(lines)


def test_a_burst_of_scheduled_jobs_is_not_waiting():
    line, lines = Line(80, left=[0]), []
    for now in TIMES:
        scheduled = 50 * min(max(0, now - FAULT), 10 * MINUTE)
        lines += gauges(now, 0, 0) + counters(now, line.step(now).arrived + scheduled, line.done)
    assert not pages(told(lines))


@pytest.mark.parametrize("reads", [0, 40])
def test_a_lag_that_sticks_while_commits_have_stopped(reads):
    line, lines = Line(300), []
    for now in TIMES:
        line.step(now, is_well(now))
        lines += partition(now, 0, line.arrived, line.done, None if is_well(now) else reads)
    messages = told(lines)
    assert "lag of 1 partition is doubted" in evidence(one_page(messages, STALLS))
    assert recovered(messages)


def test_a_lag_pinned_high_on_a_group_that_keeps_up():
    line, lines = Line(300), []
    for now in TIMES:
        line.step(now)
        lines += partition(now, 0, line.arrived, line.done, 900_000 if now >= FAULT else None)
    assert not told(lines)


@pytest.mark.parametrize("since", [0, FAULT])
def test_a_time_lag_pinned_high_neither_pages_nor_hides_a_stall(since):
    line, lines, stop = Line(300, left=range(30, 90)), [], FAULT + 30 * MINUTE
    for now in TIMES:
        line.step(now, now < stop)
        lines += partition(now, 0, line.arrived, line.done)
        place = {"group": "ledger", "topic": "orders", "partition": 0}
        age = 16 * HOUR if now >= since else line.age
        lines += scrape(now, place, kafka_consumergroup_group_lag_seconds=age)
    page = one_page(told(lines), STALLS, after=stop)
    assert "time lag of 16 h is doubted" in evidence(page)
    assert page.facts["oldest_age_seconds"] < 10 * MINUTE


def ages_seen(age_at, left, stranded=0):
    line, queue, records, seen = Line(80, left=left), Subject("sqs", "eu", "mail"), [], []
    for now in range(0, 3 * HOUR, MINUTE):
        line.step(now)
        records += [
            sample(queue, now, "arrived", line.came, Form.COUNT),
            sample(queue, now, "succeeded", line.went, Form.COUNT),
            sample(queue, now, "waiting", line.waiting + stranded * (now >= FAULT)),
            sample(queue, now, "oldest_age", age_at(now) if now >= FAULT else line.age),
        ]
    incidents(records, tap=lambda state, _: seen.append(state.history.now.age))
    return seen[-60:]


@pytest.mark.parametrize("left", [(0, 0, 1, 3), range(5, 30)])
@pytest.mark.parametrize("grows", [0, 1])
def test_an_age_pinned_high_on_a_queue_that_keeps_up(left, grows):
    assert set(ages_seen(lambda now: 16 * HOUR + grows * now, left)) == {None}


def test_an_age_that_grows_from_nothing_on_a_queue_that_is_often_empty():
    assert set(ages_seen(lambda now: now - FAULT, (0, 0, 1, 3))) == {None}


@pytest.mark.parametrize("refresh", [MINUTE, 5 * MINUTE])
def test_stranded_messages_keep_their_age(refresh):
    ages = ages_seen(lambda now: (now - FAULT) // refresh * refresh, (0, 0, 1, 3), stranded=2)
    assert min(ages) >= HOUR


@pytest.mark.parametrize("minutes", [1, 2, 30])
def test_a_stray_count_in_flight_is_no_dead_letter(minutes):
    pile, records = Subject("sqs", "eu", "mail-dlq"), []
    for now in range(0, 2 * HOUR, MINUTE):
        records.append(sample(pile, now, "waiting", 0))
        records.append(sample(pile, now, "running", FAULT <= now < FAULT + minutes * MINUTE))
    assert not incidents(records)


def test_dead_letters_that_someone_looks_at_do_not_die_again():
    pile, records = Subject("sqs", "eu", "mail-dlq"), []
    for now in range(0, 2 * HOUR, MINUTE):
        held = 10 * (not is_well(now))
        records += [sample(pile, now, "waiting", 40 - held), sample(pile, now, "running", held)]
    assert not incidents(records)
