"""`replay --report` and `incidents`."""

import random

import pytest
from msgspec.structs import replace

from stallwatch.destinations.wire import as_json
from tests.scenarios.harness import incidents
from tests.support.product import complaint, messages, stallwatch, write
from tests.web.pages import data_of, healthy, stopped


def test_one_recording_gives_one_report_whatever_the_workers_and_order(tmp_path):
    records = stopped() + healthy()
    write(tmp_path / "a.jsonl", records)
    random.Random(1).shuffle(records)
    write(tmp_path / "b.jsonl", records)
    (tmp_path / "labels.csv").write_text(
        "start,end,subject\n2026-01-05 00:30,2026-01-05 00:45,mail"
    )
    for name, workers in (("a", 1), ("b", 3)):
        flags = ["--labels", "labels.csv", "--report", f"{name}.html", "--workers", workers]
        stallwatch("replay", f"{name}.jsonl", *flags, cwd=tmp_path)
    html = (tmp_path / "a.html").read_bytes()
    assert html == (tmp_path / "b.html").read_bytes()
    assert data_of(html)["score"]["figures"][0][:2] == ["Caught", "1 of 1"]


def test_a_report_never_replaces_a_recording(tmp_path):
    recording = write(tmp_path / "a.jsonl", healthy(minutes=3))
    before = recording.read_bytes()
    assert "only an .html file is replaced" in complaint("replay", recording, "--report", recording)
    assert recording.read_bytes() == before


@pytest.fixture(scope="module")
def alerts():
    """One incident that is over and one that is open, delivered twice."""
    past = incidents(stopped())
    named = replace(past[0].subject, name="\x1b[2Jorders")
    return 2 * [replace(past[0], id="0pen", subject=named), *past]


def test_incidents_are_listed_once_each_with_the_open_ones_last(alerts):
    lines = b"\n".join([*map(as_json, alerts), b"not a message"])
    done = stallwatch("incidents", "-", input=lines)
    _, past, still_open = done.stdout.decode().splitlines()
    assert "resolved after" in past
    assert alerts[-2].summary in past
    assert "OPEN" in still_open
    assert "\\x1b[2Jorders" in still_open
    assert f"rejected stdin:{len(alerts) + 1}" in done.stderr
    assert "1 open incident, 1 resolved." in done.stderr


def test_json_gives_each_incidents_latest_message(alerts, tmp_path):
    file = tmp_path / "alerts.jsonl"
    file.write_bytes(b"\n".join(map(as_json, alerts)))
    listed = messages(stallwatch("incidents", file, "--json").stdout)
    assert [(m["id"], m["seq"]) for m in listed] == [(alerts[-1].id, alerts[-1].seq), ("0pen", 0)]
    for flags in (["--open"], ["--since", "2026-02-01"]):
        assert messages(stallwatch("incidents", file, "--json", *flags).stdout) == listed[1:]


def test_a_file_of_metrics_is_not_taken_for_a_clean_record(tmp_path):
    assert "holds no incidents" in complaint("incidents", write(tmp_path / "a", healthy(minutes=2)))
