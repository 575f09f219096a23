"""A Kafka topic, only ever read. Bytewax's own source skips expired offsets without a word."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from confluent_kafka import TopicPartition
from msgspec.structs import replace

from stallwatch.formats.decoder import Decoder
from stallwatch.io.kafka.reading import bounds, messages_until
from stallwatch.io.kafka.topic import Topic
from stallwatch.schemas.policy import HOUR
from stallwatch.schemas.records import Batch
from stallwatch.schemas.settings import Settings
from stallwatch.sources.feed import Feed
from stallwatch.sources.kafka.feed import KafkaFeed, decoded, stamp_of

# A Kafka timestamp further than this from the record's own time marks a backfill or a bad clock.
LONGEST_DELAY = HOUR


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
