"""Reads an alerts topic from its start, and keeps a group's offsets without joining the group."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from stallwatch.io.kafka.reading import LAYOUT_SECONDS, bounds, end_offsets, messages_until
from stallwatch.io.kafka.topic import ANSWER_SECONDS, READING, Topic
from stallwatch.schemas.settings import Settings

Offsets = dict[int, int]  # by partition, the next to read


class TopicRecord(NamedTuple):
    partition: int
    offset: int
    value: bytes
    headers: list[tuple[str, bytes | None]] | None = None


class AlertsReader:
    def __init__(self, url: str, settings: Settings, group: str = "stallwatch") -> None:
        self._topic = topic = Topic(url, settings)
        self.name = topic.name
        self.position: Offsets = {}
        self.problem: str | None = None
        # Reading again what is still there is safe, since messages are deduplicated.
        fixed = READING | {"group.id": group, "auto.offset.reset": "earliest"}
        self._consumer = topic.client(Consumer, {}, fixed)
        self._survey_due = 0.0

    def place(self, record: TopicRecord) -> str:
        return f"{self.name}, partition {record.partition}, offset {record.offset}"

    def backlog(self) -> Iterator[TopicRecord]:
        """All that the topic holds now."""
        starts, ends = bounds(self._topic, self._consumer, None)
        if leaderless := starts.keys() - ends.keys():
            raise self._topic.address.mistake(f"partition {min(leaderless)} has no leader")
        self._consumer.assign(self._partitions(starts))
        yield from _records(messages_until(ends, self._topic, self._consumer))
        self.position = ends
        self._consumer.unassign()

    def news(self) -> list[TopicRecord]:
        """What has come since the backlog or the last call. It waits a moment for some."""
        if time.monotonic() >= self._survey_due:
            self._end_offsets()
            self._survey_due = time.monotonic() + LAYOUT_SECONDS
        messages: list[Any] = []
        for message in self._consumer.consume(10_000, 0.2):
            if not (error := message.error()):
                messages.append(message)
                self.position[message.partition() or 0] = (message.offset() or 0) + 1
            elif error.code() != KafkaError._PARTITION_EOF:
                self.problem = self._topic.explain(error)
        return list(_records(messages))

    def _end_offsets(self) -> None:
        try:
            layout = end_offsets(self._topic, self._consumer).layout
        except ConnectionError as error:
            self.problem = str(error)
        else:
            self.problem = "a partition has no leader" if layout.leaderless else None
            if len(layout.partitions) != len(self._consumer.assignment()):
                starts = {n: self.position.get(n, OFFSET_BEGINNING) for n in layout.partitions}
                self._consumer.assign(self._partitions(starts))

    def committed(self) -> Offsets:
        try:
            found = self._consumer.committed(self._partitions(self.position), 3 * ANSWER_SECONDS)
        except KafkaException as error:
            why = self._topic.explain(error.args[0])
            raise self._topic.address.mistake(f"cannot read our group's offsets: {why}") from None
        return {each.partition: each.offset for each in found if each.offset >= 0}

    def commit(self, offsets: Offsets) -> None:
        try:
            self._consumer.commit(offsets=self._partitions(offsets), asynchronous=False)
        except KafkaException as error:
            raise ConnectionError(self._topic.explain(error.args[0])) from None

    def _partitions(self, offsets: Offsets) -> list[TopicPartition]:
        return [TopicPartition(self._topic.topic, n, offset) for n, offset in offsets.items()]

    def close(self) -> None:
        self._consumer.close()


def _records(messages: Iterable[Any]) -> Iterator[TopicRecord]:
    """Without tombstones, with which an incident is deleted from a compacted topic."""
    return (
        TopicRecord(m.partition(), m.offset(), m.value(), m.headers())
        for m in messages
        if m.value()
    )
