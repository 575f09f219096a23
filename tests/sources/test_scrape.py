"""Scrapes, and the logins and certificates that they share with the Prometheus source."""

import base64
import gzip
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stallwatch.schemas.connections import Connections
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings
from stallwatch.sources import http_client
from tests.sources.polling import following, history, latest

PAGE = b'# TYPE sidekiq_queue_latency gauge\nsidekiq_queue_latency{queue="mail"} 42\n'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers))
        body = gzip.compress(self.server.body)
        self.send_response(self.server.status)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body, server.asked = 200, PAGE, []
        server.place = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.place}/metrics"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_one_reading_names_its_target_and_passes_on_the_targets_own_options(site):
    (sample,) = history(f"{site.url}?cluster=eu&module=jobs")
    assert (sample.subject.cluster, sample.series.instance, sample.value) == ("eu", site.place, 42)
    assert site.asked[-1][0] == "/metrics?module=jobs"


def test_a_failing_page_is_a_problem_and_no_reading(site):
    with following(f"{site.url}?interval=0.05") as follower:
        follower.polls()
        site.status, site.body = 500, PAGE.replace(b"42", b"0")
        follower.until(lambda: follower.feed.problem == "the server answered HTTP 500")
        site.body = PAGE.replace(b"42", b"43")
        site.status = 200
        follower.until(lambda: latest(follower.records, "mail", "oldest_age") == 43)
    assert {sample.value for sample in follower.records} == {42, 43}


def test_a_password_and_a_tenant(site):
    history(f"http://ann:p%40ss/word@{site.place}/metrics?tenant=team-a")
    headers = site.asked[-1][1]
    assert headers["Authorization"] == f"Basic {base64.b64encode(b'ann:p@ss/word').decode()}"
    assert headers["X-Scope-OrgID"] == "team-a"


def test_a_token_file_may_be_rotated(site, tmp_path):
    (token := tmp_path / "token").write_text("first\n")
    with following(f"{site.url}?interval=0.05&token_file={token}") as follower:
        assert site.asked[0][1]["Authorization"] == "Bearer first"
        token.write_text("second\n")
        follower.until(lambda: site.asked[-1][1]["Authorization"] == "Bearer second")


def test_headers_go_only_to_their_own_host(site):
    headers = {site.place: {"X-Key": "ours"}, "prometheus.example": {"X-Other": "theirs"}}
    history(site.url, settings=Settings(connect=Connections(headers=headers)))
    assert (site.asked[-1][1]["X-Key"], site.asked[-1][1]["X-Other"]) == ("ours", None)


@pytest.mark.parametrize(
    ("status", "body", "complaint"),
    [
        (401, b"hunter2", "refused the login"),
        (302, b"", "check the path"),
        (200, b"<!doctype html>", "web page, not metrics"),
    ],
)
def test_a_mistake_stops_the_start(site, status, body, complaint):
    site.status, site.body = status, body
    url = f"http://ann:hunter2@{site.place}/metrics?api_key=hunter2"
    with pytest.raises(UserError, match=complaint) as refusal, following(url):
        pass
    assert "hunter2" not in str(refusal.value)
    assert len(site.asked) == 1


@pytest.mark.parametrize(
    "answer", [(401, b""), (404, b""), (302, b""), (200, b"<html>"), (200, b"# EOF\n")]
)
def test_a_restart_goes_on_trying_a_source_that_used_to_work(site, answer):
    with following(url := f"{site.url}?interval=0.05") as before:
        before.polls()
    site.status, site.body = answer
    with following(url, position=before.position()) as after:
        after.until(lambda: after.feed.problem)
        site.status, site.body = 200, PAGE
        after.until(lambda: after.records and not after.feed.problem)


def test_a_page_of_other_metrics_is_not_an_empty_one(site):
    with following(f"{site.url}?interval=0.05") as follower:
        follower.polls()
        site.body = b"process_start_time_seconds 1\n"
        follower.polls(3)
        assert follower.feed.problem is None


def test_a_page_that_unpacks_without_end_is_refused(site, monkeypatch):
    monkeypatch.setattr(http_client, "MOST_BYTES", 2**20)
    site.body = b"#" * 2**23
    with pytest.raises(UserError, match="over 1 MiB"):
        history(site.url)


def test_a_private_certificate_needs_its_ca(site, tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run(request, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    plain = site.get_request
    site.get_request = lambda: (context.wrap_socket(plain()[0], server_side=True), ("", 0))
    with pytest.raises(UserError, match="ca_file="):
        history(f"https://{site.place}/metrics")
    assert history(f"https://{site.place}/metrics?ca_file={cert}")[0].value == 42
