"""The fast path must give what the general reader gives."""

from io import BytesIO

import pytest

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.schemas.input import Input

ADAPTER = b'{"labels":{"queue":"mail"},"name":"sidekiq_jobs_waiting_count","timestamp":'
STREAM = (
    b'{"account_id":"1","region":"eu","namespace":"AWS/SQS","metric_name":"NumberOfMessagesSent",'
    b'"dimensions":{"QueueName":"mail"},"timestamp":'
)
SUFFIXES = [
    b'1772701200,"value":"3"}',
    b'"2026-03-05T09:00:00Z","value":4}',
    b'1772701200,"value":{"sum":5,"max":2,"count":3},"unit":"Count"}',
    b'1772701200,"value":{"max":2}}',
    b'1772701200,"value":"NaN"}',
    b'1772701200,"value":-1}',
    b'1772701200,"value":null}',
    b'1772701200,"value":"many"}',
    b'"soon","value":1}',
    b'1772701200,"value":1,"name":"sidekiq_queue_latency"}',
    b'1772701200,"value":1}}',
    b'1772701200,"value":1',
    b'1772701200,"value":6}\n' + ADAPTER + b'1772701260,"value":7}',
]


def one_by_one(lines):
    """With a decoder for each, which has nothing to remember."""
    tally = Tally()
    records = [r for line in lines for r in Decoder(Input(), tally).message(line, "here", 0)]
    return records, tally.samples, tally.rejected


@pytest.mark.parametrize("prefix", [ADAPTER, STREAM], ids=["adapter", "stream"])
def test_a_known_series_with_any_time_and_value(prefix):
    lines = [prefix + suffix for suffix in SUFFIXES * 2]
    decoder = Decoder(Input(), tally := Tally())
    records = decoder.messages(lines, lambda n: decoder.message(lines[n], "here", 0))
    assert (records, tally.samples, tally.rejected) == one_by_one(lines)
    assert len(records) >= 4

    decoder = Decoder(Input(), Tally())
    in_file = decoder.file(BytesIO(b"\n".join(lines)), "here", 0)
    assert [record for batch in in_file for record in batch.records] == records


def test_a_message_of_a_batch_is_rejected_under_its_own_place():
    lines = [ADAPTER + SUFFIXES[0], ADAPTER + SUFFIXES[0], b"{", ADAPTER + SUFFIXES[0]]
    decoder = Decoder(Input(), tally := Tally())
    records = decoder.messages(lines, lambda n: decoder.message(lines[n], f"offset {n}", 0))
    assert len(records) == 3
    assert [reject.place for reject in tally.rejects] == ["offset 2"]
