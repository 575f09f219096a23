"""Recordings of real faults, replayed with default settings against the injector's labels."""

from importlib.resources import files

import pytest

from lab.judge import mismatches, replay
from lab.labels import read_label
from lab.recording import FOLDER, recordings


@pytest.mark.parametrize("recording", recordings(), ids=lambda recording: recording.name)
def test_a_fault_gives_one_right_page_and_a_harmless_run_gives_none(recording):
    assert mismatches(read_label(recording.labels), replay(recording)) == []


def test_the_demo_plays_these_recordings_unchanged():
    bundled = list((files("stallwatch.demo") / "recordings").iterdir())
    assert bundled
    assert all(copy.read_bytes() == (FOLDER / copy.name).read_bytes() for copy in bundled)


def test_the_recordings_are_all_here_and_small():
    labels = [read_label(recording.labels) for recording in recordings()]
    assert sum(label is not None for label in labels) >= 16
    assert labels.count(None) >= 7
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 10_000_000
