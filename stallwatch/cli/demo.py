"""`stallwatch demo`."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO, cast

from msgspec.structs import replace

from stallwatch.cli.replay import replay_spool
from stallwatch.cli.report import ReportFile
from stallwatch.cli.simulation import FIRST_FAULT, STEP, morning
from stallwatch.destinations.records import key_of
from stallwatch.flows.control import Control
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.native import encode
from stallwatch.formats.tally import Tally
from stallwatch.intake.spool import Spool
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Batch, JobEvent, Record, Sample, Subject
from stallwatch.schemas.settings import Settings
from stallwatch.service.stopping import stop_on_signals

log = logging.getLogger(__name__)

START = datetime(2026, 3, 5, 9, tzinfo=UTC).timestamp()
APART = 45 * MINUTE
RECORDINGS = {
    "shop": "sidekiq_threads_blocked",
    "newsletter": "sidekiq_burst",
    "billing": "table_poison_row",
    "accounts": "sidekiq_class_raises",
    "events": "kafka_broker_killed",
}
"""Copies from the fault lab, by the cluster name that each is given here."""
REPORT = Path("stallwatch-demo.html")
LEAD_IN = 15.0  # seconds of good health before the first fault, when played live


def moved(batches: list[Batch], cluster: str, start: float) -> Iterator[Batch]:
    """A recording as if it had begun at `start` in a cluster of its own."""
    shift = start - batches[0].records[0].ts // MINUTE * MINUTE

    @cache
    def renamed(subject: Subject) -> Subject:
        name = cluster if subject.name == subject.cluster else subject.name
        return Subject(subject.system, cluster, name)

    def move(record: Record) -> Record:
        if isinstance(record, Sample):
            series = replace(record.series, subject=renamed(record.subject))
            return Sample(record.ts + shift, series, record.value)
        record = replace(record, ts=record.ts + shift, subject=renamed(record.subject))
        if isinstance(record, JobEvent) and record.run_at:
            record.run_at += shift
        return record

    for batch in batches:
        yield Batch(list(map(move, batch.records)), batch.arrived and batch.arrived + shift)


def show(as_json: bool, report: Path | None) -> None:
    if report is None and not as_json and os.access(".", os.W_OK):
        report = REPORT
    file = ReportFile(report) if report else None
    log.info(
        "Five recordings of real Sidekiq, PostgreSQL and Kafka, played one after another. Four "
        "hold a fault, and in one a burst drains by itself. No rules or thresholds are set."
    )
    settings, tally = Settings(), Tally()
    spool = Spool(settings.time.tick)
    for place, (cluster, name) in enumerate(RECORDINGS.items()):
        with (files(__package__) / "recordings" / f"{name}.jsonl.zst").open("rb") as stream:
            batches = list(Decoder(settings.input, tally).file(cast(BinaryIO, stream), name, START))
        spool.add(moved(batches, cluster, START + place * APART))
    messages = replay_spool(spool, settings, tally, as_json, file.recorder if file else None)
    if file:
        file.write(messages)
    log.info("Now try your own: stallwatch replay prometheus+http://localhost:9090 --since 7d")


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
