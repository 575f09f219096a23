"""A child of `--workers`. One line on standard input tells it which, and of whom."""

import json
import logging
import os
import signal
import sys
import threading

from stallwatch.cli import plugins
from stallwatch.flows.dataflow import join
from stallwatch.flows.handshake import Cluster
from stallwatch.flows.processes import PeerLostError
from stallwatch.schemas import plugin_errors
from stallwatch.schemas.errors import UserError
from stallwatch.web.recorder import Recorder, RemoteRecorder
from stallwatch.web.status import RemoteStatus, Status


def work(cluster: Cluster, number: int) -> None:
    plugin_errors.take()  # the first process has counted those that do not load
    join(cluster, number, {Status.kind: RemoteStatus, Recorder.kind: RemoteRecorder})


def end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    if not (orders := sys.stdin.readline()):
        return
    addresses, token, number, plugin_files = json.loads(orders)
    logging.basicConfig(format=f"stallwatch: worker {number}: %(message)s")
    threading.Thread(target=end_with_parent, daemon=True).start()
    parent = os.getppid()
    for stop in (signal.SIGTERM, signal.SIGINT):  # only the first process can stop in good order
        signal.signal(stop, lambda *_: os.kill(parent, signal.SIGTERM))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        plugins.load(plugin_files, quiet=True)
        work(Cluster(addresses, token), number)
    except PeerLostError:
        os._exit(1)  # the first process says why
    except UserError as error:
        logging.error("%s", error)
        os._exit(1)
    os._exit(0)  # freeing every object would keep the parent waiting


if __name__ == "__main__":
    main()
