"""Follows every partition of one topic, each with its own clock."""

import logging
import math
import time
from collections import defaultdict, deque
from itertools import compress, count, groupby
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.limits import MAX_MESSAGE_BYTES, MESSAGE_TOO_LARGE
from stallwatch.io.kafka.reading import MESSAGES_A_READ, EndOffsets
from stallwatch.io.kafka.topic import Topic
from stallwatch.schemas.columns import Columns, Floats
from stallwatch.schemas.records import Batch, Record
from stallwatch.schemas.settings import Time
from stallwatch.sources.kafka.end_offsets import EndOffsetPoller
from stallwatch.sources.kafka.watermark import PartitionClock

log = logging.getLogger(__name__)


# Records that wait for a slower partition. Pausing drops what was prefetched, so it is kept rare.
MOST_AHEAD = 200_000

# The topic's id and, for each partition, its number, next offset and clock.
Position = tuple[str | None, list[tuple[int, int, float | None]]]
Arrival = tuple[float, Any]  # a message, and when it counts as having come


def stamps_of(messages: list[Any]) -> Floats:
    """A message without a timestamp is treated as one from the future: it moves no clock."""
    stamps = map(itemgetter(1), map(Message.timestamp, messages))
    milliseconds = np.fromiter(stamps, np.int64, len(messages))
    return np.where(milliseconds >= 0, milliseconds / 1000, math.inf)


def decoded(message: Any, decoder: Decoder, now: float) -> list[Record]:
    if not (value := message.value()):
        return []
    place = f"{message.topic()}/{message.partition()} offset {message.offset()}"
    if len(value) > MAX_MESSAGE_BYTES:
        decoder.tally.reject(place, MESSAGE_TOO_LARGE)
        return []
    return decoder.message(value, place, now, (message.key() or b"").decode(errors="replace"))


def split_bulk(
    arrived: Floats, messages: list[Any], decoder: Decoder
) -> tuple[list[Columns], list[Arrival]]:
    """What can be read so, and the rest."""
    columns, left = decoder.columns([each.value() or b"" for each in messages], arrived)
    return columns, [(arrived.item(place), messages[place]) for place in left]


def all_decoded(arrivals: list[Arrival], decoder: Decoder) -> list[Record]:
    values = [message.value() or b"" for _, message in arrivals]
    return decoder.messages(values, lambda n: decoded(arrivals[n][1], decoder, arrivals[n][0]))


class _Partition(PartitionClock[Any]):
    def __init__(self, grace: float, offset: int, clock: float | None) -> None:
        super().__init__(grace, -math.inf if clock is None else clock)
        self.offset = offset  # of the next message from the consumer
        self.target: tuple[int, float] | None = None  # an end to reach, and when it was the end
        self.lost_from: int | None = None
        self.rewound_at = -math.inf  # when we last started at its oldest record
        self.error: str | None = None
        self.paused = False
        self.first_clock = self.clock
        self.ahead: deque[tuple[float, int]] = deque()  # each read's clock, and records until then
        self.records = 0


