"""The one dataflow: intake, shards, desks, outlet, and a vault for their state."""

import gc
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.recovery import RecoveryConfig
from bytewax.run import cli_main

from stallwatch.flows.adapters import Desks, Outlet, Shards, Source, Vault
from stallwatch.flows.control import Control
from stallwatch.flows.coordinator import DRAWERS, RECOVERY, CheckpointCoordinator
from stallwatch.flows.partitioner import PLACES, Partitioner, shares
from stallwatch.flows.processes import check_own, children, loopback_addresses, run_beside
from stallwatch.flows.steps import Observer
from stallwatch.intake.live import BatchSource
from stallwatch.intake.segments import judging
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch
from stallwatch.schemas.phrases import listing
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)

# What the vault takes is committed when its epoch ends. All processes wait for that end.
EPOCH, EPOCH_SHARED, EPOCH_UNSAVED = timedelta(seconds=1), timedelta(seconds=5), timedelta(hours=1)
# The first process's other work, in shards. A service decodes as it goes; a replay has done so.
INTAKE_LIVE, INTAKE_SPOOLED = 8, 2
_NO_STORE = Path(__file__).parent  # the others must name a folder, but the first has all the state


def run_dataflow(
    rounds: BatchSource,
    outlet: Callable[[MicroBatch[Incident]], None],
    settings: Settings,
    control: Control,
    *,
    publish_from: float = float("-inf"),
    recovery: Path | None = None,
    observer: Observer | None = None,
) -> None:
    """Runs until the input ends or `control` stops it."""

    def take(batch: MicroBatch[Incident]) -> None:
        for notes in batch.notes:
            assert observer
            observer.merge(notes)
        outlet(batch)

    saving = recovery is not None
    peers = list(settings.peers) if saving else []  # a replay stays on this machine
    processes = len(peers) or settings.workers
    share = shares(processes, INTAKE_LIVE if saving else INTAKE_SPOOLED)
    dealer = Partitioner(share, observer.deputy if observer else None)
    start = Checkpoint(RECOVERY, judging(settings), publish_from, forgiving=saving)
    conductor = CheckpointCoordinator(rounds, take, start, dealer, saving)
    run = partial(_run, _flow(conductor, observer, control), recovery)
    if processes == 1:
        run()
    else:
        addresses = peers or loopback_addresses(processes)
        check_own(addresses[0])
        if peers:
            log.info("Waiting for `stallwatch join` on %s", listing(peers[1:]))
        with nullcontext() if peers else children(addresses, saving):
            run_beside(
                partial(run, process_id=0, addresses=addresses),
                control,
                give_up=lambda: control.stopping and bool(peers) and not conductor.begun,
            )
    if control.failure is not None:
        raise control.failure


def join(addresses: Sequence[str], number: int, saving: bool = True) -> None:
    """Works for the first process, until that stops."""
    control = Control()
    check_own(addresses[number])
    run = partial(_run, _flow(None, None, control), _NO_STORE if saving else None)
    run_beside(partial(run, process_id=number, addresses=list(addresses)), control, lambda: False)
    if control.failure is not None:
        raise control.failure


def _flow(
    conductor: CheckpointCoordinator | None, observer: Observer | None, control: Control
) -> Dataflow:
    # Saved state is found by the names of the flow and the vault, so they must never change.
    flow = Dataflow("stallwatch")
    items = op.input("intake", flow, Source(conductor, control))
    split = op.branch("split", items, lambda item: item[0] in DRAWERS)
    op.output("vault", split.trues, Vault(conductor, control))
    stream: Stream[Any] = split.falses
    stream = op.stateful_batch("shards", stream, lambda _: Shards(observer, control))
    stream = op.map("to_desks", stream, lambda pair: (PLACES[0], pair[1]))
    stream = op.stateful_batch("desks", stream, lambda _: Desks(control))
    op.output("outlet", stream, Outlet(conductor, control))
    return flow


def _run(flow: Dataflow, recovery: Path | None, **cluster: Any) -> None:
    store = RecoveryConfig(recovery) if recovery else None  # type: ignore[no-untyped-call]
    # If this variable exists at all, Bytewax serves HTTP on every interface.
    os.environ.pop("BYTEWAX_DATAFLOW_API_ENABLED", None)
    gc.set_threshold(50_000, 20, 100)  # histories hold no cycles, and searching them is slow
    epoch = (EPOCH_SHARED if cluster else EPOCH) if recovery else EPOCH_UNSAVED
    cli_main(flow, epoch_interval=epoch, recovery_config=store, **cluster)  # type: ignore[no-untyped-call]
