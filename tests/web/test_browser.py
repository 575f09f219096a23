"""The pages, in Chromium."""

import time
from math import sin

import pytest

from rigs.process import HOST, free_port
from stallwatch.schemas.records import Subject
from stallwatch.tuning.score import Label, score
from stallwatch.web.status import Status
from tests.scenarios.harness import configured, incidents
from tests.scenarios.world import DAY, EPOCH, HOUR, MINUTE, sample
from tests.support.product import HURRIED, Service, busy_queue
from tests.web.pages import healthy, recorded, report, stopped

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
    page = visit(recorder.render(messages))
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
    page = visit(recorder.render(messages))
    page.get_by_placeholder("Find a subject").fill("CALM")
    (row,) = page.locator("section").last.locator("tbody tr").all()
    row.get_by_role("link").click()
    assert "Wait against its objective" in titles(page)
    text = page.inner_text("main")
    assert "Why did this not page?" in text
    assert "objective: 5 min" in text
    assert "workers_stuck\tApproximateNumberOfMessagesNotVisible" in text
    page.go_back()
    assert page.get_by_placeholder("Find a subject").input_value() == "CALM"


def test_the_score_leads_to_the_charts_of_a_missed_fault(visit, fleet):
    recorder, messages = fleet
    missed = Label(EPOCH + 20 * MINUTE, EPOCH + 30 * MINUTE, "calm")
    page = visit(recorder.render(messages, score([missed], messages)))
    assert page.locator(".tiles div").all_inner_texts() == [
        "0 of 1\nCaught",
        "1\nMissed",
        "1\nFalse pages",
    ]
    page.locator("tr", has_text="missed").get_by_role("link").click()
    assert page.get_by_role("button", pressed=True).inner_text() == "Missed fault, 5 Jan 00:20"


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


def test_the_status_page_shows_what_is_open_each_state_and_the_sources(visit):
    now = EPOCH + 40 * MINUTE
    status = Status(now=lambda: now)
    records = stopped(HOSTILE[0]) + healthy() + healthy("idle", 5, scale=0, without=["oldest_age"])
    status.take(incidents([r for r in records if r.ts <= now], tap=status.tap), now)
    sources = {"sqs://eu-west-1": None, "redis://cache:6379": "connection <b>refused</b>"}
    page = visit(status.render(sources, "It is behind."))
    opened, inputs, subjects = page.locator("tbody").all_inner_texts()
    assert "consumers_stopped" in opened
    assert "redis://cache:6379\tout of reach\tconnection <b>refused</b>" in inputs
    assert "sqs://eu-west-1\tanswers" in inputs
    assert page.locator("tbody").last.locator(".badge").all_inner_texts() == [
        "critical",
        "stale",
        "quiet",
    ]
    assert HOSTILE[0] in subjects
    assert page.inner_text(".alarm") == "It is behind."
    page.get_by_role("link", name="consumers_stopped").click()
    page.get_by_text("Still open").wait_for()


def test_the_services_page_refreshes_and_says_when_the_service_is_gone(visit, tmp_path, request):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    port = free_port()
    service = Service(tmp_path, "-", "--listen", str(port))
    request.addfinalizer(service.kill)
    service.start().says("Up to date")
    page = visit(f"http://{HOST}:{port}/")
    assert page.inner_text("h1") == "No open incidents"

    now = time.time()
    service.feed(busy_queue(now - 200, now, blocked_at=now - 20))
    service.publishes("workers_stuck", "opened")
    page.evaluate("refresh()")
    page.get_by_role("link", name="workers_stuck").wait_for()
    assert "running 2" in page.locator("tbody").last.inner_text()

    service.stop()
    page.evaluate("refresh()")
    assert "stallwatch does not answer" in page.inner_text(".lost")
