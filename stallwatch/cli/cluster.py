"""`run --peers` and `stallwatch join`: one service on several machines."""

import logging
import os
import re
import signal
from pathlib import Path

import click

from stallwatch.cli.options import MOST_WORKERS, config

log = logging.getLogger(__name__)


def addresses(text: str) -> tuple[str, ...]:
    found = tuple(part.strip() for part in text.split(","))
    for address in found:
        if not re.fullmatch(r"[\w.-]+:\d+", address):
            raise ValueError(f"{address!r} is not HOST:PORT")
    if not 2 <= len(set(found)) == len(found) <= MOST_WORKERS:
        raise ValueError(f"give 2 to {MOST_WORKERS} different addresses, with commas between")
    return found


peers = click.option(
    "--peers",
    type=addresses,
    metavar="HOST:PORT,...",
    help="All processes of a cluster, that of `run` first. Each needs STALLWATCH_TOKEN.",
)


@click.command()
@click.argument("address")
@peers
@config
def join(address: str, peers: tuple[str, ...] | None, config: Path | None) -> None:
    """Take a share of the work of a `run` on another machine.

    Both need the same secret in STALLWATCH_TOKEN.

    \b
    Example:
      on a:  stallwatch run kafka://broker:9092/metrics --peers a:2101,b:2101
      on b:  stallwatch join b:2101 --peers a:2101,b:2101
    """
    from stallwatch.cli.config import load_settings
    from stallwatch.cli.worker import work
    from stallwatch.flows.handshake import Cluster, token_from_environment

    if not peers or address not in peers[1:]:
        raise click.UsageError(f"--peers must name {address}, after the address of `run`")
    load_settings(config)  # for its plugins; all else comes from `run`
    cluster = Cluster(peers, token_from_environment())
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: os._exit(0))  # it holds nothing that `run` cannot restore
    log.info("Joining %s", peers[0])
    work(cluster, peers.index(address))
    log.info("%s has stopped", peers[0])
