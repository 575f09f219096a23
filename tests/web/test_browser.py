"""The report, in Chromium."""

import re
import runpy
from datetime import timedelta
from math import sin

import pytest
from msgspec.structs import replace

from stallwatch.schemas.policy import Rule
from stallwatch.schemas.records import Action, Subject
from stallwatch.testing import job_events, outage, simulate, sqs, using
from stallwatch.tuning.score import Label, score
from stallwatch.web.report import render
from tests.docs.generate import ROOT
from tests.scenarios.harness import configured
from tests.scenarios.world import DAY, EPOCH, HOUR, MINUTE, sample
from tests.support.product import stallwatch
from tests.web.pages import USUAL, healthy, recorded, report, stopped

CALM = Subject("sqs", "acct/eu", "calm")
HOSTILE = [
    "</script><script>alert(1)</script>",
    "\"'><img src=x onerror=alert(2)>",
    "</noscript><!-- ${title} $data {{7*7}} &amp;",
    "__proto__",
    "a/b#c?d=%zz é 队列",
    "w" * 3000,
]


def titles(page):
    page.wait_for_selector("figure path", state="attached")
    return page.locator("figcaption:visible").all_inner_texts()


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture(scope="module")
def fleet():
    return recorded(stopped() + healthy(without=["running"]))


def test_from_the_timeline_to_an_incidents_proof_and_advice(visit, fleet):
    recorder, messages = fleet
    page = visit(render(recorder, messages))
    assert page.inner_text("h1").startswith("1 page in")
    page.click(".bar")
    assert titles(page)[:3] == [
        "Work in and out, a minute",
        "Backlog",
        "Wait against its objective",
    ]
    text, flow = page.inner_text("main"), page.locator("figure").first
    for words in (messages[0].summary, messages[0].findings[0].text, *messages[0].advice.do):
        assert words in text
    assert all(word in flow.inner_text() for word in ("Received", "Deleted", "Usual throughput"))
    onset, paged, resolved = (
        float(flow.locator("g", has_text=mark).locator("line").get_attribute("x1"))
        for mark in ("onset", "page", "resolved")
    )
    began, told, over = messages[0].started_at, messages[0].at, messages[-1].at
    assert (paged - onset) / (resolved - onset) == pytest.approx((told - began) / (over - began))

    flow.locator("svg").hover(position={"x": paged, "y": 60})
    assert f"{told:%H:%M:%S}" in flow.inner_text()
    assert "Deleted 0" in flow.inner_text()
    page.mouse.down()
    flow.locator("svg").hover(position={"x": resolved + 20, "y": 60})
    page.mouse.up()
    assert flow.locator("g", has_text="onset").count() == 0


def test_a_quiet_queue_is_found_and_says_why_it_did_not_page(visit, fleet):
    recorder, messages = fleet
    page = visit(render(recorder, messages))
    page.get_by_placeholder("Find a subject").fill("CALM")
    (row,) = page.locator("section").last.locator("tbody tr").all()
    row.get_by_role("link").click()
    assert "Wait against its objective" in titles(page)
    text = page.inner_text("main")
    assert "Why did this not page?" in text
    assert "objective: 5 min" in text
    assert "Learned by the end: Seldom waits" in text
    assert "workers_stuck\tApproximateNumberOfMessagesNotVisible" in text
    page.go_back()
    assert page.get_by_placeholder("Find a subject").input_value() == "CALM"


def test_the_score_leads_to_the_charts_of_a_missed_fault(visit, fleet):
    recorder, messages = fleet
    missed = Label(EPOCH + 20 * MINUTE, EPOCH + 30 * MINUTE, "calm")
    page = visit(render(recorder, messages, score([missed], messages)))
    assert page.locator(".tiles div").all_inner_texts() == [
        "0 of 1\nCaught",
        "1\nMissed",
        "1\nFalse pages",
    ]
    page.locator("tr", has_text="missed").get_by_role("link").click()
    assert page.get_by_role("button", pressed=True).inner_text() == "Missed fault, 5 Jan 00:20"


def test_a_click_on_a_chart_explains_that_moment_and_a_deploy_is_marked_on_its_subjects(visit):
    phases = (30 * MINUTE, USUAL), (2 * MINUTE, USUAL.but(workers=0)), (28 * MINUTE, USUAL)
    recorder, messages = recorded(sqs(simulate(*phases), "mail[1]", interval=15))
    at = EPOCH + 31.75 * MINUTE
    markers = [
        Action(at, version, "marker", Subject("*", "acct/*", glob), start=at, version=version)
        for version, glob in [("v7", "m?il[[]1]"), ("v8", "mail[1-3]")]
    ]
    page = visit(render(recorder, messages, None, markers))
    page.get_by_role("link", name="mail[1]").click()
    titles(page)
    chart = page.locator("figure svg").first
    assert chart.locator(".deploy").all_text_contents() == ["v7"]
    x = float(chart.locator(".deploy line").get_attribute("x1"))
    chart.click(position={"x": x, "y": 60})
    why = page.inner_text(".why")
    assert "A deploy or a rebalance may take that long." in why
    assert "deleted 0 (usual throughput" in why


