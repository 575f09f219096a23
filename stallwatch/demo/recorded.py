"""`stallwatch demo`: replays recordings from the fault lab, one after another."""

import logging
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO, cast

from msgspec.structs import replace

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.intake.spool import Spool
from stallwatch.replay.replay import replay_spool
from stallwatch.replay.report import ReportFile
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Batch, JobEvent, Record, Sample, Subject, records_of
from stallwatch.schemas.settings import Settings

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
        yield Batch(
            list(map(move, records_of(batch.records))), batch.arrived and batch.arrived + shift
        )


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
    messages, _ = replay_spool(spool, settings, tally, as_json, file.recorder if file else None)
    if file:
        file.write(messages)
    log.info("Now try your own: stallwatch replay prometheus+http://localhost:9090 --since 7d")
