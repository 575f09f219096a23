"""The one dataflow, and how the first process and the others run it."""

import logging
import os
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from datetime import timedelta
from functools import partial
from operator import itemgetter
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.recovery import RecoveryConfig
from bytewax.run import cli_main

from stallwatch.flows.adapters import (
    CheckpointStore,
    CorrelateLogic,
    DetectLogic,
    Intake,
    Process,
    Publisher,
)
from stallwatch.flows.control import Control, States, unreadable_state
from stallwatch.flows.coordinator import RECOVERY, CheckpointCoordinator
from stallwatch.flows.handshake import Admission, Cluster, Membership, Terms, token_from_environment
from stallwatch.flows.observer import Observer, RemoteObserver
from stallwatch.flows.pickles import refuse_classes
from stallwatch.flows.placement import shard_keys
from stallwatch.flows.processes import PeerLostError, children, local_cluster, run_beside
from stallwatch.intake.live import BatchSource
from stallwatch.intake.segments import judging
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.micro_batch import Checkpoint, MicroBatch
from stallwatch.schemas.phrases import listing
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)

# What the store takes is committed when its epoch ends. All processes wait for that end.
EPOCH, EPOCH_SHARED, EPOCH_UNSAVED = timedelta(seconds=1), timedelta(seconds=5), timedelta(hours=1)
# Seconds. Bytewax calls each earlier process, and sleeps for a second if that is not listening yet.
HEAD_START = 0.05
_NO_STORE = Path(__file__).parent  # the others must name a folder, but the first has all the state


def build_flow(process: Process) -> Dataflow:
    # Bytewax finds saved state by the names "stallwatch" and "vault", so they must never change.
    flow = Dataflow("stallwatch")
    items = op.input("intake", flow, Intake(process))  # reads, decodes and closes ticks
    is_batch = op.branch("is_batch", items, lambda item: isinstance(item, MicroBatch))
    op.output("vault", is_batch.falses, CheckpointStore(process))

    stream: Stream[Any] = op.flat_map("key_by_subject", is_batch.trues, process.key_by_subject)
    stream = op.stateful_batch("detect", stream, lambda _: DetectLogic(process))
    stream = op.map("to_correlator", stream, itemgetter(1))
    stream = op.stateful_batch("correlate", stream, lambda _: CorrelateLogic(process))
    stream = op.map("to_publisher", stream, itemgetter(1))
    op.output("publish", stream, Publisher(process))
    return flow


def run_dataflow(
    source: BatchSource,
    publish: Callable[[MicroBatch[Incident]], None],
    settings: Settings,
    control: Control,
    *,
    publish_from: float = float("-inf"),
    recovery: Path | None = None,
    observer: Observer | None = None,
    initial: States | None = None,
    is_live: bool = False,
) -> None:
    """Runs until the input ends or `control` stops it.

    It starts from what is saved in `recovery`, or else from `initial`: see `request_checkpoint`.
    """
    saving = recovery is not None
    start = Checkpoint(RECOVERY, judging(settings), publish_from, initial or {}, forgiving=saving)
    coordinator = CheckpointCoordinator(source, publish, start, control, saving)
    peers = settings.peers if saving else ()  # a replay stays on this machine
    if peers or settings.workers > 1:
        _lead(peers, settings, coordinator, control, observer, recovery, is_live)
    else:
        _run(Process(control, None, coordinator, observer), recovery, [], 0)
    if control.failure is not None:
        raise control.failure


def _lead(
    peers: Sequence[str],
    settings: Settings,
    coordinator: CheckpointCoordinator,
    control: Control,
    observer: Observer | None,
    recovery: Path | None,
    is_live: bool,
) -> None:
    """As the first process: of the peers, or else of workers that it starts itself."""
    cluster = Cluster(peers, token_from_environment()) if peers else local_cluster(settings.workers)
    terms = Terms(secrets.token_bytes(32), coordinator.saving, observer.kind if observer else None)
    admission = Admission(cluster)
    process = Process(control, cluster.secret(terms), coordinator, observer)
    process.shard_keys = shard_keys(len(cluster.addresses), is_reading=is_live)
    process.on_connected = admission.await_connections
    if peers:
        log.info("Waiting for `stallwatch join` on %s", listing(cluster.addresses[1:]))
    with nullcontext() if peers else children(cluster, settings.plugins):
        if admission.admit(terms, lambda: control.stopping):
            run_beside(
                partial(_run, process, recovery, cluster.addresses, 0),
                give_up=lambda: control.stopping and bool(peers) and not coordinator.begun,
            )


def join(
    cluster: Cluster, number: int, observers: Mapping[str, Callable[[], RemoteObserver]]
) -> None:
    """Works for the first process, until that stops."""
    membership, control = Membership(cluster, number), Control()
    terms = membership.terms
    observer = observers[terms.observer]() if terms.observer else None
    process = Process(control, cluster.secret(terms), remote_observer=observer)
    process.on_connected = membership.confirm_connection
    store = _NO_STORE if terms.saving else None
    time.sleep(HEAD_START * number)
    run_beside(partial(_run, process, store, cluster.addresses, number), give_up=lambda: False)
    if control.failure is not None:
        raise control.failure


def _run(process: Process, recovery: Path | None, addresses: list[str], number: int) -> None:
    """With no addresses it is a cluster of one: otherwise Bytewax would print each panic."""
    refuse_classes()
    # If this variable exists at all, Bytewax serves HTTP on every interface.
    os.environ.pop("BYTEWAX_DATAFLOW_API_ENABLED", None)
    store = RecoveryConfig(recovery) if recovery else None  # type: ignore[no-untyped-call]
    epoch = (EPOCH_SHARED if addresses else EPOCH) if recovery else EPOCH_UNSAVED
    try:
        cli_main(  # type: ignore[no-untyped-call]
            build_flow(process),
            process_id=number,
            addresses=addresses,
            epoch_interval=epoch,
            recovery_config=store,
        )
    except (UnpicklingError, EOFError) as error:
        process.control.fail(unreadable_state(error))
    except BaseException as error:  # a Rust panic is no Exception
        process.control.fail(PeerLostError() if addresses else RuntimeError(error))
