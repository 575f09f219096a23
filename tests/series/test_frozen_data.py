"""What must move and does not is not live."""

import pytest

from stallwatch.testing import EPOCH, HOUR, MINUTE, Form, Subject, incidents, pages, sample
from tests.scenarios.clusters import START, Cluster
from tests.series.exporters import (
    FAULT,
    MENDED,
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
    sidekiq,
    told,
)

BUSY = range(25, 60)


def frozen_while(is_frozen, scrape_at):
    """The exporter repeats its last scrape, with new time stamps."""
    lines, last = [], []
    for now in TIMES:
        fresh = scrape_at(now)
        last = last if last and is_frozen(now) else fresh
        stamp = fresh[0].rpartition(" ")[2]
        lines += [f"{line.rpartition(' ')[0]} {stamp}" for line in last]
    return lines


def the_freeze(messages):
    page = one_page(messages, {"source_silent"}, within=6 * MINUTE)
    assert "frozen" in page.summary
    assert {message.cause for message in messages} == {"source_silent"}
    assert recovered(messages)
    return page


def test_a_whole_exporter_pages_once_and_leaves_idle_queues_out():
    lines = {"mail": Line(90, left=BUSY), "sync": Line(60, 2, BUSY), "ping": Line(70, 3, [0])}

    def scrape_at(now):
        idle = sidekiq(now, Line(0), queue="idle", instance="x")
        return idle + [
            each
            for name, line in lines.items()
            for each in sidekiq(now, line.step(now), queue=name, instance="x")
        ]

    messages = told(frozen_while(lambda now: not is_well(now), scrape_at))
    the_freeze(messages)
    assert {message.subject.name for message in messages} == set(lines)


def test_a_busy_group_whose_offsets_all_stand_still():
    line = Line(300, left=BUSY)
    scrape_at = lambda now: partition(now, 0, line.step(now).arrived, line.done)  # noqa: E731
    the_freeze(told(frozen_while(lambda now: not is_well(now), scrape_at)))


def test_counts_of_a_period_that_lose_their_noise():
    line, queue, records = Line(200, left=[0]), Subject("sqs", "eu", "mail"), []
    for now in range(0, 2 * HOUR, MINUTE):
        if is_well(now):
            line.step(now)
        records += [sample(queue, now, "waiting", 0), sample(queue, now, "oldest_age", 0)]
        records += [sample(queue, now, s, line.came, Form.COUNT) for s in ("arrived", "succeeded")]
    the_freeze(incidents(records))


@pytest.mark.parametrize("rates", [False, True])
def test_a_kafka_cluster(rates):
    last, records = {}, Cluster(rates=rates, seconds=2 * HOUR).samples()
    for each in records:
        each.ts += EPOCH - START
        if not is_well(each.ts - EPOCH):
            each.value = last[each.series]
        last[each.series] = each.value
    the_freeze(incidents(records))


def test_it_resolves_nothing():
    line = Line(90)
    scrape_at = lambda now: sidekiq(now, line.step(now, is_well(now)))  # noqa: E731
    messages = told(frozen_while(lambda now: now > MENDED + MINUTE, scrape_at))
    assert one_page(messages, STALLS).cause == messages[-1].cause
    assert messages[-1].status != "resolved"


def test_an_exporter_that_froze_before_we_looked_is_no_stall():
    lines = [each for now in TIMES for each in gauges(now, 700, 950) + counters(now, 900, 200)]
    one_page(told(lines), {"source_silent"}, after=0, within=15 * MINUTE)


@pytest.mark.parametrize("refresh", [MINUTE, 2 * MINUTE])
def test_an_exporter_that_refreshes_seldom_is_live(refresh):
    line = Line(90, left=BUSY)
    scrape_at = lambda now: sidekiq(now, line.step(now, is_well(now)))  # noqa: E731
    messages = told(frozen_while(lambda now: now % refresh, scrape_at))
    one_page(messages, STALLS, within=6 * MINUTE)


def test_a_short_freeze_is_nothing():
    line = Line(90, left=BUSY)
    scrape_at = lambda now: sidekiq(now, line.step(now))  # noqa: E731
    assert not told(frozen_while(lambda now: FAULT <= now < FAULT + 4 * MINUTE, scrape_at))


def test_a_stall_with_nothing_arriving_and_no_age_is_still_a_stall():
    line, lines = Line(90, left=BUSY), []
    for now in TIMES:
        line.step(now, works=now < FAULT, fed=now <= FAULT)
        lines += gauges(now, line.waiting, "") + counters(now, line.arrived, line.done)
    one_page(told(lines), STALLS)


@pytest.mark.parametrize("has_age", [False, True])
def test_a_frozen_copy_is_dropped_and_the_incident_says_so(has_age):
    line, lines, again = Line(90), [], MENDED + 30 * MINUTE
    for now in TIMES:
        line.step(now, is_well(now) and now < again)
        live = line.waiting, line.age if has_age else ""
        if now < MENDED:
            last = live
        lines += gauges(now, *last, instance="old") + gauges(now, *live, instance="new")
        lines += counters(now, line.arrived, line.done, instance="old")
    first, second = pages(told(lines))
    assert first.subject == second.subject == Subject("sidekiq", "default", "default")
    assert second.facts["waiting"] < 1_000
    assert "gauges of old are frozen" in evidence(second)
