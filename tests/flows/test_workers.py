"""Several processes: workers that `run` starts, and peers that join it, all on loopback."""

import os
import signal
import socket
import time
from pathlib import Path

import pytest

from rigs.process import STALLWATCH, Process, fetch, free_port, wait_until
from stallwatch.demo.recorded import START
from stallwatch.formats.native import encode
from stallwatch.schemas.records import Form, Sample, Series, Subject
from tests.support.product import HURRIED, complaint, morning_records, stallwatch, write
from tests.web.pages import data_of


@pytest.fixture
def peers(monkeypatch):
    monkeypatch.setenv("STALLWATCH_TOKEN", "ours")
    return [f"127.0.0.1:{free_port()}" for _ in range(2)]


def joining(peers):
    return ["join", peers[1], "--peers", ",".join(peers)]


def children_of(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for each in lists for pid in each.read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_a_report_is_the_same_from_three_processes(tmp_path, morning_file):
    for workers in (1, 3):
        stallwatch("replay", morning_file, "--workers", workers, "--report", f"{workers}.html")
    assert (tmp_path / "1.html").read_bytes() == (tmp_path / "3.html").read_bytes()


def test_the_status_page_shows_the_subjects_of_every_process(tmp_path, service):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    port, names = free_port(), [f"queue-{n}-of-many" for n in range(40)]
    running = service("-", "--workers", "2", "--listen", str(port)).start()
    running.says("Up to date")
    for name in names:
        series = Series(Subject("sqs", "prod", name), "waiting", Form.LEVEL)
        samples = (Sample(time.time() - ago, series, 0) for ago in (4, 3, 2, 1))
        running.process.stdin.write(b"".join(encode(each) + b"\n" for each in samples))
    running.process.stdin.flush()

    def shows_all():
        shown = data_of(fetch(f"http://127.0.0.1:{port}/"))["subjects"]
        return {subject["name"] for subject in shown} == set(names)

    running.wait_for(shows_all, "every queue on the page")


@pytest.mark.parametrize(
    ("victim", "how", "status"),
    [(0, signal.SIGKILL, -9), (2, signal.SIGKILL, 1), (1, signal.SIGTERM, 0)],
)
def test_processes_end_together(tmp_path, service, victim, how, status):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    running = service("-", "--workers", "3").start()
    running.says("Up to date")
    pids = [running.process.pid, *children_of(running.process)]
    assert len(pids) == 3
    os.kill(pids[victim], how)
    assert running.process.wait(60) == status, running.log
    wait_until(lambda: not any(map(is_running, pids)), "no process to be left", 30)
    assert status != 1 or "so all of them stop" in running.log


def test_a_service_that_waits_for_its_peers_can_be_stopped(service, peers):
    running = service("-", "--peers", ",".join(peers)).start()
    running.says("Waiting for `stallwatch join`")
    running.stop()


def test_peers_need_a_token(tmp_path, peers, monkeypatch):
    monkeypatch.setenv("STALLWATCH_TOKEN", " ")
    assert "set STALLWATCH_TOKEN" in complaint(*joining(peers))
    assert "set STALLWATCH_TOKEN" in complaint("run", "-", "--peers", ",".join(peers), input=b"")
    assert not (tmp_path / "home").exists()


def test_callers_without_the_token_are_refused_and_keep_no_peer_out(tmp_path, service, peers):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    running = service("-", "--peers", ",".join(peers)).start()
    running.says("Waiting for `stallwatch join`")
    address = ("127.0.0.1", int(peers[0].partition(":")[2]))
    with socket.create_connection(address), socket.create_connection(address) as noisy:
        noisy.sendall(b"x" * 65)
        assert noisy.makefile("rb").read()[32:] == b"refused\n"
        running.says("refused a peer from 127.0.0.1")
        other = os.environ | {"STALLWATCH_TOKEN": "theirs"}
        assert "refused us" in stallwatch(*joining(peers), env=other, expect=1).stderr
        with Process([STALLWATCH, *joining(peers)], tmp_path / "peer.log"):
            running.says("Up to date")
            running.stop()


def test_mistakes_in_a_list_of_peers():
    assert "'b' is not HOST:PORT" in complaint("run", "-", "--peers", "a:1,b", expect=2)
    assert "different addresses" in complaint("run", "-", "--peers", "a:1,a:1", expect=2)
    assert "must name c:1" in complaint("join", "c:1", "--peers", "a:1,b:1", expect=2)


def test_peers_carry_on_from_one_process_and_keep_its_settings(tmp_path, peers, morning_file):
    (tmp_path / "own.toml").write_text(
        '[[subjects]]\npause = 240\nmute = [{start = "01:00", end = "02:00"}]'
    )
    expected = stallwatch("replay", morning_file, "--json", "--config", "own.toml").stdout
    assert expected != stallwatch("replay", morning_file, "--json").stdout
    options = ["--state", "state", "--config", "own.toml", "--to", "alerts.jsonl"]

    def until(minutes):
        records = [each for each in morning_records() if each.ts <= START + 60 * minutes]
        return write(tmp_path / "in", records)

    stallwatch("run", until(30), *options)
    (tmp_path / "b").mkdir()
    with Process([STALLWATCH, *joining(peers)], tmp_path / "b" / "log") as peer:
        stallwatch("run", until(60), *options, "--peers", ",".join(peers), timeout=120)
        wait_until(lambda: not peer.running, "the peer to stop", 30)
        assert "has stopped" in peer.log.read_text()
    stallwatch("run", morning_file, *options)
    assert (tmp_path / "alerts.jsonl").read_bytes() == expected