class KafkaFeed:
    def __init__(
        self, topic: Topic, consumer: Consumer, decoder: Decoder, timing: Time, position: Position
    ) -> None:
        self.name = topic.name
        self.missed, self.gapless = False, True
        self._topic, self._consumer, self._decoder, self._timing = topic, consumer, decoder, timing
        self._partitions: dict[int, _Partition] = {}
        self._batches: list[Batch] = []
        self._identity, places = position
        self._identified_at = 0.0
        for number, offset, clock in places:
            self._assign(number, offset, clock)
        self.clock = min(partition.clock for partition in self._partitions.values())
        self._end_offsets: EndOffsets | None = None
        self._end_poller = EndOffsetPoller(topic, timing)

    @property
    def problem(self) -> str | None:
        errors = (partition.error for partition in self._partitions.values())
        return self._end_poller.problem or next(filter(None, errors), None)

    def read(self) -> list[Batch]:
        now = time.time()
        if (found := self._end_poller.latest) and found is not self._end_offsets:
            self._update_partitions(found)
        # A saved offset means nothing until we know that the topic is still the same one.
        messages: list[Any] = (
            self._consumer.consume(MESSAGES_A_READ, 0) if self._end_offsets else []
        )
        by_partition = defaultdict[Any, list[Any]](list)
        for number, run in groupby(messages, Message.partition):
            by_partition[number] += run
        for number, own in by_partition.items():
            if number in self._partitions:
                self._take(number, own, now)
        for partition in self._partitions.values():
            if partition.target and partition.offset >= partition.target[0]:
                self._decode(partition, *partition.at_end(partition.target[1], now))
                partition.target = partition.error = None
        self.clock = max(self.clock, min(each.clock for each in self._partitions.values()))
        self._apply_backpressure()
        batches, self._batches = self._batches, []
        return batches

    def _take(self, number: int, messages: list[Any], now: float) -> None:
        first = 0
        for place in compress(count(), map(Message.error, messages)):
            self._take_records(self._partitions[number], messages[first:place], now)
            self._on_event(self._partitions[number], messages[place], messages[place].error())
            first = place + 1
        self._take_records(self._partitions[number], messages[first:], now)

    def _take_records(self, partition: _Partition, messages: list[Any], now: float) -> None:
        if not messages:
            return
        if partition.lost_from is not None:
            self._report_gap(partition, messages[0])
        partition.offset, partition.error = messages[-1].offset() + 1, None
        self._decode(partition, *partition.take(stamps_of(messages), messages, now))

    def _decode(self, partition: _Partition, arrived: Floats, messages: list[Any]) -> None:
        columns, rest = split_bulk(arrived, messages, self._decoder)
        if len(rest) < len(messages):  # even with no columns, so that it does not seem idle
            self._batches.append(Batch([], float(arrived.max()), columns))
            partition.records += self._batches[-1].size
        for _, same_tick in groupby(rest, lambda each: math.ceil(each[0] / self._timing.tick)):
            records = all_decoded(group := list(same_tick), self._decoder)
            partition.records += len(records)
            self._batches.append(Batch(records, group[0][0]))

    def _update_partitions(self, found: EndOffsets) -> None:
        self._end_offsets = found
        for number in sorted(set(found.layout.partitions) - self._partitions.keys()):
            log.info("%s: partition %d was added", self.name, number)
            self._assign(number, OFFSET_BEGINNING, self.clock)
        for number in sorted(self._partitions.keys() - set(found.layout.partitions)):
            log.warning("%s: partition %d is gone; was the topic made anew?", self.name, number)
            self._consumer.incremental_unassign([TopicPartition(self._topic.topic, number)])
            del self._partitions[number]
        self._check_topic_id(*self._end_poller.identity)
        for number, end in found.ends.items():
            partition = self._partitions[number]
            if partition.target is None or end <= partition.target[0]:
                partition.target = (end, found.asked_at)

    def _check_topic_id(self, identity: str | None, asked_at: float) -> None:
        """A new topic of the old name may be past our offsets already, and then no read fails."""
        if identity and self._identity not in (None, identity):
            log.warning("%s was made anew; reading it from its start", self.name)
            for number, partition in list(self._partitions.items()):
                if partition.rewound_at < self._identified_at:
                    self._rewind(number)
        if identity:
            self._identity, self._identified_at = identity, asked_at

    def _rewind(self, number: int) -> None:
        partition, self.missed = self._partitions[number], True
        self._decode(partition, *partition.at_end(-math.inf, time.time()))
        self._consumer.incremental_unassign([TopicPartition(self._topic.topic, number)])
        self._assign(number, OFFSET_BEGINNING, partition.clock)

    def _assign(self, number: int, offset: int, clock: float | None) -> None:
        self._partitions[number] = _Partition(self._timing.grace, offset, clock)
        if offset == OFFSET_BEGINNING:
            self._partitions[number].rewound_at = time.time()
        self._consumer.incremental_assign([TopicPartition(self._topic.topic, number, offset)])

    def _on_event(self, partition: _Partition, message: Any, error: KafkaError) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            if partition.lost_from is not None:
                self._report_gap(partition, message)
            partition.offset = message.offset()  # past markers of transactions, too
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._rewind(message.partition())
            self._partitions[message.partition()].lost_from = partition.offset
        else:
            partition.error = f"partition {message.partition()}: {self._topic.explain(error)}"

    def _report_gap(self, partition: _Partition, message: Any) -> None:
        wanted, oldest, partition.lost_from = partition.lost_from or 0, message.offset(), None
        what = (
            f"offsets {wanted} to {oldest - 1} were deleted before they were read"
            if 0 <= wanted < oldest
            else f"offset {wanted} does not exist any more; reading again from {oldest}"
        )
        log.warning("%s: partition %d: %s", self.name, message.partition(), what)

    def _apply_backpressure(self) -> None:
        """Pauses partitions that run ahead of the slowest one that can be read."""
        cut_off = self._end_offsets.layout.leaderless if self._end_offsets else []
        readable = {n: p for n, p in self._partitions.items() if not p.error and n not in cut_off}
        slowest = min((each.clock for each in readable.values()), default=math.inf)
        for number, partition in readable.items():
            ahead = partition.ahead
            if not ahead or ahead[-1][1] != partition.records:
                ahead.append((partition.clock, partition.records))
            while len(ahead) > 1 and ahead[1][0] <= slowest:
                ahead.popleft()
            waiting = (partition.records - ahead[0][1]) * len(readable)
            pause = waiting > (MOST_AHEAD / 2 if partition.paused else MOST_AHEAD)
            # What it read ahead before a restart still waits, and would grow with each restart.
            pause |= partition.first_clock > slowest + self._timing.grace
            if (pause := pause and partition.clock > slowest) != partition.paused:
                partition.paused = pause
                switch = self._consumer.pause if pause else self._consumer.resume
                switch([TopicPartition(self._topic.topic, number)])

    def position(self) -> Position:
        return self._identity, [
            (number, each.held[0][1].offset() if each.held else each.offset, each.clock)
            for number, each in self._partitions.items()
        ]

    def close(self) -> None:
        self._end_poller.close()
        self._consumer.close()
