"""`stallwatch demo --to`: plays the simulation into a topic at real speed."""

import logging
import time
from contextlib import closing

from stallwatch.demo.simulation import FIRST_FAULT, STEP, morning
from stallwatch.flows.control import Control
from stallwatch.formats.native import encode
from stallwatch.io.signals import stop_on_signals
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings
from stallwatch.service.record_stores import key_of

log = logging.getLogger(__name__)

LEAD_IN = 15.0  # seconds of good health before the first fault, when played live


def play_into(url: str, settings: Settings) -> None:
    from stallwatch.destinations.kafka import Entry, TopicWriter

    if not url.startswith("kafka://"):
        raise UserError("--to: the demo plays into a topic, kafka://HOST:PORT/TOPIC")
    control = Control()
    with closing(TopicWriter(url, settings)) as writer, stop_on_signals(control):
        log.info("Playing a simulated morning into %s; expect a page in 3 min", writer.name)
        start = (time.time() + LEAD_IN - FIRST_FAULT) // STEP * STEP
        due: list[Entry] = []
        for end, records in morning(start):
            if end > time.time():
                try:
                    writer.write(due)
                except ConnectionError as error:
                    raise UserError(f"{writer.name}: {error}") from None
                due = []
            while end > time.time() and not control.stopping:
                time.sleep(0.1)
            if control.stopping:
                return
            due += [Entry(key_of(record), encode(record), end) for record in records]
