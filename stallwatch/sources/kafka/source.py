"""A Kafka topic, only ever read. Bytewax's own source skips expired offsets without a word."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
from confluent_kafka import Consumer, TopicPartition
from msgspec.structs import replace

from stallwatch.formats.decoder import Decoder
from stallwatch.io.kafka.reading import MESSAGES_A_READ, bounds, messages_until
from stallwatch.io.kafka.topic import Topic
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.records import Batch
from stallwatch.schemas.settings import Settings
from stallwatch.sources.backfill import SAMPLE_RECORDS, Estimate, Trial, starts
from stallwatch.sources.feed import Feed
from stallwatch.sources.kafka.feed import (
    KafkaFeed,
    all_decoded,
    decoded,
    split_bulk,
    stamps_of,
)

# A Kafka timestamp further than this from the record's own time marks a backfill or a bad clock.
LONGEST_DELAY = HOUR
# Records. A small sample errs on the slow side, but a first run has 150 µs for each of so many.
LITTLE = 1_000_000


def history(url: str, settings: Settings, decoder: Decoder, since: float | None) -> Iterator[Batch]:
    """All that the topic held when we began."""
    topic = Topic(url, settings)
    decoder = _for_cluster(topic, settings, decoder)
    with closing(topic.consumer()) as consumer:
        firsts, ends = bounds(topic, consumer, since)
        if leaderless := firsts.keys() - ends.keys():
            raise topic.address.mistake(f"partition {min(leaderless)} has no leader")
        consumer.assign([TopicPartition(topic.topic, n, first) for n, first in firsts.items()])
        now, messages = time.time(), messages_until(ends, topic, consumer)
        while some := list(islice(messages, MESSAGES_A_READ)):
            yield from _dated(some, decoder, now, now + settings.time.grace)


def _dated(messages: list[Any], decoder: Decoder, now: float, latest: float) -> Iterator[Batch]:
    """A record arrives with its message if that is believable, and else at its own time."""
    found, rest = split_bulk(stamps_of(messages), messages, decoder)
    for columns in found:
        is_prompt = (abs(columns.times - columns.arrived) <= LONGEST_DELAY) & (
            columns.arrived <= latest
        )
        if on_time := columns[is_prompt]:
            yield Batch([], float(on_time.arrived.max()), [on_time])
        if others := columns[~is_prompt]:
            yield Batch([], None, [others])
    for stamp, message in rest:
        records = decoded(message, decoder, min(stamp, now))
        limit = LONGEST_DELAY if stamp <= latest else -1
        if prompt := [record for record in records if abs(record.ts - stamp) <= limit]:
            yield Batch(prompt, stamp)
        if len(prompt) < len(records):
            yield Batch([record for record in records if abs(record.ts - stamp) > limit])


def follow(
    url: str, settings: Settings, decoder: Decoder, since: float | None, position: Any
) -> Feed:
    """A first start needs the topic at once, to catch a typo. A restart waits for it."""
    topic = Topic(url, settings)
    consumer = topic.consumer()
    if position is None:
        firsts, _ = bounds(topic, consumer, since)
        position = None, [(number, offset, None) for number, offset in firsts.items()]
    decoder = _for_cluster(topic, settings, decoder)
    return KafkaFeed(topic, consumer, decoder, settings.time, position)


def estimates(
    url: str, settings: Settings, decoder: Decoder, trial: Trial
) -> Generator[Estimate, None, None]:
    """Offsets tell how many messages there are, and the newest of those what each one costs."""
    topic = Topic(url, settings)
    with closing(topic.consumer()) as consumer:
        oldest, ends = bounds(topic, consumer, 0)
        held = {number: range(oldest[number], end) for number, end in ends.items()}
        newest, seconds_each = _sample(topic, consumer, held, decoder, trial)
        consumer.unassign()  # or each question would wait behind a fetch
        for start in starts(newest) if seconds_each else ():
            firsts = topic.offsets(consumer, list(ends), start)
            messages = sum(ends[n] - first for n, first in firsts.items() if first >= 0)
            yield Estimate(start, messages * seconds_each)


def _sample(
    topic: Topic, consumer: Consumer, held: dict[int, range], decoder: Decoder, trial: Trial
) -> tuple[float, float]:
    """The time of the newest message, and the seconds that one takes."""
    now, each = time.time(), 1
    while True:  # more each time, since a message may hold one record or a whole scrape
        tails = {number: offsets[-each:] for number, offsets in held.items() if offsets}
        consumer.assign([TopicPartition(topic.topic, n, tail.start) for n, tail in tails.items()])
        found = [*messages_until({n: tail.stop for n, tail in tails.items()}, topic, consumer)]
        arrived = np.minimum(stamps_of(found), now)
        columns, rest = split_bulk(arrived, found, decoder)
        records = all_decoded(rest, decoder) + [one for each in columns for one in each.samples()]
        size = max(len(records), len(found))
        in_all = size * sum(map(len, held.values())) / max(1, len(found))
        wanted = SAMPLE_RECORDS if in_all > LITTLE else SAMPLE_RECORDS / 30
        if size >= wanted / 2 or all(len(offsets) <= each for offsets in held.values()):
            break
        each = math.ceil(each * wanted / max(size, len(tails)))
    if not found:
        return now, 0
    began = time.monotonic()
    all_decoded(split_bulk(arrived, found, decoder)[1], decoder)  # now that it knows their series
    decoding = time.monotonic() - began
    # Taking a message from the client costs about as much as decoding it.
    return float(arrived.max()), (2 * decoding + trial(records)) / len(found)


def _for_cluster(topic: Topic, settings: Settings, decoder: Decoder) -> Decoder:
    cluster = topic.address.stated_cluster
    return decoder.with_settings(replace(settings.input, cluster=cluster)) if cluster else decoder
