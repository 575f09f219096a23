"""A checkpoint that is asked for while the dataflow runs, and a dataflow that starts from it."""

from msgspec import json

from stallwatch.demo.recorded import START
from stallwatch.flows.control import Control
from stallwatch.flows.dataflow import run_dataflow
from stallwatch.intake import spool
from stallwatch.intake.live import Intake
from stallwatch.schemas.records import Batch
from stallwatch.schemas.settings import Settings
from tests.support.product import morning_records


def morning_feeds(positions):
    feed = spool.Spool(tick=1)
    feed.add([Batch(morning_records(START))])
    feed.rewind(positions.get(feed.name))
    return [feed]


def run(control, on_batch, **options):
    run_dataflow(Intake(morning_feeds, Settings().time), on_batch, Settings(), control, **options)


def test_a_copy_that_starts_from_a_checkpoint_says_just_what_followed_it(
    monkeypatch, morning_messages
):
    monkeypatch.setattr(spool, "RECORDS_A_READ", 500)
    control, told, taken = Control(), [], []

    def until_a_checkpoint(batch):
        if batch.items() and not told:
            control.request_checkpoint(lambda states: taken.append((states, len(told))))
        told.extend(batch.items())

    run(control, until_a_checkpoint)
    ((states, before),) = taken
    assert 0 < before < len(told)
    del told[before:]
    run(Control(), lambda batch: told.extend(batch.items()), initial=states)
    assert json.decode(json.encode(told)) == list(map(json.decode, morning_messages.splitlines()))
