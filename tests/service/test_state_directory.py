"""Which directory a service without --state takes, and what it needs to find there."""

import gc
import sqlite3
from contextlib import closing

import pytest

from stallwatch.folders import claim
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings
from stallwatch.service.default_state import OWNER, default_directory, note_owner
from stallwatch.service.run import run
from tests.support.product import depth, write

A, B, C = "kafka://localhost:9092/a", "redis://:old@localhost", "http://localhost:1/metrics"


def start(*sources, to=("pagerduty:",)):
    """Returns the directory, and the sources of the start that made its state."""
    settings = Settings(sources=sources, to=to)
    folder = default_directory(settings)
    folder.mkdir(parents=True, exist_ok=True)
    if not (manifest := folder / "manifest.json").exists():
        manifest.write_text(" ".join(sources))
    note_owner(folder, settings)
    return folder, tuple(manifest.read_text().split())


def test_the_state_follows_a_service_through_changes_of_sources_and_passwords():
    changes = [(A,), (A, B), (B.replace("old", "new"), A), (B, C), (C,)]
    assert {start(*sources)[1] for sources in changes} == {(A,)}
    assert start(A)[1] == (A,) and start(A)[0] != start(C)[0]


def test_one_from_the_first_release_follows_too():
    (start(A, B)[0] / OWNER).unlink()
    assert start(A, B, C)[1] == (A, B)


def test_a_start_that_failed_does_not_keep_it_from_following():
    start(A)
    with claim(start(A)[0]):
        claim(default_directory(Settings(sources=(A, B), to=("pagerduty:",)))).close()
    assert start(A, B)[1] == (A,)


def test_that_of_another_service_is_not_taken():
    with claim(start(A)[0]):
        assert start(A, B)[1] == (A, B)
    assert start(A, C, to=())[1] == (A, C)


def other_tables(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE other (n)")


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (other_tables, "is damaged"),
    ],
)
def test_a_state_without_its_journal_is_refused_each_time(tmp_path, harm, words):
    def run_once():
        run(lambda: Settings(sources=("in",), state="state"), True, None, None)

    write(tmp_path / "in", [depth(1.7e9)])
    run_once()
    gc.collect()  # which frees the directory
    harm(tmp_path / "state" / "journal.sqlite3")
    for _ in range(2):
        with pytest.raises(UserError, match=f"journal.sqlite3 {words}"):
            run_once()
        gc.collect()
