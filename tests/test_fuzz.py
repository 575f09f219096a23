"""Whatever is given to a parser of ours, it gives a result or a clear error."""

import json
import os
import random
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from backports import zstd
from msgspec.structs import replace

from stallwatch.cli.config import load_settings
from stallwatch.cli.options import moment
from stallwatch.destinations.journal import Journal, Notified
from stallwatch.destinations.opening import open_destinations
from stallwatch.destinations.receivers import KINDS
from stallwatch.destinations.receivers.kind import Notice
from stallwatch.destinations.wire import as_json, cloudevents_headers
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.native import encode
from stallwatch.formats.tally import Tally
from stallwatch.intake.recorded_run import RecordedRun
from stallwatch.intake.segments import segments_in
from stallwatch.io.kafka.topic import Topic
from stallwatch.io.urls import Address, public_name
from stallwatch.reader import Sieve
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input
from stallwatch.schemas.records import Sample
from stallwatch.schemas.settings import Settings
from stallwatch.shards.policies import policy_for
from stallwatch.sources.opening import refuse_merging
from stallwatch.tuning.labels import read_labels
from tests.formats.test_bad_input import ODD_VALUES, with_bytes_changed
from tests.scenarios.harness import incidents
from tests.support.product import busy_queue, depth, morning_records, stallwatch, write

TRIES = int(os.environ.get("FUZZ", "200"))
TOML_VALUES = [
    *("0", "-1", "1e308", "inf", "nan", "9" * 30, "9" * 5000, "true", "1979-05-27", "07:32:00"),
    *('""', '"x"', '"~nobody/x"', r'"\u0000"', '"${}"', '"["', '"0s"', '"9999999999w"'),
    *("[]", "[[]]", "[1]", "[{}]", "{}", "{a = {}}", "[" * 2000 + "]" * 2000),
]
URLS = [
    b"kafka://a:9092,b:9092/metrics?cluster=prod",
    b"postgresql://app:hunter2@[::1]:5432/shop?table=jobs&interval=15s&queues=a*,b",
    b"webhook+http://app:hunter2@localhost:8443/hook?token=hunter2",
    b"alertmanager+http://localhost:9093",
]


def variants(seeds, *changes):
    chance = random.Random(0)
    for _ in range(TRIES):
        yield chance.choice([with_bytes_changed, *changes])(chance.choice(seeds), chance)


def test_settings(tmp_path, monkeypatch):
    def with_another_value(data, chance):
        at = chance.choice([*re.finditer(rb"(?m)(?<== )(.+$|\"[^\"]*\")", data)])
        return data[: at.start()] + chance.choice(TOML_VALUES).encode() + data[at.end() :]

    docs = (Path(__file__).parents[1] / "docs").rglob("*.md")
    seeds = sorted(s for d in docs for s in re.findall(rb"(?s)```toml\n(.*?)```", d.read_bytes()))
    accepted, path = 0, tmp_path / "settings.toml"
    for data in variants([s.replace(b"${", b"$${") for s in seeds], *[with_another_value] * 3):
        path.write_bytes(data)
        with suppress(UserError):
            settings = load_settings(path)
            policy_for(replace(depth(0).subject, name="billing-1"), settings)
            Decoder(settings.input, Tally())
            accepted += 1
    assert 0 < accepted < TRIES


def test_urls_and_times():
    """Nothing here connects."""
    for data in variants(URLS):
        url = os.fsdecode(data.replace(b"\0", b"@"))
        with suppress(UserError):
            public_name(url)
            address = Address(url)
            address.port(1), address.seconds("interval", 1), address.globs("queues", "*").match("a")
        with suppress(UserError):
            Topic(url, Settings())
        with suppress(UserError):
            refuse_merging([url, url + "x"])
        with suppress(UserError):
            open_destinations([url], Settings())
    for data in variants([b"1h30m", b"7 days", b"2026-03-05T10:00+01:00", b"0001-01-01"]):
        with suppress(ValueError):
            assert moment(os.fsdecode(data)) < 1e12


