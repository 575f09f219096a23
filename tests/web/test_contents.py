"""What a report holds."""

import random
from datetime import time

import pytest
from msgspec.structs import replace

from stallwatch.detectors.registry import CAUSES
from stallwatch.schemas.policy import Mute, Rule
from stallwatch.schemas.records import Form, Subject
from stallwatch.testing import outage, sidekiq
from stallwatch.tuning.score import Label, score
from stallwatch.web import report as reporting
from stallwatch.web.catalogue import charts
from stallwatch.web.report import render
from stallwatch.web.thinning import thin
from stallwatch.web.traces import Traces
from tests.scenarios.harness import configured, incidents
from tests.scenarios.world import DAY, EPOCH, HOUR, MINUTE, sample
from tests.web.pages import USUAL, data_of, healthy, line, recorded, report, stopped, subject_of

QUEUE = Subject("sqs", "acct/eu", "mail")


def test_the_charts_hold_the_numbers_that_came_in():
    records = stopped(scale=1234)
    trace = subject_of(report(records), "mail")["trace"]
    for signal, reading in [("waiting", "waiting"), ("oldest_age", "age"), ("started", "started")]:
        sent = {r.ts: r.value for r in records if r.series.signal == signal}
        drawn = {at: value for at, value in line(trace, reading).items() if value is not None}
        assert len(drawn) >= len(sent) - 1  # the first count has no known length
        assert drawn.items() <= sent.items()


def test_being_recorded_changes_no_incident():
    assert recorded(stopped())[1] == incidents(stopped()) != []


def test_lost_samples_are_a_gap_and_a_signal_that_never_came_is_no_line():
    records = [r for r in healthy(without=["running"]) if not 20 < (r.ts - EPOCH) / MINUTE < 24]
    trace = subject_of(report(records), "calm")["trace"]
    times = list(line(trace, "waiting"))
    assert [times[gap] - EPOCH for gap in trace["gaps"]] == [24 * MINUTE]
    assert "running" not in trace["highs"]


def test_a_cluster_without_isr_meters_has_no_line_of_zeros_for_them():
    cluster = Subject("kafka", "prod", "prod")
    records = [sample(cluster, t, "under_replicated", 0, instance="1") for t in range(0, 600, 30)]
    lines = subject_of(report(records), "prod")["trace"]["highs"]
    assert "under_replicated" in lines
    assert lines.keys().isdisjoint({"shrinks", "expands", "offline", "controllers"})


def test_a_week_in_a_hundred_points_keeps_one_minutes_peak_and_dip_and_a_detailed_hour():
    traces, dice = Traces(), random.Random(1)
    odd = {3 * DAY + HOUR: 98_000, 5 * DAY + MINUTE: 0}
    for t in range(0, 7 * DAY, MINUTE):
        value = odd.get(t, dice.randint(100, 200))
        traces.add(QUEUE, EPOCH + t - 90, EPOCH + t, {"waiting": value})
    trace = thin(traces.read(QUEUE), 100, [(EPOCH + DAY, EPOCH + DAY + HOUR, 120)])
    highs = line(trace, "waiting")
    assert len(highs) < 170
    assert max(highs.values()) == 98_000
    assert min(low for low in trace["lows"]["waiting"] if low is not None) == 0
    assert highs.keys() >= set(range(EPOCH + DAY + MINUTE, EPOCH + DAY + HOUR, MINUTE))
    assert trace["gaps"] == []


def test_every_cause_that_comes_of_numbers_has_a_chart():
    assert {cause.name for cause in CAUSES if not cause.charts} == {
        "source_silent",
        "monitor_blind",
        "partner_lost",
    }
    assert set().union(*charts().proofs.values()) <= charts().drawings.keys()


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ({"ignore": True}, "The settings ignore it."),
        ({"mute": (Mute(time(0), time(6)),)}, "It is muted from 00:00 to 06:00 UTC."),
    ],
)
def test_a_setting_that_kept_a_fault_quiet_is_named(setting, reason):
    html = report(stopped(), configured(**setting))
    reasons = subject_of(html, "mail")["reasons"]
    assert data_of(html)["pages"] == 0
    assert reasons[0] == reason
    assert any(each.startswith("Found at 2026-01-05 00:3") for each in reasons)


