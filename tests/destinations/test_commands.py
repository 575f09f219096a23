"""`notify` from a file, `notify --test`, `mute`, and the same from `run`."""

import json
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from stallwatch.cli.main import stallwatch as commands
from stallwatch.destinations.heartbeat import heartbeat
from stallwatch.formats.native import encode
from stallwatch.schemas.errors import UserError
from tests.destinations.incidents import eventually, message, resolved, saved
from tests.destinations.servers import ROUTING_KEY, SECRET, PagerDuty, Slack, Verifier
from tests.support.product import HURRIED, Service, busy_queue, stallwatch

MESSAGES = [message("a"), message("b", severity="warning"), message("a"), resolved("a")]


def command(*arguments):
    return CliRunner().invoke(commands, [*map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def alerts(tmp_path):
    return saved(tmp_path / "alerts.jsonl", MESSAGES)


def test_a_file_is_delivered_in_order_before_the_command_ends(serve, alerts, monkeypatch):
    hook, pager, chat = serve(Verifier), serve(PagerDuty), serve(Slack)
    hook.script = [(503, "")]
    monkeypatch.setenv("PAGER_KEY", ROUTING_KEY)
    monkeypatch.setenv("STALLWATCH_SLACK_URL", f"{chat.url}/hunter2")
    Path("stallwatch.toml").write_text(f"""
        to = ["audit", "oncall", "slack:"]
        receivers.audit = {{ url = "webhook+{hook.url}", secret = "{SECRET}" }}
        receivers.oncall = {{ url = "pagerduty+{pager.url}", secret = "${{PAGER_KEY}}" }}
    """)
    said = stallwatch("notify", "-", input=alerts.read_bytes()).stderr
    assert hook.outline == [("a", "opened"), ("b", "opened"), ("a", "resolved")]
    assert pager.outline == [("a", "trigger"), ("a", "resolve")]
    assert (len(chat.taken), chat.turned_down) == (3, [])
    assert "oncall took 2 of 3 messages" in said
    assert not any(secret in said for secret in ("hunter2", ROUTING_KEY, SECRET))


@pytest.mark.parametrize("status", [302, 403, 410])
def test_a_wrong_address_fails_the_command_and_stops_no_other(serve, alerts, caplog, status):
    wrong, right, elsewhere = serve(), serve(), serve()
    wrong.trouble = (status, "no", ("Location", elsewhere.url))
    with pytest.raises(UserError, match="has not received 3 messages"):
        command("notify", alerts, "--to", f"slack+{wrong.url}/x", "--to", f"webhook+{right.url}")
    assert f"HTTP {status} no; check the URL" in caplog.text
    assert (len(wrong.tries), len(right.taken), elsewhere.tries) == (1, 3, [])


def test_two_paths_on_one_server_are_two_receivers_and_a_login_is_sent(serve, alerts):
    server = serve()
    login = server.url.replace("//", "//me:p%40ss@")
    places = ["--to", f"webhook+{login}/a@b", "--to", f"webhook+{server.url}/c?k=v"]
    command("notify", alerts, *places, "--severity", "critical")
    seen = sorted((path, headers["Authorization"]) for _, path, headers in server.tries)
    assert seen == [("/a@b", "Basic bWU6cEBzcw==")] * 2 + [("/c?k=v", None)] * 2


def test_a_bad_line_is_named_and_the_rest_is_delivered(serve, alerts, caplog):
    server = serve()
    alerts.write_bytes(b'{"schema":1,"id\n' + alerts.read_bytes())
    with pytest.raises(UserError, match="1 line could not be read"):
        command("notify", alerts, "--to", f"webhook+{server.url}")
    assert "alerts.jsonl:1: not an incident message" in caplog.text
    assert len(server.taken) == 3


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        ([], {}, "with --to"),
        (["--to", "slack:"], {}, "STALLWATCH_SLACK_URL"),
        (["--to", "slack"], {}, "none of the receivers"),
        (["--to", "slack://hunter2"], {}, "write slack+https://"),
        (["--to", "webhook+http://me:hunter2/x@127.0.0.1"], {}, "write the URL as"),
        (["--to", "pagerduty:"], {"PAGERDUTY_KEY": "hunter2"}, "32 characters, and this has 7"),
        (["--to", "webhook+{url}"], {"WEBHOOK_SECRET": "hunter2!"}, "whsec_"),
        (["--to", "webhook+{url}", "--cause", "worker_stuck"], {}, "did you mean 'workers_stuck'"),
        (["--to", "webhook+{url}", "--label", "team"], {}, "NAME=VALUE"),
        (["--to", "-", "--severity", "critical"], {}, "filters apply to receivers"),
    ],
)
def test_a_mistake_is_named_without_its_secret(
    serve, alerts, monkeypatch, arguments, environment, words
):
    url = serve().url
    for name, value in environment.items():
        monkeypatch.setenv(f"STALLWATCH_{name}", value)
    with pytest.raises(UserError) as caught:
        command("notify", alerts, *(each.format(url=url) for each in arguments))
    assert words in str(caught.value) and "hunter2" not in str(caught.value)


