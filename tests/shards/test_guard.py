"""A bug of ours that one subject meets must not stop the service from judging the rest."""

import logging

import pytest

from stallwatch.demo.recorded import START
from stallwatch.incidents.manager import IncidentManager
from stallwatch.incidents.state import IncidentState
from stallwatch.schemas.settings import Settings
from stallwatch.service.run import run
from stallwatch.shards.guard import Guard
from stallwatch.shards.shard import Shard
from stallwatch.shards.subject_state import SubjectState
from tests.scenarios.harness import incidents
from tests.support.product import busy_queue, messages, write

RECORDS = [
    event
    for name in ("cursed", "mail")
    for event in busy_queue(START, START + 900, blocked_at=START + 400, name=name)
]
PLACES = [
    (SubjectState, "take"),
    (SubjectState, "align"),
    (SubjectState, "judge"),
    (SubjectState, "conclude"),
    (IncidentManager, "_diagnose"),
    (IncidentState, "news"),
]


@pytest.fixture(params=PLACES, ids=lambda place: place[1])
def bug(request, monkeypatch):
    def buggy(self, *arguments):
        if (arguments[0] if owner is IncidentManager else self).subject.name == "cursed":
            raise ZeroDivisionError("a job's secret")
        return sound(self, *arguments)

    owner, name = request.param
    sound = getattr(owner, name)
    monkeypatch.setattr(owner, name, buggy)


def test_the_service_logs_it_once_and_pages_for_the_others(bug, tmp_path, caplog):
    settings = Settings((str(write(tmp_path / "in", RECORDS)),), ("./out",), state="state")
    run(lambda: settings, False, None, None)
    assert {m["subject"]["name"] for m in messages((tmp_path / "out").read_bytes())} == {"mail"}
    (error,) = (each.getMessage() for each in caplog.records if each.levelno == logging.ERROR)
    assert "a bug in judging cursed" in error
    assert "ZeroDivisionError at shards/test_guard.py:" in error
    assert "secret" not in error


def test_a_subject_that_is_alone_in_its_tick(monkeypatch):
    monkeypatch.setattr(SubjectState, "align", lambda *_: 1 / 0)
    shard = Shard(Settings())
    shard.guard = Guard(forgiving=True)
    shard.advance([(START + 1, RECORDS[:1])], START + 1)
    assert [subject.name for subject, _ in shard.guard.take()] == ["cursed"]


def test_anything_else_fails_loudly(bug):
    with pytest.raises(ZeroDivisionError):
        incidents(RECORDS)
