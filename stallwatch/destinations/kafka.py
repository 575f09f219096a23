"""Writes to a Kafka topic, and checks every delivery, which Bytewax's own sink does not."""

import logging
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from stallwatch.destinations.marks import SOURCES, have_a_source_in_common, source_marks
from stallwatch.destinations.wire import as_json, cloudevents_headers, from_json
from stallwatch.formats.limits import MALFORMED
from stallwatch.io.kafka.alerts_topic import AlertsReader
from stallwatch.io.kafka.topic import ANSWER_SECONDS, Topic
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)

# Bytes. A topic that refuses less is set up wrongly, so the message is kept. A larger one would
# block those behind it for ever.
ANY_TOPIC = 500_000
_TUNING = {
    "compression.type": "gzip",  # the one that every client can read
    "partitioner": "murmur2_random",  # Java's, so that other tools find a key where they expect
    "enable.idempotence": True,
    "message.timeout.ms": int(ANSWER_SECONDS * 1500),
}
_WRITING = {"acks": "all", "delivery.report.only.error": False}


class Entry(NamedTuple):
    key: bytes
    value: bytes
    stamp: float = 0  # zero for now
    headers: Any = ()


class TopicWriter:
    def __init__(self, url: str, settings: Settings) -> None:
        self._topic = Topic(url, settings)
        self.name = self._topic.name
        self._producer: Producer | None = None

    def connect(self) -> Producer:
        """Makes the topic if it is missing. Like `write`, this raises ConnectionError."""
        if self._producer is None:
            admin, name = self._topic.client(AdminClient, {}, {}), self._topic.topic
            try:
                # Asking for all topics, since a broker may make one that is asked for by name.
                if name not in admin.list_topics(timeout=ANSWER_SECONDS).topics:
                    admin.create_topics([NewTopic(name)], request_timeout=30)[name].result()
                    log.info("%s: made the topic", self.name)
            except KafkaException as error:
                admin.poll(0)  # runs the callbacks that tell why
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise ConnectionError(self._topic.explain(error.args[0])) from None
            self._producer = self._topic.client(Producer, _TUNING, _WRITING)
        return self._producer

    def write(self, entries: Iterable[Entry]) -> None:
        producer, failures = self.connect(), []

        def delivered(error: KafkaError | None, sent: Any) -> None:
            if error and error.code() == KafkaError.MSG_SIZE_TOO_LARGE and len(sent) > ANY_TOPIC:
                log.error("%s: dropped a message that is too large for the topic", self.name)
            elif error:
                failures.append(error)

        try:
            for key, value, stamp, headers in entries:
                if len(producer) >= 10_000:
                    producer.flush()
                if failures:
                    break
                at = int(stamp * 1000)
                producer.produce(
                    self._topic.topic,
                    value,
                    key,
                    on_delivery=delivered,
                    timestamp=at,
                    headers=dict(headers),
                )
            producer.flush()  # ends by message.timeout.ms
        except KafkaException as error:
            failures.append(error.args[0])
        if failures:
            self.close()  # the next try starts afresh, and finds a topic that was deleted
            raise ConnectionError(self._topic.explain(failures[0]))

    def close(self) -> None:
        if self._producer is not None:
            self._producer.purge()
            self._producer = None


class AlertsTopic(TopicWriter):
    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        self._url, self._settings = url, settings
        self._marks = source_marks(settings.sources)

    def send(self, messages: list[Incident]) -> None:
        mark = {SOURCES: self._marks}
        self.write(
            Entry(m.id.encode(), as_json(m), 0, cloudevents_headers(m) | mark) for m in messages
        )

    def published(self) -> list[Incident]:
        """The last message of each incident from a service that had a source of ours."""
        latest: dict[str, Incident] = {}
        with closing(AlertsReader(self._url, self._settings)) as reader:
            for record in reader.backlog():
                marks = dict(record.headers or ()).get(SOURCES) or b""
                if not have_a_source_in_common(self._marks, marks.decode(errors="replace")):
                    continue
                with suppress(*MALFORMED):
                    message = from_json(record.value)
                    if latest.get(message.id, message).seq <= message.seq:
                        latest[message.id] = message
        return sorted(latest.values(), key=lambda message: message.at)
