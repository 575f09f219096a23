"""A Kafka topic, only ever read. Bytewax's own source skips expired offsets without a word."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from msgspec.structs import replace

from stallwatch.formats.decoder import Decoder
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.records import Batch
from stallwatch.schemas.settings import Settings
from stallwatch.sources.feed import Feed
from stallwatch.sources.kafka.end_offsets import end_offsets
from stallwatch.sources.kafka.feed import MESSAGES_A_READ, KafkaFeed, decoded, stamp_of
from stallwatch.sources.kafka.topic import ANSWER_SECONDS, Topic

# A Kafka timestamp further than this from the record's own time marks a backfill or a bad clock.
LONGEST_DELAY = HOUR
PATIENCE = 3 * ANSWER_SECONDS


def history(url: str, settings: Settings, decoder: Decoder, since: float | None) -> Iterator[Batch]:
    """All that the topic held when we began."""
    topic = Topic(url, settings)
    decoder = _for_cluster(topic, settings, decoder)
    with closing(topic.consumer()) as consumer:
        starts, ends = bounds(topic, consumer, since)
        if leaderless := starts.keys() - ends.keys():
            raise topic.address.mistake(f"partition {min(leaderless)} has no leader")
        consumer.assign([TopicPartition(topic.topic, n, start) for n, start in starts.items()])
        now = time.time()
        for message in messages_until(ends, topic, consumer):
            stamp = stamp_of(message)
            records = decoded(message, decoder, min(stamp, now))
            limit = LONGEST_DELAY if stamp <= now + settings.time.grace else -1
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
        starts, _ = bounds(topic, consumer, since)
        position = None, [(number, offset, None) for number, offset in starts.items()]
    decoder = _for_cluster(topic, settings, decoder)
    return KafkaFeed(topic, consumer, decoder, settings.time, position)


def _for_cluster(topic: Topic, settings: Settings, decoder: Decoder) -> Decoder:
    cluster = topic.address.stated_cluster
    return Decoder(replace(settings.input, cluster=cluster), decoder.tally) if cluster else decoder


def bounds(
    topic: Topic, consumer: Consumer, since: float | None
) -> tuple[dict[int, int], dict[int, int]]:
    """Where to start in every partition, and the end of each that has a leader."""
    for retries_left in reversed(range(5)):  # a topic that was just made takes a moment to appear
        began = time.monotonic()
        try:
            found = end_offsets(topic, consumer)
            recent = {} if since is None else topic.offsets(consumer, list(found.ends), since)
            break
        except ConnectionError as error:
            if not retries_left or time.monotonic() - began > 1:
                raise topic.address.mistake(str(error)) from None
            time.sleep(0.3)
    starts = dict.fromkeys(found.layout.partitions, OFFSET_BEGINNING)
    starts |= {n: offset if offset >= 0 else found.ends[n] for n, offset in recent.items()}
    return starts, found.ends


def messages_until(ends: dict[int, int], topic: Topic, consumer: Consumer) -> Iterator[Any]:
    unfinished, last_heard = set(ends), time.monotonic()
    while unfinished:
        messages: list[Any] = consumer.consume(MESSAGES_A_READ, 0.05)
        if not messages and time.monotonic() - last_heard > PATIENCE:
            raise topic.address.mistake(topic.explain(KafkaError(KafkaError._TIMED_OUT)))
        for message in messages:
            number, error = message.partition(), message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise topic.address.mistake(topic.explain(error))
            if error or message.offset() + 1 >= ends[number]:
                unfinished.discard(number)
            if not error and message.offset() < ends[number]:
                yield message
        if messages:
            last_heard = time.monotonic()
