"""Consumer groups whose offsets, members or missing lag would mislead."""

import json
import random

import pytest

from stallwatch.testing import EPOCH, MINUTE, pages
from tests.series.exporters import (
    END,
    FAULT,
    MENDED,
    STALLS,
    TIMES,
    Line,
    evidence,
    one_page,
    partition,
    recovered,
    scrape,
    told,
)


def test_records_that_were_gone_before_we_looked_are_no_lag():
    line, lines = Line(200), []
    for now in TIMES:
        lines += partition(now, 0, line.step(now).arrived, line.done, oldest=5)
        lines += partition(now, 0, 90_000, 1_000, oldest=90_000, topic="imports")
    assert not told(lines)


def test_only_the_records_that_still_exist_wait():
    lines = [each for now in TIMES for each in partition(now, 0, 90_000 + now, 9, oldest=89_000)]
    page = one_page(told(lines), STALLS, after=0, within=10 * MINUTE)
    assert 1_000 <= page.facts["waiting"] < 2_000
    assert "Retention has dropped" not in evidence(page)


def test_retention_overtakes_a_stopped_group():
    line, lines = Line(200), []
    for now in TIMES:
        line.step(now, works=now < FAULT, fed=now < FAULT + 10 * MINUTE)
        oldest = line.arrived if now >= MENDED else 5
        lines += partition(now, 0, line.arrived, line.done, oldest=oldest)
        lines += scrape(now, {"consumergroup": "ledger"}, kafka_consumergroup_members=1)
    messages = told(lines)
    assert one_page(messages, STALLS).cause == messages[-1].cause
    assert not recovered(messages)


@pytest.mark.parametrize("resets", [False, True])
def test_retention_overtakes_a_group_before_its_wait_would_page(resets):
    line, lines, skipped, oldest = Line(200), [], 0, 5
    for now in TIMES:
        line.step(now)
        end = line.arrived + 1_000 * (now >= FAULT - MINUTE)
        if now == FAULT:
            oldest = end - 50
        if now == FAULT + (0 if resets else MINUTE):
            skipped = 1_000
        lines += partition(now, 0, end, line.done + skipped, oldest=oldest)
    messages = told(lines)
    page = one_page(messages, {"under_capacity"}, within=MINUTE)
    assert page.severity == "critical"
    assert "unread records, first on orders/0" in page.summary
    assert recovered(messages)


@pytest.mark.parametrize(("topic", "ahead"), [("app-counts-repartition", 30), ("orders", -5_000)])
def test_a_log_that_is_cut_behind_its_commits_loses_nothing(topic, ahead):
    line, lines = Line(200, left=range(50, 90)), []
    for now in TIMES:
        line.step(now, works=not FAULT <= now < FAULT + MINUTE)
        oldest = line.done + (ahead if line.went else min(ahead, 0))
        lines += partition(now, 0, line.arrived, line.done, oldest=oldest, topic=topic)
    assert not pages(told(lines))


@pytest.mark.parametrize("since", [0, FAULT])
def test_a_commit_stranded_beyond_a_growing_end(since):
    line, lines, recreated = Line(200), [], None
    for now in TIMES:
        line.step(now, works=now < since)
        recreated = recreated or (line.arrived if now >= since else 0)
        lines += partition(now, 0, line.arrived - recreated, line.done)
    page = one_page(told(lines), STALLS, after=since, within=7 * MINUTE)
    assert "orders/0 lies beyond the end of the log" in evidence(page)


def test_a_commit_beyond_an_end_that_stays_put_is_harmless():
    assert not told([each for now in TIMES for each in partition(now, 0, 40, 7_000)])


def test_an_end_that_is_read_minutes_late_strands_nothing():
    line, lines, ends = Line(200, left=[0]), [], []
    for now in TIMES:
        ends.append(line.step(now, fed=now < FAULT).arrived)
        lines += partition(now, 0, ends[-5:][0], line.done, lag=0)
    assert not STALLS & {message.cause for message in pages(told(lines))}


def test_a_topic_of_one_name_in_another_cluster_contradicts_nothing():
    here, there, lines = Line(200), Line(900, seed=7), []
    for now in TIMES:
        lines += partition(now, 0, here.step(now).arrived, here.done, job="a")
        lines += partition(now, 0, there.step(now).arrived, there.done, job="b", group="audit")
    assert not told(lines)


@pytest.mark.parametrize("stops", [False, True])
def test_a_group_that_never_has_members_is_judged_by_its_commits(stops):
    line, lines = Line(200), []
    for now in TIMES:
        line.step(now, works=now % 240 == 0 and not (stops and now > FAULT))
        line.jobs.clear() if line.went else None
        line.done = line.arrived - line.waiting
        lines += partition(now, 0, line.arrived, line.done)
        lines += scrape(now, {"consumergroup": "ledger"}, kafka_consumergroup_members=0)
    messages = told(lines)
    if stops:
        assert "no members" not in one_page(messages, STALLS, within=12 * MINUTE).summary
    else:
        assert not pages(messages)


def msk(now, metric, value, **dimensions):
    point = {
        "account_id": "1",
        "region": "eu-west-1",
        "namespace": "AWS/Kafka",
        "metric_name": metric,
        "dimensions": {"Cluster Name": "events", **dimensions},
        "timestamp": (EPOCH + now) * 1000,
        "value": {"max": value, "min": value, "sum": value, "count": 1},
    }
    return json.dumps(point)


@pytest.mark.parametrize("most", [9, 400])
@pytest.mark.parametrize("witness", ["brokers", "group"])
@pytest.mark.parametrize("all_stop", [False, True])
def test_a_lag_that_msk_leaves_out_is_a_stall_unless_all_is_silent(most, witness, all_stop):
    rng, lines = random.Random(1), []
    for now in range(0, END, MINUTE):
        lag = {"Topic": "orders", "Consumer Group": "ledger"}
        if not FAULT <= now < MENDED:
            lines.append(msk(now, "SumOffsetLag", most - rng.randint(0, 9), **lag))
        elif all_stop:
            continue
        if witness == "brokers":
            lines.append(msk(now, "ActiveControllerCount", 1))
        else:
            lines.append(msk(now, "SumOffsetLag", 0, **lag | {"Consumer Group": "audit"}))
    one_page(
        told(lines, name="stream.jsonl"),
        {"source_silent" if all_stop else "workers_stuck"},
        within=8 * MINUTE,
    )