def test_a_line_breaks_where_data_is_missing(visit):
    page = visit(report([r for r in healthy() if not 20 < (r.ts - EPOCH) / MINUTE < 24]))
    page.get_by_role("link", name="calm").click()
    backlog = page.locator("figure", has_text="Backlog")
    assert backlog.locator("path.line0:not(.band)").get_attribute("d").count("M") == 2


def test_memory_and_an_unusual_series_have_their_charts(visit):
    worker, series = Subject("worker", "prod", "pod"), Subject("metric", "other", "temperature")
    records = [
        sample(series, t, "value", -40 + sin(t / HOUR) + 30 * (t > 3 * DAY))
        for t in range(0, 3 * DAY + HOUR, 10 * MINUTE)
    ]
    for t in range(3 * DAY - HOUR, 3 * DAY + HOUR, MINUTE):
        used = (t - 3 * DAY + 2 * HOUR) / (3.2 * HOUR) * 2**30
        records += [sample(worker, t, "memory_bytes", used)]
        records += [sample(worker, t, "memory_limit_bytes", 2**30)]
    page = visit(report(records))
    page.get_by_role("link", name="memory_cliff", exact=True).click()
    assert titles(page) == ["Memory against its limit"]
    assert "Limit 1 GiB" in page.inner_text("figure")
    page.go_back()
    page.get_by_role("link", name="unusual_metric", exact=True).first.click()
    page.get_by_text("Usual at this hour").wait_for()
    assert titles(page)[0] == "The series against its past"


def test_hostile_names_stay_text_in_every_view_of_a_narrow_dark_window(visit):
    records = [record for name in [*HOSTILE, "bell\a\u202egpj.exe"] for record in stopped(name)]
    html = report(records, configured(runbook="javascript:alert(3)", labels={"<b>": "<i>"}))
    assert html.count(b"<script") == html.count(b"</script") == 2
    page = visit(html, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 26)"
    assert not overflows(page)
    names = []
    for link in page.locator(".lane a").evaluate_all("links => links.map(a => a.hash)"):
        page.evaluate(
            """hash => new Promise(shown => {
                addEventListener("hashchange", shown, {once: true});
                location.hash = hash;
            })""",
            link,
        )
        assert titles(page)
        assert not overflows(page)
        assert page.locator("main :is(img, script, a:not([href^='#']))").count() == 0
        names += [page.inner_text("h1")] if link.startswith("#subject") else []
    assert sorted(names) == sorted([*HOSTILE, "bell\\u{7}\\u{202e}gpj.exe"])


def test_the_advice_is_above_the_fold_and_an_unknown_address_says_so(visit, fleet):
    page = visit(render(*fleet), viewport={"width": 390, "height": 664})
    page.get_by_role("link", name="consumers_stopped", exact=True).click()
    advice = page.locator(".advice").first.bounding_box()
    assert advice["y"] + advice["height"] < 664
    page.evaluate("location.hash = '#incident/0123'")
    page.get_by_role("heading", name="No such incident").wait_for()


def test_a_chart_gives_values_and_zooms_for_a_tap_and_for_keys(visit, fleet):
    page = visit(render(*fleet), has_touch=True, viewport={"width": 390, "height": 664})
    page.get_by_role("link", name="consumers_stopped", exact=True).tap()
    titles(page)
    chart, when = page.locator("figure svg").first, page.locator(".legend span").first
    line = chart.locator("path.line0:not(.band)")

    def points():
        return line.get_attribute("d").count(",")

    assert when.inner_text() == "Peaks:"
    chart.tap(position={"x": 200, "y": 60})
    tapped, whole = when.inner_text(), points()
    assert tapped.startswith("5 Jan 00:")
    page.get_by_label("Zoom in", exact=True).tap()
    assert (points() < whole / 2, when.inner_text()) == (True, tapped)

    page.get_by_label("Later", exact=True).focus()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert when.inner_text() > tapped
    page.keyboard.press("-")
    assert points() > whole / 2


@pytest.fixture(scope="module")
def many(fleet):
    """Incidents over three days, of which the last is the worst. The queues have two hours."""
    recorder, messages = fleet
    copies = [
        replace(
            message,
            id=f"i{n}",
            subject=replace(message.subject, name=f"q{n}"),
            severity="critical" if n == 42 else "warning",
            at=message.at + timedelta(hours=1.7 * n),
            started_at=message.started_at + timedelta(hours=1.7 * n),
        )
        for n in range(1, 43)
        for message in messages[: 1 if n == 42 else None]
    ]
    return render(recorder, copies)


