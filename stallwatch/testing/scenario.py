"""Runs records through both stages, as the dataflow does, without the engine."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import ceil
from typing import Any

from stallwatch.incidents.correlator import Correlator
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.records import Element, Record
from stallwatch.schemas.settings import Override, Settings
from stallwatch.shards.shard import NO_SHARD, Shard, shard_for
from stallwatch.shards.subject_state import StepListener
from stallwatch.testing.collectors import EPOCH


def incidents(
    records: Iterable[Record],
    settings: Settings | None = None,
    *,
    delay: Callable[[Record], float] = lambda record: 0,
    restart_every: int | None = None,
    tap: StepListener | None = None,
) -> list[Incident]:
    """The messages for records that arrive `delay` after their own time.

    With `restart_every`, both stages are saved and restored after that many ticks.
    """
    settings = settings or Settings()
    tick, ticks = settings.time.tick, defaultdict[float, list[Element]](list)
    for record in records:
        if shard_for(record.subject) != NO_SHARD:
            ticks[ceil((record.ts + delay(record)) / tick) * tick].append(record)
    shard, correlator, messages = Shard(settings, None, tap), Correlator(settings, None), []
    for number, (end, arrived) in enumerate(sorted(ticks.items()), start=1):
        for _, published in correlator.advance(shard.advance([(end, arrived)], end), end):
            messages += published
        if restart_every and number % restart_every == 0:
            shard, correlator = (
                Shard(settings, shard.snapshot()),
                Correlator(settings, correlator.snapshot()),
            )
    return messages


def pages(messages: Iterable[Incident]) -> list[Incident]:
    """The message with which each incident first paged."""
    first: dict[str, Incident] = {}
    for message in messages:
        if message.severity != "info" and message.status != "resolved":
            first.setdefault(message.id, message)
    return list(first.values())


def configured(name: str = "*", **values: Any) -> Settings:
    """Settings with one [[subjects]] table."""
    return Settings(subjects=(Override(name=name, values=values),))


def the_page(
    messages: Sequence[Incident], cause: str, by: float | None = None, resolves: bool = True
) -> Incident:
    """The only page, once it is clear that it kept its cause. `by` is in seconds from EPOCH."""
    paged = pages(messages)
    assert len(paged) == 1, f"pages: {[each.summary for each in paged]}"
    page = paged[0]
    own = [message for message in messages if message.id == page.id]
    causes = {message.cause for message in own if message.severity != "info"}
    assert causes == {cause}, f"causes: {causes}"
    at = page.at.timestamp() - EPOCH
    assert by is None or at <= by, f"it paged at {at:.0f} s"
    assert (own[-1].status == "resolved") == resolves, f"it was last {own[-1].status}"
    assert [message.seq for message in own] == list(range(len(own)))
    return page
