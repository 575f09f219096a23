"""What `inspect` and `replay` say of the subjects that they met."""

from stallwatch.cli.inspect import Census
from stallwatch.replay.totals import subjects_words
from stallwatch.schemas.records import Batch, Subject
from stallwatch.schemas.settings import Settings
from tests.scenarios.harness import configured
from tests.scenarios.world import group, sample


def test_a_configured_memory_limit_is_not_asked_for():
    def blind_to(settings):
        census, worker = Census(settings), Subject("worker", "prod", "mailer")
        census.take([Batch([sample(worker, 0, "memory_bytes", 1e8)])], False)
        return list(census.cannot_find(worker))

    assert blind_to(Settings()) == ["memory_cliff"]
    assert blind_to(configured("mailer", memory_limit=2**30)) == []


def test_a_group_and_its_topics_are_one_subject():
    records = group(60, lambda t: 1, lambda t, partition: 1)
    assert subjects_words({record.subject for record in records}) == "1 subject"
