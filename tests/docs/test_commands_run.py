"""Each page's commands that need no server, in order, on stand-ins for the reader's own files."""

import json
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner

from stallwatch.cli.main import stallwatch
from tests.destinations.incidents import message, saved
from tests.docs.generate import ROOT
from tests.docs.test_docs import PAGES, commands
from tests.support.product import depth, write

TIMES = range(1772701200, 1772703000, 60)
WRITTEN = ("--write", "--write-labels")


def needs_no_server(words):
    """A colon marks a URL or a receiver, and an absolute path what a service has left."""
    is_live = any(":" in word or word.startswith("/") or word == "-" for word in words)
    has_placeholder = any(word[:4].isupper() for word in words)
    asks_the_service = words[:1] == ["explain"] and not any(".jsonl" in word for word in words)
    return len(words) > 1 and not (is_live or has_placeholder or asks_the_service)


def make_stand_in(path, option):
    path.parent.mkdir(exist_ok=True)
    if path.name.startswith(("alerts", "incidents")):
        saved(path, [message("a")])
    elif option == "--labels":
        path.write_text("start,end,subject\n")
    elif path.suffix == ".toml":
        path.write_text("[defaults]\npause = 200")
    elif path.suffix == ".csv":
        path.write_text("time,value\n" + "".join(f"{ts},1\n" for ts in TIMES))
    elif path.suffix == ".json":
        points = [{"Timestamp": ts, "Sum": 1} for ts in TIMES]
        path.write_text(json.dumps({"Label": "NumberOfMessagesSent", "Datapoints": points}))
    elif path.name == "groups.txt":
        head = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID"
        path.write_text(f"{head}\nbilling orders 0 5 7 2 - - -\n")
    elif ".jsonl" in path.suffixes:
        write(path, map(depth, TIMES))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(map(needs_no_server, commands(page.read_text())))],
    ids=lambda page: page.stem,
)
def test_a_pages_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    Path("lab").symlink_to(ROOT / "lab")
    for words in filter(needs_no_server, commands(page.read_text())):
        for option, word in pairwise(words):
            if option not in WRITTEN and not Path(word).exists():
                make_stand_in(Path(word + "a.jsonl" * word.endswith("/")), option)
        done = CliRunner().invoke(stallwatch, words, catch_exceptions=False)
        assert done.exit_code == 0, (words, done.output)
