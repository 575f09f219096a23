"""Two scraped sources, one of which fails, across restarts."""

import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.product import HURRIED, messages

PAGE = b'sidekiq_queue_latency{queue="mail"} 0\nsidekiq_jobs_waiting_count{queue="mail"} 0\n'


class Exporter(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def exporters():
    with ExitStack() as stack:
        servers = [ThreadingHTTPServer(("127.0.0.1", 0), Exporter) for _ in range(2)]
        for n, server in enumerate(servers):
            server.answer = 200, PAGE
            server.url = f"http://127.0.0.1:{server.server_port}/metrics?interval=0.5&cluster=c{n}"
            threading.Thread(target=stack.enter_context(server).serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
        yield servers


def test_one_incident_lasts_for_as_long_as_the_source_fails(tmp_path, service, exporters):
    """Its subjects would count as silent before it counts as out of reach."""
    settings = HURRIED.replace("blind_after = 2", "blind_after = 5").replace(
        "pause = 4", "pause = 1.5"
    )
    (tmp_path / "stallwatch.toml").write_text(settings)
    good, bad = exporters
    running = service(good.url, bad.url).start()
    running.wait_for(lambda: running.metric("samples_total") >= 24, "some scrapes")
    bad.answer = 200, b""
    running.publishes("monitor_blind", "opened")
    assert running.metric("source_up") == 1
    running.stop()
    running.kill()

    bad.answer = 401, b""
    running.start().wait_for(lambda: running.metric("samples_total") >= 6, "the other source")
    running.stop()
    running.kill()

    bad.answer = 200, PAGE
    running.start().publishes("monitor_blind", "resolved")
    told = [m for m in messages(running.alerts) if m["subject"]["cluster"] != "c0"]
    assert len({message["id"] for message in told}) == 1
    assert "with no series" in told[0]["findings"][0]["text"]
