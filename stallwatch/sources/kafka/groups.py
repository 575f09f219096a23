"""Consumer groups' offsets, asked of a Kafka cluster. No group is joined or changed."""

import re
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition, admin

from stallwatch.io.kafka.topic import Topic
from stallwatch.schemas.records import ALL_QUEUES, Form, Record, Sample, Series, Subject, System
from stallwatch.schemas.vocabulary import Queue
from stallwatch.sources.polled_feed import PolledFeed
from stallwatch.sources.poller import CONNECT_TIMEOUT, Poller, ReadRequest, read_once

Partition = tuple[str, int]
_K = TypeVar("_K")

_REFUSED = re.compile("authenticat|authoriz|certificate", re.IGNORECASE)


class Groups(Poller):
    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request, interval=15)
        self._chosen = self.address.given("groups")
        self._globs = self.address.globs("groups", "*")
        self.address.refuse_unknown_options()
        if not self.address.server or self.address.path.strip("/"):
            raise self.address.mistake("write kafka+groups://HOST:PORT, and choose with ?groups=")
        offsets = f"kafka://{self.address.server}/__consumer_offsets"
        self._cluster = Topic(offsets, request.settings)  # for its way of making a client
        self._client: Any = None

    def check(self) -> None:
        self._names()

    def poll(self) -> Iterator[list[Record]]:
        names, ask = self._names(), {"request_timeout": CONNECT_TIMEOUT}
        if not names:
            self.request.tally.note(f"{self.address.name}: no consumer group was found")
        members = _answered(self._client.describe_consumer_groups(names, **ask)) if names else {}
        asked: dict[str, Future[Any]] = {}
        for name in names:  # the client takes one group a call
            group = [ConsumerGroupTopicPartitions(name)]
            asked |= self._client.list_consumer_group_offsets(group, **ask)
        commits = {
            name: {
                (each.topic, each.partition): each.offset
                for each in answer.topic_partitions
                if each.offset >= 0 and not each.error
            }
            for name, answer in _answered(asked).items()
        }
        # After the commits, so that no lag is negative.
        partitions = {partition for offsets in commits.values() for partition in offsets}
        ends = self._offsets(partitions & self._with_leaders(), "latest")
        oldest = self._offsets(set(ends), "earliest")
        sample = partial(self._sample, time.time())
        records: list[Record] = [
            *(sample(name, Queue.WORKERS, len(group.members)) for name, group in members.items()),
            *(sample(ALL_QUEUES, Queue.END_OFFSET, at, part) for part, at in ends.items()),
            *(sample(ALL_QUEUES, Queue.OLDEST_OFFSET, at, part) for part, at in oldest.items()),
        ]
        for name, offsets in commits.items():
            for part, offset in offsets.items():
                records.append(sample(name, Queue.COMMITTED_OFFSET, offset, part))
                if part in ends:
                    records.append(sample(name, Queue.WAITING, max(0, ends[part] - offset), part))
        yield self.counted(records, "Kafka consumer groups")

    def close(self) -> None:
        self._client = None

    def _names(self) -> list[str]:
        if self._client is None:
            self._client = self._cluster.client(admin.AdminClient, {}, {})
        asked = self._client.list_consumer_groups(request_timeout=CONNECT_TIMEOUT)
        failure: Any = asked.exception()
        self._client.poll(0)  # runs the callbacks that tell why
        listed = None if failure else asked.result()
        if not listed or (listed.errors and not listed.valid):
            why = self._cluster.explain(listed.errors[0] if listed else failure.args[0])
            raise self.address.mistake(why) if _REFUSED.search(why) else ConnectionError(why)
        # Each run of the console consumer leaves a group behind, which nobody means to resume.
        names = (group.group_id for group in listed.valid if self._globs.match(group.group_id))
        return sorted(n for n in names if self._chosen or not n.startswith("console-consumer-"))

    def _with_leaders(self) -> set[Partition]:
        """The client would wait for a missing leader, and then fail the other partitions too."""
        topics = self._client.list_topics(timeout=CONNECT_TIMEOUT).topics.values()
        return {(t.topic, p.id) for t in topics for p in t.partitions.values() if p.leader >= 0}

    def _offsets(self, partitions: set[Partition], which: str) -> dict[Partition, int]:
        if not partitions:
            return {}
        spec = getattr(admin.OffsetSpec, which)()  # type: ignore[attr-defined]
        request = {TopicPartition(*partition): spec for partition in sorted(partitions)}
        answers = _answered(self._client.list_offsets(request, request_timeout=CONNECT_TIMEOUT))
        return {(p.topic, p.partition): a.offset for p, a in answers.items() if a.offset >= 0}

    def _sample(
        self, now: float, name: str, signal: str, value: int, part: Partition | None = None
    ) -> Sample:
        labels = (("partition", str(part[1])), ("topic", part[0])) if part else ()
        series = Series(Subject(System.GROUP, self.cluster, name), signal, Form.LEVEL, "", labels)
        return Sample(now, series, float(value))


def _answered(futures: Mapping[_K, Future[Any]]) -> dict[_K, Any]:
    """A forbidden group or topic is left out. If all fail, the poll has."""
    answers = {key: future.result() for key, future in futures.items() if not future.exception()}
    if futures and not answers:
        error: Any = next(iter(futures.values())).exception()
        raise ConnectionError(error.args[0].str() if isinstance(error, KafkaException) else error)
    return answers


history, follow = partial(read_once, Groups), partial(PolledFeed, Groups)