def test_labels():
    seeds = [
        b"start,end,subject,cause\n2026-03-05T10:00:00Z,2026-03-05T11:00:00Z,mail,workers_stuck\n",
        b'Faults\n\nStart;End;Subject\n05/03/2026 10:00;15/03/2026 11:00;"a;b"\n1772704800;;mail\n',
    ]
    for data in variants(seeds):
        with suppress(UserError):
            assert all(each.start <= each.end for each in read_labels(data, "f", Input(), Tally()))


def test_incident_messages_and_all_that_is_made_of_them(morning_messages):
    def with_a_value_changed(data, chance):
        message = json.loads(data)
        part = chance.choice([message, *(v for v in message.values() if v and type(v) is dict)])
        part[chance.choice([*part])] = chance.choice([*ODD_VALUES, "0001-01-01T00:00:00+23:00"])
        return json.dumps(message).encode()

    taken = 0
    for data in variants(morning_messages.splitlines(), with_a_value_changed, with_a_value_changed):
        if message := Sieve(lambda place, reason: None).take(data, "here"):
            taken += 1
            assert json.loads(as_json(message))["id"] == message.id
            cloudevents_headers(message)
            Journal(None).note("there", message.id, Notified(message.seq, [message]))
            for kind in KINDS.values():
                kind.request(Notice(message, [], datetime.now(UTC), "c2VjcmV0"))
    assert 0 < taken < TRIES


def test_the_folder_of_a_recording(tmp_path):
    stallwatch("run", write(tmp_path / "in", busy_queue(1.7e9, 1.7e9 + 6)), "--record", "kept")
    (segment,) = segments_in(tmp_path / "kept")
    lines, packed = zstd.decompress(segment.recording.read_bytes()), segment.checkpoint.read_bytes()
    marks = b"".join(line for line in lines.splitlines(True) if b'"job"' not in line)

    def play(recording, checkpoint):
        segment.recording.write_bytes(recording)
        segment.checkpoint.write_bytes(checkpoint)
        rerun = RecordedRun([segment], Tally(), None)
        with suppress(UserError):
            while batch := rerun.next():
                assert all(abs(tick) < 1e11 for tick, _ in batch.ticks)
                assert batch.clock < 1e11

    for data in variants([lines, marks]):
        play(zstd.compress(data), packed)
    for data in variants([zstd.compress(lines)]):
        play(data, packed)
    for data in variants([packed]):
        play(zstd.compress(lines), data)


@pytest.mark.parametrize("seed", range(TRIES // 200))
def test_wild_records_break_no_stage_and_no_saved_state(seed):
    """Each is well formed, so no reader stops it. Here no guard hides a fault."""

    def wild(record):
        if chance.random() > share:
            return record
        ts = record.ts + chance.choice([0, 0, 0, -1e-6, 59, 599, -599, -9e4, -1.7e9])
        if isinstance(record, Sample):
            value = chance.choice([0, -1, 1e-300, 1e100, -1e100, 2.0**63, 0.5])
            other = chance.choice(samples).series
            part = chance.choice(["signal", "form", "labels", "instance", "subject"])
            series = replace(record.series, **{part: getattr(other, part)})
            return Sample(ts, chance.choice([record.series, series]), value)
        if hasattr(record, "job"):
            steps = ["queued", "started", "succeeded", "failed", "dead", "cancelled"]
            run_at, attempt = (
                chance.choice([None, 0, ts + 1, 4e9]),
                chance.choice([0, 1, 10**9 - 1]),
            )
            return replace(
                record, ts=ts, event=chance.choice(steps), run_at=run_at, attempt=attempt
            )
        return record

    chance, records = random.Random(seed), morning_records()
    samples, share = [r for r in records if isinstance(r, Sample)], [0.05, 0.002, 0.5][seed % 3]
    decoder, arrivals = Decoder(Input(), Tally()), {}
    read = [(r.ts, new) for r in records for new in decoder.message(encode(wild(r)), "", r.ts)]
    arrivals = {id(record): at for at, record in read}
    told = incidents(
        [r for _, r in read], delay=lambda r: arrivals[id(r)] - r.ts, restart_every=200
    )
    assert all(Sieve(pytest.fail).take(as_json(message), "") for message in told)
