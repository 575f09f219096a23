"""A kafka:// URL, and the clients that reach it."""

import logging
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import (
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from stallwatch.io.kafka.msk import with_iam
from stallwatch.io.urls import Address
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.phrases import listing
from stallwatch.schemas.settings import Settings

C = TypeVar("C")

ANSWER_SECONDS = 10.0
_SECRET = re.compile(r"password|secret|key\.pem|oauthbearer\.config")

# librdkafka repeats each failed connection on stderr. We say it once, in our own words.
_QUIET = logging.getLogger("librdkafka")
_QUIET.addHandler(logging.NullHandler())

_TUNING = {"fetch.wait.max.ms": 200, "fetch.queue.backoff.ms": 50, "group.id": "stallwatch"}
# What losing nothing depends on, so the settings cannot change it. No group is ever joined.
READING = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "allow.auto.create.topics": False,
}


class Layout(NamedTuple):
    partitions: list[int]
    leaderless: list[int]


class Topic:
    def __init__(self, url: str, settings: Settings) -> None:
        self.address = address = Address(url)
        self.name, self.topic = address.name, address.path.strip("/")
        address.refuse_unknown_options()
        if not address.server or not self.topic or "/" in self.topic:
            raise address.mistake("write a topic as kafka://HOST:PORT/TOPIC")
        if address.user or address.password:
            raise address.mistake("put the login in the settings, under [connect.kafka]")
        self._properties = settings.connect.kafka
        address.secrets += [
            str(value) for key, value in self._properties.items() if _SECRET.search(key)
        ]
        self._last_error = ""

    def client(self, kind: Callable[[Any], C], tuning: dict[str, Any], fixed: dict[str, Any]) -> C:
        ours = {"client.id": "stallwatch", "reconnect.backoff.max.ms": 2000, **tuning}
        wiring = {
            "bootstrap.servers": self.address.server,
            "error_cb": self._note,
            "logger": _QUIET,
        }
        try:
            return kind(ours | with_iam(self._properties, self.address) | fixed | wiring)
        except KafkaException as error:
            raise UserError(f"connect.kafka: {self.explain(error.args[0])}") from None

    def consumer(self) -> Consumer:
        return self.client(Consumer, _TUNING, READING)

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error.str().partition(" (after ")[0].rpartition("/bootstrap: ")[2]

    def explain(self, error: KafkaError) -> str:
        """A timeout says nothing, so the last failed connection speaks for it."""
        vague = (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._MSG_TIMED_OUT)
        text = error.str()
        if error.code() in (*vague, KafkaError._ALL_BROKERS_DOWN):
            text = f"no broker answers: {self._last_error}" if self._last_error else "no answer"
        return self.address.explain(Exception(text))

    def layout(self, consumer: Consumer) -> Layout:
        """Like `offsets`, this raises ConnectionError with the reason."""
        found = self._ask(consumer, lambda: consumer.list_topics(self.topic, ANSWER_SECONDS))
        described = found.topics[self.topic]
        if described.error and described.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            every = self._ask(consumer, lambda: consumer.list_topics(timeout=ANSWER_SECONDS))
            others = sorted(name for name in every.topics if not name.startswith("_"))
            known = f"; it has {listing(others, 5)}" if others else ""
            raise ConnectionError(f"the cluster has no topic {self.topic!r}{known}")
        if described.error:
            raise ConnectionError(self.explain(described.error))
        numbers = sorted(described.partitions)
        return Layout(numbers, [n for n in numbers if described.partitions[n].leader < 0])

    def identity(self, admin: AdminClient) -> str | None:
        """What changes when the topic is made anew. None if the brokers do not say."""
        asked = admin.describe_topics(TopicCollection([self.topic]), request_timeout=ANSWER_SECONDS)
        failure = asked[self.topic].exception()
        admin.poll(0)  # or its events would pile up
        found = None if failure else asked[self.topic].result().topic_id
        return str(found) if found and found.get_most_significant_bits() else None

    def offsets(
        self, consumer: Consumer, partitions: list[int], since: float | None = None
    ) -> dict[int, int]:
        """Each partition's end or, given a time, its first offset since then (negative if none)."""
        moment = OFFSET_END if since is None else max(int(since * 1000), 0)
        asked = [TopicPartition(self.topic, number, moment) for number in partitions]
        if not asked:
            return {}
        answers = self._ask(consumer, lambda: consumer.offsets_for_times(asked, ANSWER_SECONDS))
        for answer in answers:
            if answer.error:
                raise ConnectionError(f"partition {answer.partition}: {self.explain(answer.error)}")
        return {answer.partition: answer.offset for answer in answers}

    def _ask(self, consumer: Consumer, question: Callable[[], C]) -> C:
        try:
            return question()
        except KafkaException as error:
            if not consumer.assignment():
                consumer.consume(1000, 0)  # runs the callbacks that tell why
            raise ConnectionError(self.explain(error.args[0])) from None
