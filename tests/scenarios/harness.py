"""Runs records through both stages, as the dataflow does, without the engine."""

from collections import defaultdict
from math import ceil

from stallwatch.incidents.correlator import Correlator
from stallwatch.schemas.settings import Override, Settings
from stallwatch.shards.shard import NO_SHARD, Shard, shard_for
from tests.scenarios.world import EPOCH


def incidents(records, settings=None, *, delay=lambda record: 0, restart_every=None, tap=None):
    """The messages for records that arrive `delay` after their own time.

    With `restart_every`, both stages are saved and restored after that many ticks.
    """
    settings = settings or Settings()
    tick, ticks = settings.time.tick, defaultdict(list)
    for record in records:
        if shard_for(record.subject) != NO_SHARD:
            ticks[ceil((record.ts + delay(record)) / tick) * tick].append(record)
    shard, desk, messages = Shard(settings, None, tap), Correlator(settings, None), []
    for number, (end, arrived) in enumerate(sorted(ticks.items()), start=1):
        for _, published in desk.advance(shard.advance([(end, arrived)], end), end):
            messages += published
        if restart_every and number % restart_every == 0:
            shard, desk = Shard(settings, shard.snapshot()), Correlator(settings, desk.snapshot())
    return messages


def pages(messages):
    """The message with which each incident first paged."""
    first = {}
    for message in messages:
        if message.severity != "info" and message.status != "resolved":
            first.setdefault(message.id, message)
    return list(first.values())


def configured(name="*", **values):
    return Settings(subjects=(Override(name=name, values=values),))


def the_page(messages, cause, by=None, resolves=True):
    """The only page, once it is clear that it kept its cause. `by` is in seconds from EPOCH."""
    (page,) = pages(messages)
    story = [message for message in messages if message.id == page.id]
    assert {message.cause for message in story if message.severity != "info"} == {cause}
    assert by is None or page.at.timestamp() - EPOCH <= by
    assert (story[-1].status == "resolved") == resolves
    assert [message.seq for message in story] == list(range(len(story)))
    return page
