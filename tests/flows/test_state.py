import json
import os
import pickle
import resource
import signal
import sqlite3
import time

import pytest

from stallwatch.demo.recorded import START
from stallwatch.flows.state import State
from stallwatch.formats.native import encode
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.settings import Settings, Time
from tests.support.product import (
    HURRIED,
    busy_queue,
    complaint,
    morning_records,
    stallwatch,
    story,
    write,
)


def test_a_restart_carries_on_with_baselines_and_open_incidents(
    tmp_path, morning_file, morning_messages
):
    first_part = [record for record in morning_records() if record.ts <= START + 55 * MINUTE]
    options = ["--state", "state", "--json"]
    before = stallwatch("run", write(tmp_path / "part", first_part), *options).stdout
    assert story(before) == [("workers_stuck", "opened")]
    after = stallwatch("run", morning_file, *options, "--workers", 3).stdout
    assert before + after == morning_messages


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("spoiled", "words"),
    [
        (pickle.dumps(b"\xc1"), "the saved state cannot be read"),
        (pickle.dumps([1]), "the saved state cannot be read"),
        (pickle.dumps(b"cut short")[:-5], "the saved state cannot be read"),
        (pickle.dumps(MakesAFolder()), "it names a Python class or function"),
    ],
)
def test_a_snapshot_that_cannot_be_read_is_one_line_and_stays(tmp_path, spoiled, words):
    write(tmp_path / "in", busy_queue(START, START + 10))
    stallwatch("run", "in", "--state", "state")
    with sqlite3.connect(tmp_path / "state" / "recovery" / "part-0.sqlite3") as store:
        store.execute("UPDATE snaps SET ser_change = ? WHERE state_key = 'shard 3'", [spoiled])
    write(tmp_path / "in", busy_queue(START + 20, START + 30))
    for _ in range(2):
        _, line = stallwatch("run", "in", "--state", "state", expect=1).stderr.splitlines()
        assert words in line
    assert not (tmp_path / "made").exists()


def test_files_alone_need_no_state(tmp_path, morning_file, morning_messages):
    stallwatch("run", morning_file, "--to", "alerts.jsonl")
    assert (tmp_path / "alerts.jsonl").read_bytes() == morning_messages
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGTERM, "1"), (signal.SIGINT, "2")])
def test_a_signal_exits_0_and_the_next_start_repeats_nothing(tmp_path, service, number, workers):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    running = service("-", "--workers", workers).start()
    running.says("Up to date")
    now = time.time()
    events = busy_queue(now - 200, now, blocked_at=now - 20)
    running.process.stdin.write(b"".join(encode(event) + b"\n" for event in events))
    running.process.stdin.flush()
    running.publishes("workers_stuck", "opened")
    assert "is in use by another stallwatch" in complaint("run", "-", "--state", "state", input=b"")
    running.stop(number)
    running.kill()

    running.start().says("Up to date")
    running.stop(number)
    assert [status for _, status in story(running.alerts)].count("opened") == 1
    assert "Still open: workers_stuck on mail" in running.log


def test_a_pipe_with_nothing_usable_fails():
    done = stallwatch("run", "-", input=b"hello\n", expect=1)
    assert "error: stdin: nothing usable: 1 record rejected" in done.stderr.splitlines()[-1]


def _newer(folder):
    (folder / "manifest.json").write_text(json.dumps({"version": 99}))


def _overwritten(folder):
    (folder / "recovery" / "part-0.sqlite3").write_bytes(b"x" * 5000)


@pytest.mark.parametrize(
    ("harm", "tick", "words"),
    [
        (_newer, 1, "from a newer stallwatch"),
        (_overwritten, 1, "is damaged"),
        (lambda folder: (folder / "manifest.json").write_text("{"), 1, "is damaged"),
        (lambda folder: (folder / "manifest.json").unlink(), 1, "manifest.json is missing"),
        (lambda folder: None, 5, "made with time.tick = 1"),
    ],
)
def test_state_that_cannot_be_used_is_refused_and_left_alone(tmp_path, harm, tick, words):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    State(tmp_path, Settings()).begin(START)
    harm(tmp_path)
    before = contents()
    with pytest.raises(UserError, match=words):
        State(tmp_path, Settings(time=Time(tick=tick)))
    assert contents() == before


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_full_disk_is_named_and_the_next_start_carries_on(tmp_path, service, workers):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    running = service("-", "--workers", workers).start()
    running.says("Up to date")
    now = time.time()
    running.feed(busy_queue(now - 200, now, blocked_at=now - 20))
    running.publishes("workers_stuck", "opened")
    running.stop()
    running.kill()

    running.start().says("Up to date")
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (16_000, 16_000))  # fits the log
    assert running.process.wait(60) == 1
    (last_words,) = running.log.partition("Up to date")[2].splitlines()[1:]
    assert "error: cannot save the state" in last_words
    running.kill()

    running.start().says("Up to date")
    running.stop()
    assert "Still open: workers_stuck on mail" in running.log
