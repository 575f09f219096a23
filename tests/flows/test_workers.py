"""Several processes: on one machine, and on two hosts that are network namespaces."""

import os
import pickle
import signal
import subprocess
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from rigs.process import STALLWATCH, Process, Unavailable, fetch, free_port, program, wait_until
from stallwatch.demo.recorded import START
from stallwatch.flows import partitioner as crossing
from stallwatch.flows.partitioner import Partitioner, shares
from stallwatch.formats.native import encode
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Form, Freeze, Registry, Sample, Series, Subject
from stallwatch.shards.shard import SHARDS
from tests.support.product import HURRIED, complaint, morning_records, stallwatch, write
from tests.web.pages import data_of


def children_of(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for each in lists for pid in each.read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("intake", [0, 3, 10])
def test_every_shard_has_one_process_and_the_first_has_fewest(intake):
    for processes in range(1, SHARDS + 1):
        found = shares(processes, intake)
        assert [shard for share in found for shard in share] == list(range(SHARDS))
        assert len(found) == processes
        assert len(found[0]) <= min(map(len, found)) + (intake == 0)


def test_records_cross_unchanged_even_when_names_are_forgotten(monkeypatch):
    monkeypatch.setattr(crossing, "_NAMES_KEPT", 20)
    mail = Subject("jobs", "prod", "mail")
    records = [*morning_records(), Registry(START, mail, ("A",)), Freeze(START, mail, False)]
    dealer, names = Partitioner([range(SHARDS)], None), []
    for first in range(0, len(records), 500):
        sent = records[first : first + 500]
        ((_, hand),) = dealer.deal(MicroBatch([(START, sent)], START))
        pickle.dumps(hand)  # as Bytewax does, to learn the size
        arrived = pickle.loads(pickle.dumps(hand)).unpacked(names)
        received = [record for batch in arrived for record in batch.items()]
        assert sorted(map(encode, received)) == sorted(map(encode, sent))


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


def test_a_service_that_waits_for_its_peers_can_be_stopped(service):
    running = service("-", "--peers", f"127.0.0.1:{free_port()},127.0.0.1:{free_port()}").start()
    running.says("Waiting for `stallwatch join`")
    running.stop()


def test_mistakes_in_a_list_of_peers():
    assert "'b' is not HOST:PORT" in complaint("run", "-", "--peers", "a:1,b", expect=2)
    assert "different addresses" in complaint("run", "-", "--peers", "a:1,a:1", expect=2)
    assert "must name c:1" in complaint("join", "c:1", "--peers", "a:1,b:1", expect=2)


@pytest.fixture
def two_hosts():
    """For each, the words that run a command there. They have a cable and no other network."""
    names = [f"stallwatch-{uuid.uuid4().hex[:8]}" for _ in range(2)]
    with ExitStack() as stack:
        try:
            ip = program("ip", "iproute2")
            for name in names:
                subprocess.run([ip, "netns", "add", name], check=True)
                stack.callback(subprocess.run, [ip, "netns", "delete", name], check=True)
        except (Unavailable, subprocess.CalledProcessError):
            pytest.skip("making network namespaces needs iproute2 and root")
        steps = [f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}"]
        for number, name in enumerate(names, 1):
            steps += [f"-n {name} address add 192.0.2.{number}/24 dev cable"]
            steps += [f"-n {name} link set {device} up" for device in ("lo", "cable")]
        for step in steps:
            subprocess.run([ip, *step.split()], check=True)
        yield [[ip, "netns", "exec", name, STALLWATCH] for name in names]


def test_two_hosts_carry_on_from_one_and_keep_its_settings(tmp_path, two_hosts, morning_file):
    (tmp_path / "own.toml").write_text("[defaults]\npause = 240\n")
    expected = stallwatch("replay", morning_file, "--json", "--config", "own.toml").stdout
    assert expected != stallwatch("replay", morning_file, "--json").stdout
    options = ["--state", "state", "--config", "own.toml", "--to", "alerts.jsonl"]
    peers, (here, there) = ["--peers", "192.0.2.1:2101,192.0.2.2:2101"], two_hosts

    def until(minutes):
        records = [each for each in morning_records() if each.ts <= START + 60 * minutes]
        return write(tmp_path / "in", records)

    stallwatch("run", until(30), *options)
    (tmp_path / "b").mkdir()
    with Process([*there, "join", "192.0.2.2:2101", *peers], tmp_path / "b" / "log") as peer:
        subprocess.run([*here, "run", until(60), *options, *peers], check=True, timeout=120)
        wait_until(lambda: not peer.running, "the peer to stop", 30)
        assert "has stopped" in peer.log.read_text()
    stallwatch("run", morning_file, *options)
    assert (tmp_path / "alerts.jsonl").read_bytes() == expected
