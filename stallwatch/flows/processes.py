"""Runs the dataflow as one of several processes, which live and die together."""

import json
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from stallwatch.flows.handshake import Cluster
from stallwatch.schemas.errors import UserError

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
LAST_WORDS = 2.0  # seconds
_idle: list["subprocess.Popen[bytes]"] = []


class PeerLostError(UserError):
    def __init__(self) -> None:
        super().__init__("a worker failed or its connection broke, so all of them stop")


def local_cluster(processes: int) -> Cluster:
    """On free ports of this machine, with a token that only our own children will learn."""
    with ExitStack() as stack:
        probes = [
            stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(processes)
        ]
        addresses = [f"{LOOPBACK}:{probe.getsockname()[1]}" for probe in probes]
    return Cluster(addresses, secrets.token_hex(32))


def start_early(processes: int) -> None:
    """So that they load while we read. Each ends when its standard input does, however we end."""
    while len(_idle) < processes - 1:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "stallwatch.cli.worker"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for us alone
        )
        _idle.append(child)


@contextmanager
def children(cluster: Cluster, plugins: Sequence[str]) -> Iterator[None]:
    """Sets every process but the first to work."""
    ending = threading.Event()

    def guard(child: "subprocess.Popen[bytes]", number: int) -> None:
        if (status := child.wait()) == 0 or ending.is_set():
            return
        if status == -signal.SIGTERM:  # before it could pass that on, so before any work
            os._exit(0)
        if status > 0 and ending.wait(LAST_WORDS):  # it may only have lost us, and we know why
            return
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        log.error("worker %d %s, so all of them stop", number, how)
        os._exit(1)

    with ExitStack() as stack:
        start_early(len(cluster.addresses))
        for number in range(1, len(cluster.addresses)):
            child = stack.enter_context(_idle.pop())
            assert child.stdin
            orders = json.dumps([cluster.addresses, cluster.token, number, plugins])
            with suppress(BrokenPipeError):  # it has died, which the guard reports
                child.stdin.write(orders.encode() + b"\n")
            threading.Thread(target=guard, args=(child, number), daemon=True).start()
        stack.callback(ending.set)
        yield


def run_beside(work: Callable[[], None], give_up: Callable[[], bool]) -> None:
    """Bytewax heeds no signal while it waits for peers, so it gets a thread of its own."""
    sys.excepthook = _unless_connection_broke
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    while thread.is_alive() and not give_up():
        thread.join(0.1)


def _unless_connection_broke(kind: type[BaseException], error: BaseException, trace: Any) -> None:
    """After a failure, Bytewax passes on the panic of each connection's thread as it ends."""
    if "timely communication error" not in str(error):
        sys.__excepthook__(kind, error, trace)
