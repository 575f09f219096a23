import contextlib
import gzip
import json
import math
import random

import pytest
from msgspec import msgpack

from stallwatch.formats.framing import compression, fast_path, files, messages
from stallwatch.formats.native import encode
from stallwatch.schemas.errors import UserError
from tests.formats.reading import NOW, Read, lines
from tests.formats.test_formats import POINTS
from tests.formats.test_jobs import QUEUED, STARTED, change
from tests.formats.test_recordings import HEADER, recorded
from tests.formats.writers import WRITERS

GOOD = {"ts": NOW, "job": "1", "event": "queued"}
SEEDS = [
    data if isinstance(data, bytes) else data.encode()
    for data in (
        *(write(POINTS) for write in WRITERS.values()),
        HEADER + recorded(NOW) * 2,
        lines(change("c", 0, QUEUED), change("u", 5, STARTED), change("d", 9, before=STARTED)),
        lines({"type": "task-sent", "uuid": "u", "timestamp": NOW, "eta": None, "name": "a"}),
        lines({"Attributes": {"QueueArn": "a:b:c:d:e:f", "ApproximateNumberOfMessages": "1"}}),
        lines({"Label": "NumberOfMessagesSent", "Datapoints": [{"Timestamp": NOW, "Sum": 1}]}),
        "id;queued_at;started_at;attempt;status\n1;15/03/2026 10:00;15/03/2026 10:01;1;done\n",
        "2026-03-15T10:00:00.000Z pid=7 tid=x class=Mail jid=j1 elapsed=0.4 INFO: done\n",
    )
]
ODD_VALUES = [None, True, -1, 1e308, 10**30, math.nan, "", "x", "\ud800", [], [[]], {}, {"a": {}}]
ODD_BYTES = [
    b'"',
    b"{",
    b"}",
    b"[",
    b",",
    b"\n",
    b"\r",
    b"\x00",
    b"\xff",
    b"\\",
    b"9" * 30,
    b"-",
    b" ",
]


def with_bytes_changed(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice(ODD_BYTES) + data[at + rng.choice([0, 1, 5, 50]) :]
    return data


def with_a_value_changed(data, rng):
    def changed(value):
        if isinstance(value, dict | list) and value and rng.random() < 0.9:
            key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
            value[key] = changed(value[key])
            return value
        return rng.choice(ODD_VALUES)

    try:
        values = [json.loads(line) for line in data.splitlines()]
    except ValueError:
        return with_bytes_changed(data, rng)
    return lines(*changed([*values, *json.loads(json.dumps(values))]) or []).encode()


def damaged(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        with contextlib.suppress(TypeError):  # the list of lines itself was replaced
            yield rng.choice([with_bytes_changed, with_a_value_changed])(rng.choice(SEEDS), rng)


@pytest.mark.parametrize("seed", range(3))
def test_damage_raises_only_user_errors_and_leaves_sound_records(seed):
    for data in damaged(seed, 500):
        records = Read(data, as_message=True).records
        with contextlib.suppress(UserError):
            records += Read(data).records
        for record in records:
            assert math.isfinite(record.ts + getattr(record, "value", 0))
            assert msgpack.decode(msgpack.encode(record), type=type(record)) == record
            assert encode(record)


def test_the_fast_path_reads_as_the_general_reader_does(monkeypatch):
    def outcomes():
        for data in [*SEEDS, *damaged(7, 500)]:
            read = Read(data, as_message=True)
            yield data, read.records, read.tally.rejects, read.tally.samples, read.tally.formats

    def refuse(line):
        raise ValueError

    with_short_cut = list(outcomes())
    for reader in ("_read_event", "_read_point"):
        monkeypatch.setattr(fast_path, reader, refuse)
    for short, ordinary in zip(with_short_cut, outcomes(), strict=True):
        assert short == ordinary


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ('{"ts": 1, "job": "1", "event": "que', "ends early"),
        ('{"ts": 1, "job": "1", "event": "queued",}', "a comma before"),
        (json.dumps({"ts": NOW, "event": "queued"}), "'job' is missing"),
        (json.dumps(GOOD | {"event": "begun"}), "'begun' is not one of"),
        (json.dumps(GOOD | {"ts": "yesterday"}), "'yesterday'"),
        (json.dumps(GOOD | {"kind": "x" * 5000}), "limit of 4,096 characters"),
        (
            json.dumps(
                {"name": "a", "value": "1", "labels": dict.fromkeys(map(str, range(300)), "x")}
            ),
            "limit of 256 labels",
        ),
        ('{"password": "hunter2"}', "no known format"),
        ("[" * 50_000, "nested"),
        ("b{x=} 2", "labels must be"),
        ("hello", "not JSON"),
    ],
)
def test_a_bad_line_is_reported_with_its_place_and_the_rest_is_read(bad, reason):
    read = Read(f"{lines(GOOD)}\n{bad}\n{lines(GOOD)}", "jobs.jsonl")
    assert len(read.events) == 2
    ((place, said),) = read.tally.rejects
    assert place == "jobs.jsonl:3"
    assert reason in said
    assert "hunter2" not in said


def test_a_file_that_begins_in_the_middle_of_a_line():
    for start in ('"event": "queued"}\n', '{"ts": 1, "job":\n'):
        read = Read(start + lines(GOOD, GOOD, GOOD, GOOD))
        assert (len(read.events), read.tally.rejected) == (4, 1)


def test_lines_are_counted_across_chunks():
    read = Read(lines(GOOD).replace("\n", "\r\n") * 12_000 + "oops", "jobs")
    assert (len(read.events), read.tally.rejects[0].place) == (12_000, "jobs:12001")


def test_a_broken_document_names_its_line():
    with pytest.raises(UserError, match=r"a.json:3: .*no comments"):
        Read('{\n  "Datapoints": [],\n  // none\n}', "a.json")


def test_a_gzip_file_that_was_cut_is_read_up_to_the_cut():
    read = Read(gzip.compress(lines(*(GOOD | {"job": n} for n in range(999))).encode())[:-200])
    assert len(read.events) > 500
    assert "cut off" in read.reasons[0]


def test_the_limit_on_size_holds_after_decompression(monkeypatch):
    for module in (files, messages, compression):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 1 << 20)
    endless_line = gzip.compress(b'{"a": "' + b"x" * (2 << 20))
    assert "over the limit" in Read(endless_line, as_message=True).reasons[0]
    with pytest.raises(UserError, match="over the limit"):
        Read(endless_line)
    assert len(Read(gzip.compress(lines(GOOD).encode() * 30_000)).events) == 30_000


def test_the_limit_on_wrapping():
    data = lines(GOOD).encode()
    for _ in range(4):
        data = gzip.compress(data)
    assert "more than 3 times" in Read(data, as_message=True).reasons[0]
