"""python -m benchmarks.design [QUEUES] prints the ratios of docs/architecture.md, in CPU time."""

import pickle
import sys
import time
from collections.abc import Callable
from io import BytesIO
from math import inf

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, TestingSource, run_main

from benchmarks.speed import fleets
from stallwatch.flows.exchange import Exchange
from stallwatch.flows.local import LocalFlow
from stallwatch.flows.steps import KeyBySubject
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.intake.spool import Playback, Spool
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch
from stallwatch.schemas.records import Element
from stallwatch.schemas.settings import Settings

MINUTES = 30  # which fills the histories
SETTINGS = Settings()
Batches = list[MicroBatch[Element]]


def cpu(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def read(data: bytes) -> Batches:
    spool = Spool(SETTINGS.time.tick)
    spool.add(
        Decoder(SETTINGS.input, Tally(), in_bulk=True).file(BytesIO(data), "fleet", fleets.START)
    )
    return list(iter(Playback(spool).next, None))


def route(
    batches: Batches, keyed: Callable[[MicroBatch[Element]], list[tuple[str, object]]]
) -> None:
    """Through a stateful step that does nothing."""
    flow = Dataflow("route")
    stream = op.flat_map("key", op.input("in", flow, TestingSource(batches)), keyed)
    stream = op.stateful_flat_map("detect", stream, lambda state, _: (True, ()))
    op.output("out", stream, TestingSink([]))
    run_main(flow)


def main(queues: int) -> None:
    data = b"".join(lines for _, _, lines in fleets.sqs_minutes(queues, MINUTES))
    batches: Batches = []
    reading = cpu(lambda: batches.extend(read(data)))
    flow = LocalFlow(SETTINGS)
    judging = cpu(lambda: [flow.take(batch) for batch in batches])
    print(f"{queues:,} queues for {MINUTES} minutes")
    print(f"Reading, as a share of a replay: {reading / (reading + judging):.0%}")

    barrier = MicroBatch[Element]([], -inf, save=Checkpoint("", SETTINGS, -inf))
    saving = cpu(lambda: flow.take(barrier))
    print(f"A snapshot each second, against judging: {saving * MINUTES * 60 / judging:.0f}x")

    split = KeyBySubject().split
    by_shard = cpu(lambda: route(batches, lambda b: [(str(p.shard), p) for p in split(b)]))
    by_subject = cpu(lambda: route(batches, lambda b: [(r.subject.name, r) for r in b.items()]))
    print(f"Routing rows by subject, against batches by shard: {by_subject / by_shard:.0f}x")
    print(f"The same, against judging: {by_subject / judging:.2f}x")

    here, there = Exchange(b"secret"), Exchange(b"secret")
    packed = cpu(lambda: [there.receive(here.send("0", b)[1]) for b in batches])
    pickled = cpu(lambda: [pickle.loads(pickle.dumps(r)) for b in batches for r in b.items()])
    print(f"Pickling each row, against signed batches: {pickled / packed:.0f}x")


main(int(sys.argv[1]) if sys.argv[1:] else 1000)
