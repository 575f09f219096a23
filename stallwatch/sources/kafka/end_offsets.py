"""Keeps asking the brokers where a topic ends. Only their answer tells quiet from cut off."""

import math
import threading
import time

from confluent_kafka.admin import AdminClient

from stallwatch.io.kafka.reading import LAYOUT_SECONDS, EndOffsets, end_offsets
from stallwatch.io.kafka.topic import Topic
from stallwatch.schemas.settings import Time


class EndOffsetPoller:
    def __init__(self, topic: Topic, timing: Time) -> None:
        """It asks once or twice a second, and just as a tick can close, since a page may wait."""
        self.latest: EndOffsets | None = None
        self.problem: str | None = None
        self._topic, self._grace = topic, timing.grace
        self._interval = timing.tick / max(2, math.ceil(timing.tick))
        self.identity: tuple[str | None, float] = (None, 0)  # and when it was asked for
        self._consumer, self._admin = topic.consumer(), topic.client(AdminClient, {}, {})
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name=topic.name, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        layout, layout_due = None, 0.0
        while not self._closed.is_set():
            if layout is None or time.monotonic() >= layout_due:
                layout, layout_due = None, time.monotonic() + LAYOUT_SECONDS
            try:
                found = end_offsets(self._topic, self._consumer, layout)
                if layout is None:
                    self.identity = (self._topic.identity(self._admin), found.asked_at)
                self.latest = found
            except ConnectionError as error:
                layout, self.problem = None, str(error)
            else:
                layout, self.problem = found.layout, None
                if layout.leaderless:
                    self.problem = f"partition {layout.leaderless[0]} has no leader"
                self._consumer.consume(1000, 0)  # or its events would pile up
            self._closed.wait((self._grace - time.time()) % self._interval + 0.002)
        self._consumer.close()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(timeout=1)  # a broker that hangs must not hold up a shutdown
