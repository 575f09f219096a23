"""Series that never come back fill no cache, and a large fleet's still fit."""

import pytest

from stallwatch.formats import room
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.intake import packing
from stallwatch.intake.contents import TickAssigner
from stallwatch.schemas.input import Input
from stallwatch.schemas.records import Batch

ROOM = 200


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(room, "AT_FIRST", ROOM)
    monkeypatch.setattr(room, "SAMPLED", 1)
    monkeypatch.setattr(packing, "AT_FIRST", ROOM)


def sizes_after(scrapes):
    """Each scrape is pairs of queue and pod."""
    decoder, assigner, packer = Decoder(Input(), Tally()), TickAssigner(1), packing.Packer()
    for now, scrape in enumerate(scrapes):
        lines = (f'sidekiq_queue_latency{{queue="{q}",pod="{pod}"}} 1\n' for q, pod in scrape)
        records = decoder.message("".join(lines).encode(), "scrape", 1.7e9 + now)
        ticks = list(assigner.assign(Batch(records)).items())
        assert packing.unpack(packer.pack(ticks), packer.names) == [(1.7e9 + now, records)]
    named = {each.series for each in decoder._context.named.values()}
    return len(named), len(assigner._seen), len(packer.names)


def test_a_new_pod_in_every_scrape():
    assert max(sizes_after([(q, pod) for q in range(2)] for pod in range(1_000))) <= ROOM + 2


@pytest.mark.parametrize("queues", [1, 700])
def test_a_fleet_that_is_larger_than_the_first_room(queues):
    fleet = [(n % queues, n) for n in range(700)]
    scrapes = [fleet[first : first + 10] for first in range(0, 700, 10)]
    assert sizes_after(scrapes * 6) == (700, 700, 700)