def test_a_test_incident_is_marked_passes_any_mute_and_resolves(serve):
    pager = serve(PagerDuty)
    command("mute", "*", "--for", "1h", "--reason", "all")
    command("notify", "--test", "--for", "0", "--to", f"pagerduty+{pager.url}", "--label", "a=b")
    assert [action for _, action in pager.outline] == ["trigger", "resolve"]
    payload = pager.taken[0]["payload"]
    assert "TEST" in payload["summary"]
    assert payload["custom_details"]["labels"] == {"a": "b", "test": "true"}


def test_mutes_are_listed_replaced_and_ended():
    command("mute", "mail", "--for", "1h", "--reason", "first")
    command("mute", "mail", "--for", "2h", "--reason", "second\x1b[2J")
    command("mute", "mail", "--cluster", "eu", "--for", "1d", "--reason", "third")
    first, second = command("mute").stdout.splitlines()
    assert first.endswith(r"second\x1b[2J") and second.startswith("mail --cluster eu  until")
    command("mute", "mail", "--end")
    assert json.loads(command("mute", "--json").stdout)["reason"] == "third"
    assert "--for and --reason" in command("mute", "mail", "--for", "1h").output
    with pytest.raises(UserError, match="no mute of mail"):
        command("mute", "mail", "--end")


def test_the_ping_stops_with_trouble_and_goes_on_after_it(serve, caplog):
    monitor, troubles = serve(), [None]
    with heartbeat(f"{monitor.url}/token", 0.01, lambda: troubles[-1]):
        eventually(lambda: monitor.tries)
        troubles.append("blind")
        eventually(lambda: "the ping has stopped: blind" in caplog.text)
        pings = len(monitor.tries)
        time.sleep(0.2)
        assert len(monitor.tries) == pings
        troubles.append(None)
        eventually(lambda: len(monitor.tries) > pings)


def test_run_pages_when_a_mute_ends_and_stops_pinging_when_blind(serve, tmp_path):
    hook, dead, monitor, exporter = serve(), serve(), serve(), serve()
    dead.trouble, exporter.trouble = (503, ""), (200, 'sidekiq_queue_size{name="q"} 0\n')
    Path("stallwatch.toml").write_text(f"ping_every = 0.2\n{HURRIED}")
    command("mute", "mail", "--for", "1h", "--reason", "migration")
    places = ["--to", f"slack+{dead.url}/hunter2", "--to", f"webhook+{hook.url}"]
    sources = ["-", f"{exporter.url}/metrics?interval=0.5s"]
    service = Service(tmp_path, *sources, *places, "--ping", monitor.url).start()
    try:
        start = time.time()
        for event in busy_queue(start - 60, start + 60, blocked_at=start - 20):
            if "muted: migration" in service.log:
                break
            time.sleep(max(event.ts - time.time(), 0))
            service.process.stdin.write(encode(event) + b"\n")
            service.process.stdin.flush()
        service.says("muted: migration")
        assert not hook.taken and monitor.tries
        command("mute", "mail", "--end")
        service.wait_for(lambda: hook.taken and dead.tries, "the page")
        assert hook.taken[0]["subject"]["name"] == "mail"

        exporter.trouble = (503, "")
        service.wait_for(lambda: "monitor_blind" in str(hook.taken), "blindness")
        service.says("the ping has stopped")
        pings = len(monitor.tries)
        time.sleep(1)
        assert len(monitor.tries) <= pings + 1
    finally:
        service.kill()
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("state/**/*") if path.is_file())
    assert b"hunter2" not in kept + service.log.encode()
