"""Files that several processes read give what one process would."""

import gzip
import io
import random

import pytest

from stallwatch.formats.tally import Tally
from stallwatch.intake import reader_pool, spill_file
from stallwatch.intake.reader_pool import read_together
from stallwatch.replay.loading import spooled
from stallwatch.schemas.records import Freeze, Subject, records_of
from stallwatch.schemas.settings import Settings
from stallwatch.sources.files.source import lines_in
from tests.support.product import depth, morning_records, write

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
RATE = (
    '{"labels":{"instance":"b1"},"name":"kafka_server_brokertopicmetrics_bytesinpersec_%s",'
    '"timestamp":"2026-03-05T09:00:00Z","value":"1"}\n'
)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(reader_pool, "PART_BYTES", 100_000)


def everything(spool, tally):
    spool.rewind()
    ticks = []
    while played := spool.next_ticks():
        ticks += [(tick, sorted(map(repr, records_of(records)))) for tick, records in played]
    return ticks, spool.subjects, spool.records, spool.first, spool.last, vars(tally)


def together(sources, since=None):
    tally = Tally()
    spool = read_together(sources, Settings(workers=3), tally, since, lambda _: None)
    return spool and everything(spool, tally)


def alone(sources, since=None):
    return everything(spooled(sources, Settings(), tally := Tally(), since), tally)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_records_rejects_and_line_numbers(tmp_path, ending):
    records = morning_records()
    lines = write(tmp_path / "a", records[:9000]).read_bytes().splitlines()
    for place in (10, 4000, 8000):
        lines[place] = lines[place][:30]
    (tmp_path / "a").write_bytes(ending.join(lines))
    (tmp_path / "b.gz").write_bytes(
        gzip.compress(write(tmp_path / "b", records[9000:]).read_bytes())
    )
    sources = [str(tmp_path / "a"), str(tmp_path / "b.gz")]
    found = together(sources)
    assert found == alone(sources)
    assert [reject.place.rpartition(":")[2] for reject in found[-1]["rejects"]] == [
        "11",
        "4001",
        "8001",
    ]
    assert together(sources, records[5000].ts) == alone(sources, records[5000].ts) != found


@pytest.mark.parametrize(
    "line",
    [RATE % "oneminuterate", '{"type":"task-sent","uuid":"1","timestamp":1772701200}\n'],
    ids=["a spelling that a better one would outrank", "an event that later ones rely on"],
)
def test_lines_that_do_not_stand_alone_are_left_to_one_process(tmp_path, line):
    path = write(tmp_path / "a", morning_records()[:3000])
    assert together([str(path)])
    path.write_text(path.read_text() + line)
    assert together([str(path)]) is None


def test_every_line_is_in_exactly_one_part():
    dice = random.Random(1)
    data = b"".join(b"x" * dice.randrange(12) + b"\n" for _ in range(100)) + b"last"
    for size in range(1, 30):
        parts = (range(at, min(at + size, len(data))) for at in range(0, len(data), size))
        found = [lines_in(io.BytesIO(data), part) for part in parts]
        assert b"".join(found) == data
        assert all(part.endswith((b"\n", b"last")) for part in found if part)


def test_a_spill_file_gives_each_tick_once_and_in_order(monkeypatch):
    monkeypatch.setattr(spill_file, "RECORDS_A_PAGE", 7)
    dice, kept, expected = random.Random(1), spill_file.SpillFile(50), {}
    for number in range(2000):
        tick = float(dice.randrange(150))
        record = depth(number) if number % 3 else Freeze(number, Subject("sqs", "c", "q"))
        kept.put([(tick, [record])])
        expected.setdefault(tick, []).append(number)
    for ticks in (kept.read(), kept.take(0, 150)):
        found = [(tick, sorted(record.ts for record in records)) for tick, records in ticks]
        assert found == sorted(expected.items())