def test_detail_gives_way_to_the_size_limit_and_the_page_goes_last(monkeypatch):
    records = stopped()
    for n in range(12):
        records += healthy(f"calm-{n}", scale=7 * n + 1001)
    recorder, messages = recorded(records)
    whole = render(recorder, messages)
    limit = (len(whole) + len(report([]))) // 2
    monkeypatch.setattr(reporting, "MOST_BYTES", limit)
    small = render(recorder, messages)
    assert len(small) <= limit < len(whole)
    assert len(data_of(small)["incidents"]) == 1
    assert len(data_of(small)["subjects"]) == 13
    assert max(subject_of(small, "mail")["trace"]["highs"]["waiting"]) == max(
        subject_of(whole, "mail")["trace"]["highs"]["waiting"]
    )


def test_of_too_many_incidents_pages_are_kept_and_the_rest_are_counted(monkeypatch):
    recorder, messages = recorded(stopped())
    notes = [replace(messages[0], id=f"n{n}", severity="info") for n in range(9)]
    monkeypatch.setattr(reporting, "MOST_INCIDENTS", 3)
    data = data_of(render(recorder, notes + messages))
    assert (data["incidentCount"], len(data["incidents"])) == (10, 3)
    assert messages[0].id in [incident["id"] for incident in data["incidents"]]


def reasons_for_old_message(waiting):
    """A busy queue, one of whose messages grows old for an hour and a half."""
    times = range(60, 150 * MINUTE, 60)
    records = healthy("mail", 149, without=["oldest_age", "waiting"])
    records += [sample(QUEUE, t, "oldest_age", max(0, t - HOUR)) for t in times]
    html = report(records + [sample(QUEUE, t, "waiting", waiting) for t in times])
    assert data_of(html)["pages"] == 0
    return subject_of(html, "mail")["reasons"]


def test_an_old_message_among_few_is_explained_as_no_backlog():
    reason, _ = reasons_for_old_message(waiting=3)
    assert "for 84 min: Age of the oldest work was 89 min, against a limit of 5 min." in reason
    assert "one old message is no backlog" in reason


def test_a_great_age_with_nothing_waiting_is_explained_as_that_and_as_doubted():
    held_back, doubted = reasons_for_old_message(waiting=0)
    assert "The oldest age reads" in doubted
    assert "Nothing waits to be picked up" in held_back


def test_a_missed_fault_is_explained_by_its_own_time_and_not_by_a_later_fault():
    recorder, messages = recorded(stopped())
    missed = Label(EPOCH + 5 * MINUTE, EPOCH + 10 * MINUTE, "mail")
    data = data_of(render(recorder, messages, score([missed], messages)))
    (fault,), (subject,) = data["score"]["faults"], data["subjects"]
    assert subject["reasons"][0].startswith("Found at 2026-01-05 00:3")
    assert [each[:28] for each in fault["reasons"]] == ["No detector found a symptom."]
    assert all(call["at"] < EPOCH + 15 * MINUTE and call["share"] < 1 for call in fault["calls"])


def test_a_total_is_no_near_miss_for_what_its_queue_paged_for():
    run = outage(USUAL, USUAL.but(failing=0.7), length=15 * MINUTE)
    total = subject_of(report(sidekiq({"mail": run})), "(all queues)")
    assert total["calls"] == []
    assert total["reasons"][0].endswith("which page for themselves, as mail did.")


def test_a_counter_with_a_rule_is_reported_from_its_first_sample():
    once, often = (Subject("metric", "prod", f"{name}_total") for name in ("once", "often"))
    records = [sample(often, t, "any", 3 * t, Form.TOTAL) for t in range(0, 600, 15)]
    html = report(
        [sample(once, 0, "any", 7, Form.TOTAL), *records], configured(rules=(Rule("*", 2),))
    )
    (part,) = subject_of(html, "often_total")["parts"]
    assert set(part["trace"]["highs"]["ruled"]) == {None, 3}  # a rate takes a minute to know
