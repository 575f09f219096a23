import json
import subprocess
import time

from rigs.process import STALLWATCH, wait_until
from stallwatch.demo.recorded import START
from stallwatch.formats.native import encode
from stallwatch.intake.segments import segments_in
from stallwatch.schemas.policy import MINUTE
from tests.support.product import (
    busy_queue,
    complaint,
    morning_records,
    stallwatch,
    story,
    write,
)


def test_a_recording_is_small_replays_alike_and_is_never_overwritten_unasked(
    tmp_path, morning_file, morning_messages
):
    stallwatch("record", morning_file, "--to", "saved.zst")
    saved = (tmp_path / "saved.zst").read_bytes()
    assert len(saved) < morning_file.stat().st_size / 10
    assert stallwatch("replay", "saved.zst", "--json").stdout == morning_messages
    assert "add --force" in complaint("record", morning_file, "--to", "saved.zst")
    assert "no such file" in complaint("record", "typo", "--to", "saved.zst", "--force")
    assert (tmp_path / "saved.zst").read_bytes() == saved


def test_a_recorder_that_is_killed_leaves_what_it_had_with_arrival_times(tmp_path):
    events, path = list(busy_queue(START, START + 10)), tmp_path / "saved.jsonl.zst"
    began = time.time()
    with subprocess.Popen([STALLWATCH, "record", "-", "--to", path], stdin=-1) as recorder:
        recorder.stdin.write(b"".join(encode(event) + b"\n" for event in events))
        recorder.stdin.flush()
        wait_until(lambda: path.exists() and path.stat().st_size, "the first flush", 60)
        recorder.kill()
    stallwatch("record", path, "--to", "plain.jsonl")
    header, *lines = map(json.loads, (tmp_path / "plain.jsonl").read_text().splitlines())
    assert header == {"stallwatch_recording": 1}
    assert [line["ts"] for line in lines] == [event.ts for event in events]
    assert all(line["arrived"] > began for line in lines)


def run_in_parts(tmp_path, *minutes):
    """The morning, with a restart at each of these minutes. Returns what each run published."""
    published = []
    for minute in minutes:
        part = write(
            tmp_path / "in", [r for r in morning_records() if r.ts <= START + minute * MINUTE]
        )
        options = ["--state", "state", "--record", "kept", "--json"]
        published.append(stallwatch("run", part, *options).stdout)
    return published


def test_a_run_is_reproduced_across_restarts_with_the_settings_that_it_had(tmp_path):
    config = tmp_path / "stallwatch.toml"
    config.write_text("""
        connect.kafka.sasl.password = "hunter2"
        [[subjects]]
        name = "exports"
        labels.team = "billing"
        mute = [{ start = "01:00", end = "02:00" }]
    """)
    published = b"".join(run_in_parts(tmp_path, 55, 110))
    assert b"billing" in published
    config.write_text("defaults.ignore = true")
    assert stallwatch("replay", "kept", "--json", "--workers", 2).stdout == published
    assert stallwatch("replay", "kept", "--json", "--config", config).stdout == b""
    kept = [segment.load().settings for segment in segments_in(tmp_path / "kept")]
    assert "hunter2" not in repr(kept)


def test_old_segments_are_dropped_and_the_rest_still_reproduces(tmp_path):
    (tmp_path / "stallwatch.toml").write_text("record_bytes = 1000")
    first, second, third = run_in_parts(tmp_path, 55, 66, 110)
    assert len(segments_in(tmp_path / "kept")) == 2
    assert ("consumers_stopped", "opened") in story(third)
    replayed = stallwatch("replay", "kept", "--json").stdout
    assert replayed.endswith(third)
    assert (second + third).endswith(replayed)
    assert first not in replayed
