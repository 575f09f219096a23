import gzip
import os
import random
import subprocess

import pytest
from msgspec.structs import replace

from rigs.process import STALLWATCH
from stallwatch.demo.recorded import START
from stallwatch.formats.native import encode
from stallwatch.intake import contents, spill_file, spool
from stallwatch.replay.replay import replay
from stallwatch.schemas.policy import DAY, MINUTE
from stallwatch.schemas.settings import Settings
from tests.support.product import (
    MORNING_CAUSES,
    complaint,
    depth,
    messages,
    morning_records,
    stallwatch,
    story,
    write,
)


def test_each_fault_of_the_morning_opens_once_and_resolves(morning_messages):
    told = [each for each in story(morning_messages) if each[1] != "updated"]
    assert told == [(c, status) for c in MORNING_CAUSES for status in ("opened", "resolved")]


def test_the_same_bytes_with_three_workers_and_shuffled_files(tmp_path, morning_messages):
    records = morning_records()
    random.Random(1).shuffle(records)
    files = [write(tmp_path / f"{n}.jsonl", records[n::3]) for n in (2, 0, 1)]
    env = os.environ | {"PYTHONHASHSEED": "5"}
    done = stallwatch("replay", *files, "--json", "--workers", 3, env=env)
    assert done.stdout == morning_messages


def test_the_same_bytes_from_a_folder_cut_by_time(tmp_path, morning_messages):
    records = morning_records()
    (tmp_path / "days" / "b").mkdir(parents=True)
    write(tmp_path / "days" / "z.jsonl", records[:6000])
    later = write(tmp_path / "later", records[6000:]).read_bytes()
    (tmp_path / "days" / "b" / "a.jsonl.gz").write_bytes(gzip.compress(later))
    (tmp_path / "days" / ".DS_Store").write_bytes(b"\0\1")
    done = stallwatch("replay", "days", "--json")
    assert done.stdout == morning_messages
    assert "rejected" not in done.stderr


def test_the_same_bytes_in_tiny_batches_spilled_to_disk(
    morning_file, morning_messages, monkeypatch, capfdbinary
):
    monkeypatch.setattr(spill_file, "MOST_IN_MEMORY", 500)
    monkeypatch.setattr(spool, "RECORDS_A_READ", 37)
    monkeypatch.setattr(contents, "RUN", 100)
    replay(Settings(sources=(str(morning_file),)), True, None, False)
    assert capfdbinary.readouterr().out == morning_messages


def test_strays_and_bad_lines_are_reported_apart_and_change_nothing(tmp_path, morning_messages):
    records = morning_records()
    strays = [replace(records[-1], ts=START + years * 365 * DAY) for years in (3, -20)]
    data = write(tmp_path / "in", records[:100] + strays + records[100:]).read_bytes()
    lines = data.splitlines(keepends=True)
    lines.insert(6, b'{"ts": 1, "event": "exploded", "job": "1"}\n')
    done = stallwatch("replay", "-", "--json", input=b"".join(lines))
    assert done.stdout == morning_messages
    assert "rejected stdin:7: " in done.stderr
    assert "left out 2 records stamped far outside the rest" in done.stderr
    assert done.stderr.endswith("4 pages; nothing is still open.\n")


def test_series_that_run_ten_minutes_behind_lose_nothing_and_delay_no_other(
    tmp_path, morning_messages
):
    def of(system, data):
        return [each for each in messages(data) if each["subject"]["system"] == system]

    def untimed(found):
        return [(each["status"], each["summary"], each["started_at"]) for each in found]

    lines = [
        encode(record, record.ts + 10 * MINUTE * (record.subject.system == "sqs"))
        for record in morning_records()
    ]
    (tmp_path / "in.jsonl").write_bytes(b"\n".join(lines))
    done = stallwatch("replay", "in.jsonl", "--json")
    assert "too late" not in done.stderr
    assert untimed(of("sqs", done.stdout)) == untimed(of("sqs", morning_messages))
    for system in ("jobs", "kafka"):
        prompt = of(system, morning_messages)
        assert of(system, done.stdout)[: len(prompt)] == prompt  # then they fall silent first


def test_a_file_that_ends_early_is_not_silence(tmp_path):
    kept = [r for r in morning_records() if r.subject.system != "kafka" or r.ts < START + 2400]
    early = write(tmp_path / "early", [r for r in kept if r.subject.system == "kafka"])
    rest = write(tmp_path / "rest", [r for r in kept if r.subject.system != "kafka"])
    silent = ("source_silent", "opened")
    assert silent not in story(stallwatch("replay", early, rest, "--json").stdout)
    together = write(tmp_path / "together", kept)
    assert silent in story(stallwatch("replay", together, "--json").stdout)


def test_a_subjects_table_that_matches_nothing_is_named(tmp_path):
    (settings := tmp_path / "s.toml").write_text(
        "[[subjects]]\nname='mial'\n[[subjects]]\nname='m*'"
    )
    file = write(tmp_path / "a.jsonl", [depth(START, name="mail")])
    log = stallwatch("replay", file, "--config", settings).stderr
    assert 'name = "mial" matches nothing' in log
    assert "m*" not in log


def test_what_is_open_at_the_end_is_named(tmp_path):
    cut = write(tmp_path / "cut", [r for r in morning_records() if r.ts < START + 56 * MINUTE])
    done = stallwatch("replay", cut, "--since", "2026-03-05T09:10")
    assert "from 2026-03-05 09:10 UTC. 1 page. Still open: workers_stuck on exports" in done.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "in.jsonl: no such file"),
        (b"", "in.jsonl: nothing usable"),
        (b"node_load1 0.5 1772701200000\n", "not understood (node_load1)"),
        (
            b'{"ts":1772701200,"system":"sqs","entity":"a","metric":"wating","value":1}',
            "did you mean waiting?",
        ),
        (b'{"hello": 1}\n', "1 record rejected, the first at in.jsonl:1"),
    ],
)
def test_a_source_that_yields_nothing_is_one_line(tmp_path, content, words):
    if content is not None:
        (tmp_path / "in.jsonl").write_bytes(content)
    assert words in complaint("replay", "in.jsonl")


def test_a_reader_that_leaves_gets_no_traceback(morning_file):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([STALLWATCH, "replay", morning_file], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
