"""A first run learns from the past, and tells only what still matters."""

from stallwatch.incidents.correlator import Correlator
from stallwatch.schemas.settings import Settings
from stallwatch.shards.shard import Shard
from tests.scenarios.harness import pages, told_by
from tests.scenarios.world import EPOCH, HOUR, MINUTE, Load, simulate, sqs

USUAL = Load(rate=0.1, workers=4, service=4)
START = 4 * HOUR


def told(records):
    shard, correlator = Shard(Settings()), Correlator(Settings(), publish_from=EPOCH + START)
    return told_by(shard, correlator, records)


def test_a_habit_that_was_learned_from_the_past_is_told():
    rounds = [(9 * MINUTE, USUAL.but(workers=0)), (MINUTE, USUAL.but(workers=30))] * 30
    opened = [m for m in told(sqs(simulate(*rounds))) if m.status == "opened"]
    assert [(m.cause, m.findings[0].detector) for m in opened] == [("long_wait", "long_wait")]


def test_a_queue_that_was_removed_hours_ago_pages_nobody_but_a_recent_silence_does():
    records = sqs(simulate((5 * HOUR, USUAL)), "kept") + sqs(simulate((HOUR, USUAL)), "removed")
    records += sqs(simulate((START - 20 * MINUTE, USUAL)), "lost")
    assert [page.subject.name for page in pages(told(records))] == ["lost"]
