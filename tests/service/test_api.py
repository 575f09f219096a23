"""A running service, acted on over HTTP and from the command line."""

import json
import time

import pytest
import urllib3
from click.testing import CliRunner

from stallwatch.cli.main import stallwatch as command_line
from stallwatch.destinations.wire import from_json
from stallwatch.schemas.settings import Settings
from stallwatch.service.api.local import running_services
from stallwatch.service.api.remote import RemoteIncidents
from tests.destinations.servers import Server
from tests.support.product import HURRIED, busy_queue, messages, stallwatch


@pytest.fixture(autouse=True)
def on_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    for name in ("STALLWATCH_TOKEN", "STALLWATCH_SERVER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def receiver():
    yield (server := Server())
    server.close()


def caller(running):
    running.says("Up to date")
    ((url, state),) = running_services(running.folder / "state").items()
    token = (state / "token").read_text().strip()
    assert (state / "token").stat().st_mode & 0o077 == 0

    def call(method, path, body=None, bearer=token, **headers):
        headers |= {"Authorization": f"Bearer {bearer}"} if bearer else {}
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        target = path[1:] if path.startswith("/") else f"api/v1/{path}"
        return urllib3.request(method, url + target, body=data, headers=headers, retries=False)

    call.token, call.url = token, url
    return call


def says(*words):
    done = CliRunner().invoke(command_line, [*words, "--state", "state"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def test_a_page_is_acted_on_across_a_crash_and_replays_alike(tmp_path, service, receiver):
    def last():
        return messages(running.alerts)[-1]

    settings = f"public_url = 'https://watch.test'\n{HURRIED}critical_after = 3600"
    (tmp_path / "stallwatch.toml").write_text(settings)
    to = ("--to", f"webhook+{receiver.url}")
    running = service("-", "--record", "kept", "--listen", "0", *to).start("--workers", "2")
    call, now = caller(running), time.time()
    says("deploy", "v7", "--service", "mailer", "--at", "60s")
    running.feed(busy_queue(now - 200, now, blocked_at=now - 20))
    running.wait_for(lambda: receiver.taken, "a page")
    page = receiver.taken[0]
    one = f"incidents/{page['id']}"
    assert page["facts"]["deploy"] == "mailer v7"
    assert page["url"] == f"https://watch.test/#incident/{page['id']}"
    assert b"workers" in call("GET", page["runbook"].removeprefix("https://watch.test")).data
    running.wait_for(lambda: call("GET", one).json()["summary"] != page["summary"], "new numbers")

    assert [each["incident"] for each in call("GET", "subjects").json()] == [page["id"]]
    assert call("GET", "series?name=mail").json()["series"]["waiting"][-1][1] > 0

    remote = RemoteIncidents(Settings(public_url=call.url))
    assert remote.fresh(from_json(json.dumps(page))).summary != page["summary"]

    ack = call("POST", f"{one}/ack").json()
    assert call("GET", one).json()["facts"]["acknowledged_by"] == "someone"
    assert call("POST", f"{one}/ack").json()["id"] == ack["id"]
    running.wait_for(lambda: "acknowledged_by" in last()["facts"], "the acknowledgement")
    assert "will not page until it has lasted" in says("normal", page["id"], "--dry-run")
    assert call("GET", "verdicts").json() == []
    lesson = says("normal", page["id"]).split()[-1]
    says("missed", "exports", "--from", "2h")
    assert [row.split(",")[2] for row in says("labels").splitlines()] == ["subject", "exports"]
    assert "migrating" in says(
        "mute", "ma*", "--for", "1h", "--reason", "migrating", "--maintenance"
    )
    running.wait_for(lambda: "muted_by" in last()["facts"], "the mute")
    running.stop()
    assert stallwatch("replay", "kept", "--json").stdout == running.alerts

    call = caller(running.start())
    says("undo", lesson)
    running.kill()
    call = caller(running.start())
    running.wait_for(lambda: "acknowledged_by" not in last()["facts"], "the undoing")
    assert len(receiver.taken) == 1
    says("mute", "ma*", "--end")
    running.wait_for(lambda: len(receiver.taken) == 2, "the end of the mute")
    assert [each["kind"] for each in call("GET", "verdicts").json()] == ["missed"]
    running.stop()


def test_tokens_and_bad_requests(tmp_path, service):
    (tmp_path / "stallwatch.toml").write_text(f"read_needs_token = true\n{HURRIED}")
    running = service("-", "--listen", "0").start()
    call, marker = caller(running), {"version": "v1"}
    login = call("POST", "login", {"token": call.token}, bearer=None)
    cookie, session = login.headers["Set-Cookie"].partition(";")[0], login.json()["session"]
    mute = {"name": "a", "seconds": 60, "reason": "why"}
    for status, answer in [
        (200, call("POST", "markers", marker, bearer=session)),
        (200, call("GET", "/", bearer=None, Cookie=cookie)),
        (200, call("GET", "/metrics")),
        (200, call("GET", "/healthz", bearer=None)),
        (401, call("GET", "/", bearer=None)),
        (401, call("GET", "/metrics", bearer=None)),
        (401, call("GET", "incidents", bearer=None)),
        (401, call("POST", "login", {"token": "wrong"})),
        (401, call("POST", "markers", marker, bearer="wröng")),
        (401, call("POST", "markers", marker, bearer=None, Cookie=cookie)),
        (401, call("POST", "markers", marker, bearer=cookie.partition("=")[2])),
        (403, call("POST", "markers", marker, Origin="https://other.test")),
        (403, call("GET", "incidents", Host="other.test")),
        (403, call("GET", "/", Host="other.test")),
        (400, call("GET", "series")),
        (404, call("GET", "series?name=none")),
        (400, call("POST", "markers", b"{")),
        (400, call("POST", "markers", b'{"version": "\xff"}')),
        (400, call("POST", "markers", {"verison": "v1"})),
        (400, call("POST", "markers", marker | {"at": "9999-01-01T00:00:00Z"})),
        (400, call("POST", "mutes", mute | {"seconds": 1e9})),
        (400, call("POST", "mutes", mute | {"start": "2020-01-01T00:00:00Z"})),
        (400, call("GET", "incidents?open=maybe")),
        (404, call("POST", "incidents/none/ack")),
        (404, call("DELETE", "actions/none")),
        (404, call("GET", "nothing")),
        (405, call("GET", "incidents/none/ack")),
        (413, call("POST", "markers", marker | {"note": "x" * 20_000})),
    ]:
        assert answer.status == status, answer.data
        assert status in (200, 401) or answer.json()["error"]
    assert len(call("GET", "markers").json()) == 1
    document = call("GET", "openapi.json").json()
    assert document["paths"]["/api/v1/incidents/{id}/ack"]["post"]["security"] == [{"token": []}]
    assert "Incident" in document["components"]["schemas"]
    running.stop()
    assert call.token not in running.log
