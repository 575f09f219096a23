"""Series that never come back fill no cache, and a large fleet's still fit."""

from io import BytesIO

import pytest

from stallwatch.formats import room
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.schemas.input import Input

ROOM = 200


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(room, "AT_FIRST", ROOM)
    monkeypatch.setattr(room, "SAMPLED", 1)


def sizes_after(scrapes):
    """Each scrape is pairs of queue and pod. The series that are known, one by one and in bulk."""
    decoder, bulk = (Decoder(Input(), Tally(), in_bulk) for in_bulk in (False, True))
    for now, scrape in enumerate(scrapes, 1_700_000_000):
        lines = [f'sidekiq_queue_latency{{queue="{q}",pod="{pod}"}} 1 {now}\n' for q, pod in scrape]
        records = decoder.message(data := "".join(lines).encode(), "scrape", now)
        (batch,) = bulk.file(BytesIO(data), "file", now)
        assert batch.columns[0].samples() == records
    named = {each.series for each in decoder._context.named.values()}
    return len(named), len(bulk._bulk._numbers)


def test_new_pods_in_every_scrape():
    scrapes = ([(n % 2, 50 * scrape + n) for n in range(50)] for scrape in range(60))
    assert max(sizes_after(scrapes)) <= ROOM + 50


@pytest.mark.parametrize("queues", [1, 700])
def test_a_fleet_that_is_larger_than_the_first_room(queues):
    fleet = [(n % queues, n) for n in range(700)]
    scrapes = [fleet[first : first + 50] for first in range(0, 700, 50)]
    assert sizes_after(scrapes * 6) == (700, 700)
