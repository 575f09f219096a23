"""Where a topic ends, and reading up to there."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError

from stallwatch.io.kafka.topic import ANSWER_SECONDS, Layout, Topic

LAYOUT_SECONDS = 5.0
PATIENCE = 3 * ANSWER_SECONDS
MESSAGES_A_READ = 2000


class EndOffsets(NamedTuple):
    asked_at: float
    layout: Layout
    ends: dict[int, int]


def end_offsets(topic: Topic, consumer: Consumer, layout: Layout | None = None) -> EndOffsets:
    asked_at = time.time()
    layout = layout or topic.layout(consumer)
    led = [number for number in layout.partitions if number not in layout.leaderless]
    return EndOffsets(asked_at, layout, topic.offsets(consumer, led))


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
