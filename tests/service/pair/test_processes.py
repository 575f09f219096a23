"""Two real processes. The many orders of events are in test_pair.py and tests/soak/pair.py."""

import shutil
import subprocess
import time
import urllib.error
from contextlib import closing

import pytest

from rigs.process import HOST, fetch
from stallwatch.destinations.mutes import Mutes
from tests.destinations.servers import Server
from tests.support.pair import TOKEN, Copies, Exporter
from tests.support.product import HURRIED, complaint, messages, stallwatch


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("STALLWATCH_TOKEN", TOKEN)


def test_a_fault_is_told_once_through_the_loss_of_a_copy_and_its_state(tmp_path):
    with closing(Exporter("mail")) as exporter, closing(Server()) as hook:
        source = f"{exporter.url}/metrics?interval=0.5s"
        with closing(Copies(tmp_path, HURRIED, source, "--to", f"webhook+{hook.url}")) as pair:
            a, b = pair.both
            a.start().says("Up to date")
            b.start().says("as the standby")
            assert [copy.metric("primary") for copy in pair.both] == [1, 0]
            stallwatch("mute", "exports", "--for=1h", "--reason=x", "--state", a.folder / "state")
            exporter.stop("mail")
            b.wait_for(lambda: hook.taken and b.alerts, "the page")
            b.wait_for(lambda: not b.metric("undelivered"), "word of its delivery")

            a.kill()
            shutil.rmtree(a.folder / "state")
            a.start().says("as the standby")
            assert "Took the state of the partner" in a.log
            assert a.metric("open_incidents") == a.metric("partner_up") == 1
            assert Mutes(a.folder / "state").current(time.time())[0].subject.name == "exports"
            with pytest.raises(urllib.error.HTTPError, match="401"):
                fetch(f"http://{HOST}:{pair.cables[0].port}/pair/checkpoint", b"")
            exporter.mend("mail")
            b.wait_for(lambda: "resolved" in str(hook.taken[-1]), "the resolve")
            b.stop()
            a.stop()
    told = [each for each in hook.taken if each["subject"]["name"] == "mail"]
    assert [each["status"] for each in told if each["status"] != "updated"] == [
        "opened",
        "resolved",
    ]
    assert len({each["id"] for each in told}) == 1
    assert [each for each in messages(b.alerts) if each["subject"]["name"] == "mail"] == told
    assert TOKEN not in a.log + b.log


def test_over_tls_a_partner_needs_a_trusted_certificate_and_the_token(tmp_path, monkeypatch):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
    request += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", cert]
    subprocess.run(request, check=True, capture_output=True)
    tls = "--tls-cert", cert, "--tls-key", key
    with closing(Copies(tmp_path, HURRIED, "-", *tls, scheme="https")) as pair:
        a, b = pair.both
        a.start().says("are at https://")
        for token, trust, words in [
            (TOKEN, [], "certificate is not trusted"),
            ("another", ["--tls-ca", cert], "STALLWATCH_TOKEN is not the same"),
            (TOKEN, ["--tls-ca", cert], "as the standby"),
        ]:
            assert "Paired" not in a.log
            monkeypatch.setenv("STALLWATCH_TOKEN", token)
            b.kill()
            shutil.rmtree(b.folder / "state", ignore_errors=True)
            b.start(*trust).says(words)
        a.says("as the primary")  # though only b can open a connection


@pytest.mark.parametrize(
    ("arguments", "token", "words"),
    [
        (["--partner", "http://127.0.0.1:1"], TOKEN, "needs --listen"),
        (["--partner", "http://127.0.0.1:1", "--listen", "0"], "", "set STALLWATCH_TOKEN"),
        (["--partner", "http://me:hunter2@[::1]", "--listen", "0"], TOKEN, "http://HOST:PORT"),
    ],
)
def test_a_mistake_is_one_line(monkeypatch, arguments, token, words):
    monkeypatch.setenv("STALLWATCH_TOKEN", token)
    line = complaint("run", "-", *arguments, input=b"")
    assert words in line and "hunter2" not in line
