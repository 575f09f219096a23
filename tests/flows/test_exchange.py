"""What passes between processes."""

import pytest

from stallwatch.demo.recorded import START
from stallwatch.flows.exchange import Exchange
from stallwatch.flows.placement import PROCESS_KEYS
from stallwatch.formats.native import encode
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.micro_batch import MicroBatch
from stallwatch.schemas.records import Freeze, Registry, Subject
from tests.support.product import depth, morning_records


def sent(sender, records):
    return sender.send(PROCESS_KEYS[1], MicroBatch([(START, records)], START))[1]


def test_records_cross_unchanged():
    mail = Subject("jobs", "prod", "mail")
    records = [*morning_records(), Registry(START, mail, ("A",)), Freeze(START, mail, False)]
    here, there = Exchange(b"secret"), Exchange(b"secret")
    for first in range(0, len(records), 500):
        some = records[first : first + 500]
        assert isinstance(item := sent(here, some), bytes)
        assert sorted(map(encode, there.receive(item).items())) == sorted(map(encode, some))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda first, second: [sent(Exchange(b"another"), [depth(START)])],
        lambda first, second: [first[:-1] + b"x"],
        lambda first, second: [first[32:]],
        lambda first, second: [first, first],
        lambda first, second: [second],
        lambda first, second: [[first]],
    ],
    ids=["another secret", "altered", "unsigned", "repeated", "one left out", "not bytes"],
)
def test_only_what_a_peer_signed_is_taken_and_only_once(spoil):
    here, there = Exchange(b"secret"), Exchange(b"secret")
    *good, bad = spoil(sent(here, [depth(START)]), sent(here, [depth(START + 1)]))
    for item in good:
        there.receive(item)
    with pytest.raises(UserError, match="refused data from a peer"):
        there.receive(bad)


def test_a_batch_for_a_key_of_this_process_is_not_encoded():
    only = Exchange(b"secret")
    only.receive(sent(only, []))
    assert isinstance(sent(only, []), MicroBatch)
