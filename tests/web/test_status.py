"""The running service's page, in Chromium."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from msgspec.structs import replace

from rigs.process import HOST, free_port
from stallwatch.schemas.records import Subject
from stallwatch.testing import EPOCH, MINUTE, incidents
from stallwatch.web.status import Status
from tests.support.product import HURRIED, Service, busy_queue
from tests.web.pages import data_of, healthy, stopped

NOW = EPOCH + 40 * MINUTE
MARKUP = "</script><script>alert(1)</script>"


@pytest.fixture
def status():
    """One queue has stopped, one is well, and one sleeps."""
    status = Status(now=lambda: NOW)
    records = stopped(MARKUP) + healthy() + healthy("idle", 5, scale=0, without=["oldest_age"])
    status.messages = incidents([r for r in records if r.ts <= NOW], tap=status.tap)
    status.take(status.messages, NOW)
    return status


@contextmanager
def serving(body, kind):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body(self.path))

    Handler.log_message = lambda *_: None
    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://{HOST}:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def served(status):
    """The page, and as much of the API as it needs."""

    def body(path):
        if path.startswith("/api"):
            return b'{"series": {}}' if "/series" in path else b"[]"
        return status.render(*status.health)

    status.health = {}, None
    with serving(body, "text/html") as url:
        yield url


def states(page):
    return page.locator("[data-key=Subjects] .badge").all_inner_texts()


def test_it_shows_what_is_open_and_each_subjects_state(visit, status, served):
    status.health = {"sqs://eu-west-1": None}, "It is behind."
    page = visit(served)
    opened, inputs, subjects = page.locator("tbody").all_inner_texts()
    assert page.title() == "(1) stallwatch status"
    assert "consumers_stopped" in opened
    assert "sqs://eu-west-1\tanswers" in inputs
    assert states(page) == ["critical", "stale", "quiet"]
    assert MARKUP in subjects
    assert page.inner_text("main .alarm") == "It is behind."
    page.get_by_role("link", name="consumers_stopped").click()
    page.get_by_text("Still open").wait_for()


def test_a_dead_source_comes_first_and_its_queues_are_unknown(visit, status, served):
    sources = dict.fromkeys(f"redis://cache-{n}" for n in range(16)) | {"sqs://eu": "<b>refused"}
    status.health = sources, None, {Subject("sqs", "acct/eu", "calm")}
    page = visit(served)
    first = page.locator("[data-key=Sources] tbody tr").first
    assert first.inner_text() == "sqs://eu\tout of reach\t<b>refused"
    assert "sqs://eu" in page.inner_text("main .alarm")
    assert states(page) == ["critical", "unknown", "stale"]
    assert "Last known: " in page.locator("tr", has_text="calm").inner_text()


def test_a_refresh_keeps_the_caret_and_puts_the_worst_first(visit, status, served):
    page, (opened, *_) = visit(served), status.messages
    page.get_by_placeholder("Find a subject").press_sequentially("cam")
    page.keyboard.press("ArrowLeft")
    earlier = opened.at.replace(minute=1)
    status.take(
        [replace(opened, id="mild", severity="warning", at=earlier, started_at=earlier)], NOW
    )
    page.evaluate("refresh()")
    page.keyboard.type("l")
    assert page.get_by_placeholder("Find a subject").input_value() == "calm"
    assert states(page) == ["quiet"]
    assert page.locator("tbody").first.locator(".badge").all_inner_texts() == [
        "critical",
        "warning",
    ]
    assert page.title() == "(2) stallwatch status"


def test_a_refresh_keeps_what_is_unfolded_selected_and_focused_and_a_resolved_incident(
    visit, status, served
):
    page, last = visit(served), status.messages[-1]
    page.get_by_role("link", name="consumers_stopped").click()
    page.get_by_text("About consumers_stopped").click()
    page.locator(".advice li").first.select_text()
    selected = page.evaluate("getSelection().toString()")
    page.get_by_text("About consumers_stopped").focus()
    facts = {"resolution": "recovered"}
    status.take([replace(last, seq=last.seq + 1, status="resolved", facts=facts)], NOW)
    page.evaluate("refresh()")
    page.get_by_text("Resolved, once sure").wait_for()
    assert page.evaluate("getSelection().toString()") == selected != ""
    assert page.evaluate("document.activeElement.closest('details').open")
    assert page.title() == "stallwatch status"


def test_a_resolved_incident_that_is_no_longer_listed_keeps_its_page(visit):
    *_, resolved = incidents(stopped())

    def body(path):
        also = resolved if path == f"/?incident={resolved.id}" else None
        return b"[]" if path.startswith("/api") else Status().render({}, None, also=also)

    with serving(body, "text/html") as url:
        page = visit(f"{url}#incident/{resolved.id}")
        assert resolved.summary in page.inner_text(".lede")
        assert "Resolved, once sure" in page.inner_text(".tiles")
        assert "without a page" not in page.inner_text(".tiles")
        page.evaluate("location.hash = '#incident/0123'")
        page.get_by_role("heading", name="No such incident").wait_for()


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
    page.set_viewport_size({"width": 390, "height": 400})
    page.get_by_role("link", name="workers_stuck").click()
    page.get_by_text("Messages", exact=True).scroll_into_view_if_needed()
    assert page.evaluate("scrollY") > 0
    assert 0 <= page.locator(".lost").bounding_box()["y"] < 20
    assert "stallwatch does not answer" in page.inner_text(".lost")
    assert page.title().startswith("(no answer)")


def test_only_the_queues_of_the_source_that_died_are_unknown(visit, tmp_path, request):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)

    def depth_of(queue):
        return lambda _: f'rabbitmq_queue_messages_ready{{queue="{queue}"}} 3\n'.encode()

    with serving(depth_of("kept"), "text/plain") as alive:
        with serving(depth_of("lost"), "text/plain") as dying:
            port, sources = free_port(), [f"{url}metrics?interval=1s" for url in (alive, dying)]
            service = Service(tmp_path, *sources, "--listen", str(port))
            request.addfinalizer(service.kill)
            service.start().says("Up to date")
            service.wait_for(
                lambda: len(data_of(service.get("/")[1].encode())["subjects"]) == 2, "both queues"
            )
        service.publishes("monitor_blind", "opened")
        page = visit(f"http://{HOST}:{port}/")
        assert "out of reach" in page.locator("[data-key=Sources] tbody tr").first.inner_text()
        subjects = page.locator("[data-key=Subjects] tr")
        assert subjects.filter(has_text="lost").locator(".badge").inner_text() == "unknown"
        assert "out of reach" not in subjects.filter(has_text="kept").inner_text()
