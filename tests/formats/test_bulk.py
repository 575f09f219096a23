"""Reading in bulk must give what the general reader gives."""

import random
from io import BytesIO

import numpy as np
import pytest

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.framing import compression
from stallwatch.formats.tally import Tally
from stallwatch.schemas.input import Input
from stallwatch.schemas.records import records_of
from tests.formats.reading import NOW
from tests.formats.test_bad_input import with_bytes_changed

RATE = "kafka_server_brokertopicmetrics_bytesinpersec_oneminuterate"
COUNTER = "kafka_server_brokertopicmetrics_bytesin_total"  # which outranks it
SERIES = [
    ("sidekiq_jobs_waiting_count", {"queue": "mail"}),
    ("sidekiq_jobs_waiting_count", {"queue": "a b"}),
    ("sidekiq_jobs_success_total", {"queue": "mail", "instance": "w1"}),
    ("kafka_consumergroup_lag", {"consumergroup": "g", "topic": "t", "partition": "0"}),
    ("go_goroutines", {"instance": "w1"}),
]
METRICS = ["NumberOfMessagesSent", "ApproximateNumberOfMessagesVisible", "SentMessageSize"]
ODD = ["0", "-1", "-5", "NaN", "+Inf", "1e200", "1_0", "many", "", " 3", "0x10", "2.5e1"]
ODD_RESTS = [
    b'1772701200,"value":{"max":2}}',
    b'1772701200,"value":null}',
    b'1772701200,"value":1}',
    b'"soon","value":1}',
    b'1772701200.5,"value":1}',
    b'1772701200,"value":1,"name":"sidekiq_queue_latency"}',
    b'1772701200,"value":1,"arrived":1772701260}',
    b'1772701200,"value":1}}',
    b'1772701200,"value":1',
]


def adapter(name, labels, ts, value):
    pairs = ",".join(f'"{key}":"{text}"' for key, text in labels.items())
    return f'{{"labels":{{{pairs}}},"name":"{name}","timestamp":{ts:.0f},"value":"{value}"}}'


def text(name, labels, ts, value):
    pairs = ",".join(f'{key}="{text}"' for key, text in labels.items())
    return f"{name}{{{pairs}}} {value} {ts * 1000:.0f}"


def stream(name, labels, ts, value):
    return (
        f'{{"account_id":"1","region":"eu","namespace":"AWS/SQS",'
        f'"metric_name":"{METRICS[len(name) % 3]}","dimensions":{{"QueueName":"{len(labels)}"}},'
        f'"timestamp":{ts * 1000:.0f},"value":{{"max":{value},"sum":7,"count":2}},"unit":"Count"}}'
    )


def lines_of(writers, seed, damage=0.02):
    dice, lines = random.Random(seed), []
    for minute in range(150):
        meters = [(name, {"instance": "b1"}) for name in (RATE, COUNTER)][: 1 + (minute > 70)]
        for name, labels in SERIES + meters:
            value = dice.choice(ODD) if dice.random() < damage else dice.randrange(100)
            line = dice.choice(writers)(name, labels, NOW + 60 * minute, value).encode()
            if dice.random() < damage:
                line = with_bytes_changed(line, dice)
            elif dice.random() < damage and b'"timestamp":' in line:
                line = line.partition(b'"timestamp":')[0] + b'"timestamp":' + dice.choice(ODD_RESTS)
            lines.append(line)
    return lines


def outcome(records, columns, tally):
    watched = [each for each in records if each.subject.system != "other"]
    return sorted(map(repr, watched + [s for each in columns for s in each.samples()])), vars(tally)


def read_file(lines, in_bulk, **settings):
    decoder = Decoder(Input(**settings), tally := Tally(), in_bulk)
    first = lines_of([adapter if lines[0][:1] == b"{" else text], 0, 0)[:40]  # tell the format
    batches = list(decoder.file(BytesIO(b"\n".join(first + lines)), "here", NOW))
    columns = [each for batch in batches for each in batch.columns]
    records = [record for batch in batches for record in batch.records]
    return outcome(records, columns, tally), sum(map(len, columns)) / len(lines)


WRITERS = {"adapter": [adapter], "text": [text], "stream": [stream], "mixed": [adapter, stream]}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("writers", WRITERS.values(), ids=WRITERS)
def test_a_damaged_file(writers, seed, monkeypatch):
    monkeypatch.setattr(compression, "CHUNK", 20_000)
    monkeypatch.setattr("stallwatch.formats.framing.files.CHUNK", 5_000)
    lines, watch = lines_of(writers, seed), ("go_*",) * (seed % 2)
    found, share = read_file(lines, True, watch=watch)
    assert found == read_file(lines, False, watch=watch)[0]
    assert share > 0.01
    assert found[1]["rejected"] > 0


@pytest.mark.parametrize("writers", WRITERS.values(), ids=WRITERS)
def test_messages_keep_their_own_arrival_and_place(writers):
    lines, found = lines_of(writers, 1), []
    for in_bulk in (True, False):
        decoder, records, columns = Decoder(Input(), tally := Tally(), in_bulk), [], []
        for first in range(0, len(lines), 200):
            some = lines[first : first + 200]
            read, left = decoder.columns(some, np.arange(len(some), dtype=float))
            assert {at for each in read for at in each.arrived}.isdisjoint(left)
            columns += read
            records += [r for n in left for r in decoder.message(some[n], f"{first + n}", NOW)]
        assert bool(columns) == (in_bulk and writers != [text])
        found.append(outcome(records, columns, tally))
    assert found[0] == found[1]


@pytest.mark.parametrize("odd", [0, -1, -5, np.nan, np.inf])
def test_a_query_gives_the_same_in_rows_as_point_by_point(odd):
    series = [
        (name, labels, [(NOW, 1.0), (NOW + 60 * (1 + n % 2), float(odd)), (NOW + 180, float(n))])
        for n, (name, labels) in enumerate(SERIES + SERIES[:1])
    ]
    decoder = Decoder(Input(), tally := Tally())
    rows = decoder.series((labels | {"__name__": name}, own) for name, labels, own in series)
    lines = (text(name, labels, *point) for name, labels, own in series for point in own)
    one_by_one = Decoder(Input(), other := Tally()).message("\n".join(lines).encode(), "here", NOW)
    assert outcome(records_of(rows), [], tally)[0] == outcome(one_by_one, [], other)[0]
    assert (tally.samples, tally.unknown) == (other.samples, other.unknown)


def test_a_series_of_one_format_with_the_point_of_another():
    lines = lines_of([adapter, stream], 1, damage=0)
    lines[-1] = stream(*SERIES[0], NOW, 1).encode().rpartition(b'"value":')[0] + b'"value":1}'
    lines += lines[:600]
    found, share = read_file(lines, True)
    assert found == read_file(lines, False)[0]
    assert (found[1]["rejected"], share > 0.2) == (1, True)
