import json
import re
import socket
import time
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.responses import Response
from starlette.routing import Route

from rigs.process import fetch
from stallwatch.destinations.journal import Journal
from stallwatch.intake.live import Intake
from stallwatch.schemas.connections import Tls
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.settings import Settings, Time
from stallwatch.service import health, server
from stallwatch.service.sources import LiveSources
from tests.support.product import HURRIED, busy_queue, depth, messages

ROUTES = [Route("/", lambda _: Response(b"here")), Route("/broken", lambda _: 1 / 0)]


def test_a_service_shows_its_health_numbers_and_incidents_and_logs_json(tmp_path, service):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    running = service("-", "--log", "json").start()
    running.says("Up to date")
    now = time.time()
    running.process.stdin.write(b"hello\n")
    running.feed(depth(now - ago) for ago in range(600, 0, -15))
    running.feed(busy_queue(now - 200, now, blocked_at=now - 20))
    running.publishes("workers_stuck", "opened")
    running.feed([depth(now - 90_000)])
    running.wait_for(lambda: running.metric("late_records") == 1, "the late record")
    running.wait_for(lambda: running.get("/readyz") == (200, "ok\n"), "readiness")

    assert running.get("/healthz") == (200, "ok\n")
    assert "workers_stuck on mail" in running.get("/")[1]
    assert running.get("/nothing")[0] == 404
    found = {m.name: m.samples for m in text_string_to_metric_families(running.get("/metrics")[1])}
    assert [(s.labels, s.value) for s in found["stallwatch_rejects"]] == [({"source": "stdin"}, 1)]
    assert found["stallwatch_lag_seconds"][0].value > 0
    assert running.metric("open_incidents") == running.metric("source_up") == 1
    running.stop()
    (opened,) = (line for line in messages(running.log) if line.get("status") == "opened")
    assert (opened["level"], opened["id"]) == (
        "info",
        json.loads(running.alerts.splitlines()[0])["id"],
    )


def test_healthy_means_that_ticks_advance_and_ready_that_they_are_recent(monkeypatch):
    def after(seconds, clock):
        moment[0] += seconds
        watched.take(MicroBatch([], clock), [])
        return [route.endpoint(None).status_code for route in watched.routes(None, None)[1:3]]

    moment, now = [0], time.time()
    monkeypatch.setattr(health.time, "monotonic", lambda: moment[0])
    parts = LiveSources(Settings(), None), Intake(list, Time()), Journal(None)
    watched = health.Health(Time(), *parts, is_live=True)
    assert after(600, now - 9000) == [200, 503]
    assert after(600, now) == [200, 200]
    assert after(70, now) == [200, 200]  # all wait so long for a source that is out of reach
    assert after(70, now) == [503, 503]
    assert after(1, now + 5) == [200, 200]


def url_in(caplog):
    return re.search(r"http://\S+", caplog.text)[0]


def test_a_port_that_is_taken_matters_only_if_it_was_asked_for(monkeypatch, caplog):
    caplog.set_level("INFO")
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        monkeypatch.setattr(server, "USUAL_PORT", port)
        with server.serving(None, ROUTES, Tls()):
            assert url_in(caplog).startswith("http://127.0.0.1:")
            assert fetch(url_in(caplog)) == b"here"
        with (
            pytest.raises(UserError, match="already in use"),
            server.serving(str(port), ROUTES, Tls()),
        ):
            pass


@pytest.mark.parametrize("listen", ["localhost", "70000", "a:b", "http://localhost:1"])
def test_a_bad_address_is_named(listen):
    with pytest.raises(UserError, match="is none of PORT"), server.serving(listen, ROUTES, Tls()):
        pass


def test_a_fault_in_a_page_is_logged(caplog):
    caplog.set_level("INFO")
    with server.serving("0", ROUTES, Tls()):
        url = url_in(caplog)
        with pytest.raises(urllib.error.HTTPError, match="500"):
            fetch(f"{url}broken")
    assert "cannot show /broken" in caplog.text
