"""What each release stored, as `python -m tests.versions.kept` wrote it."""

import shutil

import pytest

from tests.support.product import messages, stallwatch
from tests.versions.kept import KEPT


@pytest.fixture(params=sorted(folder.name for folder in KEPT.glob("[0-9]*")))
def kept(request, tmp_path):
    return shutil.copytree(KEPT / request.param, tmp_path / "kept")


def test_its_state_carries_on_with_the_open_incident(kept):
    (page,) = messages((kept / "published.jsonl").read_bytes())
    done = stallwatch("run", kept / "afterwards.jsonl.zst", "--state", kept / "state", "--json")
    story = [message for message in messages(done.stdout) if message["id"] == page["id"]]
    assert story[-1]["facts"]["resolution"] == "recovered"
    assert "warning" not in done.stderr
    assert "error" not in done.stderr


def test_its_recording_replays(kept):
    (page,) = messages((kept / "published.jsonl").read_bytes())
    done = stallwatch("replay", kept / "recording", "--json")
    first = messages(done.stdout)[0]
    assert (first["cause"], first["subject"]) == (page["cause"], page["subject"])
    assert "rejected" not in done.stderr
