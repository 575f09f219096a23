"""One cluster may use the whole limit of subjects, and what is past it does not go unsaid."""

import pytest

from stallwatch.replay.replay import replay
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings
from stallwatch.shards import shard
from stallwatch.testing import HOUR, MINUTE, Subject, incidents, pages, sample
from tests.support.product import write

LIMIT = 2 * shard.SHARDS


@pytest.fixture(autouse=True)
def limit(monkeypatch):
    monkeypatch.setattr(shard, "MOST_SUBJECTS", LIMIT)


def fleet(size, start=0, end=10 * MINUTE):
    """The last of its queues has stalled."""
    return [
        sample(Subject("sidekiq", "prod", f"q{n:02}"), now, signal, now * (n == LIMIT - 1))
        for now in range(start, end, MINUTE)
        for n in range(size)
        for signal in ("waiting", "oldest_age")
    ]


def test_one_cluster_fills_it():
    assert [page.subject.name for page in pages(incidents(fleet(LIMIT)))] == [f"q{LIMIT - 1}"]


def test_past_it_an_incident_is_open_until_the_refusals_have_ended():
    messages = incidents(fleet(LIMIT + 1) + fleet(1, 10 * MINUTE, 2 * HOUR), restart_every=9)
    opened, resolved = (each for each in messages if each.cause == "monitor_blind")
    assert f"such as q{LIMIT} (sidekiq, prod)" in opened.summary
    assert (opened.severity, resolved.status) == ("critical", "resolved")


def test_past_it_a_replay_fails(tmp_path):
    settings = Settings((str(write(tmp_path / "in", fleet(LIMIT + 1))),))
    with pytest.raises(UserError, match="more subjects than the limit"):
        replay(settings, True, None, False)