def test_the_worst_incident_is_first_and_a_few_keys_away_and_the_table_sorts(visit, many):
    page = visit(many)
    first = page.locator("tbody tr").first
    assert page.title() == "(1) stallwatch report"
    assert "q42" in first.inner_text()
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.closest('tbody') !== null"):
            break
    assert page.evaluate("document.activeElement.hash") == "#incident/i42"
    page.get_by_role("button", name="Told at").click()
    page.keyboard.press("Enter")
    assert first.get_by_role("link").last.inner_text().split()[0] == "q1"


def test_the_timeline_zooms_and_a_queues_charts_cover_its_own_time(visit, many):
    page = visit(many)
    bars = page.locator(".lanes .bar")
    box, width = page.locator(".axis").bounding_box(), bars.first.bounding_box()["width"]
    page.mouse.move(box["x"] + 1, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 10, box["y"] + 5, steps=3)
    page.mouse.up()
    assert bars.count() == 3
    assert bars.first.bounding_box()["width"] > 3 * width
    page.get_by_role("link", name="calm").click()
    titles(page)
    line, chart = (page.locator(each).first.bounding_box() for each in ("path.line0", "figure svg"))
    assert line["width"] > 0.8 * chart["width"]


def first_incident(visit, records, settings=None):
    page = visit(report(records, settings))
    page.click(".bar")
    return page, titles(page)


def test_a_claim_about_one_kind_has_that_kinds_chart(visit):
    run = outage(USUAL, USUAL.but(broken="Resize"), length=15 * MINUTE)
    page, _ = first_incident(visit, job_events(run))
    chart = page.locator("figure", has_text="Share of attempts that fail: Resize")
    assert "Failing 100%" in chart.inner_text()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    stallwatch("demo", cwd=(folder := tmp_path_factory.mktemp("demo")))
    return (folder / "stallwatch-demo.html").read_bytes()


def test_failures_that_are_counted_only_for_all_queues_have_that_chart(visit, demo):
    page = visit(demo)
    page.get_by_role("link", name="processing_failures", exact=True).click()
    assert "Backlog: SyncAccount" in titles(page)
    chart = page.locator("figure", has_text="Share of attempts that fail: (all queues)")
    assert re.search(r"Failing [56]\d", chart.inner_text())


def test_a_rule_has_its_chart_at_the_pace_of_its_samples(visit):
    disk = Subject("metric", "prod", "disk_used")
    records = [sample(disk, t, "any", 95 if 630 <= t < 780 else 50) for t in range(0, HOUR, 15)]
    settings = configured(rules=(Rule("disk_used", above=90, lasting=60),))
    page, shown = first_incident(visit, records, settings)
    assert shown == ["Your rule: disk_used"]
    assert page.locator(".legend").first.inner_text().split() == [
        "Peaks:",
        "Value",
        "95",
        "Most",
        "90",
    ]


def test_a_plugins_cause_has_its_chart_and_runbook(visit):
    example = runpy.run_path(str(ROOT / "examples/plugin/stallwatch_example.py"))
    workers = [sample(CALM, t, "workers", 8 - t // 60 % 2) for t in range(60, HOUR, 60)]
    with using(example["PLUGIN"]):
        page, shown = first_incident(visit, healthy(minutes=60) + workers)
    assert shown == ["Restarts in 10 minutes", "Workers"]
    page.get_by_text("About crash_loop").click()
    assert "Workers keep exiting" in page.inner_text("main")


def test_a_poison_job_has_its_failures_charted_and_one_duration(visit, demo):
    page = visit(demo)
    row = page.locator("tr", has_text="poison_job")
    lasted = row.locator("[data-label='Lasted:']").inner_text()
    row.get_by_role("link", name="poison_job").click()
    assert titles(page)[0] == "Failures in a row of the job that failed last"
    assert re.search(r"Failures [1-9]", page.locator("figure").first.inner_text())
    assert "Failing 0%" not in page.inner_text("main")
    assert f"has recovered, after {lasted} " in page.inner_text("main")
    assert f"{lasted}\nLasted" in page.inner_text(".tiles")


def test_duplicate_runs_have_a_chart_of_the_duplicates(visit):
    records = job_events(simulate((HOUR, USUAL)))
    runs = [r for r in records if r.event != "queued" and 1800 < r.ts - EPOCH < 2700]
    records += [replace(r, ts=r.ts + 45, attempt=2) for r in runs]
    page, shown = first_incident(visit, records)
    assert "duplicate_runs" in page.inner_text("h1")
    assert shown[0] == "Jobs that succeed a second time, a minute"
    assert re.search(r"Run again [1-9]\d", page.locator("figure").first.inner_text())
