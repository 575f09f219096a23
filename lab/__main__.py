"""python -m lab run [NAME] | pack NAME... | score"""

import signal

import click

from lab.experiments import (  # noqa: F401 (they register)
    brokers,
    consumers,
    job_libraries,
    job_table,
    sidekiq,
    task_queues,
)
from lab.labels import write_label
from lab.pack import pack
from lab.score import report
from lab.testbed import EXPERIMENTS, Testbed
from rigs.process import Unavailable

NAME = click.Choice(EXPERIMENTS)


@click.group()
def lab() -> None:
    """Break real systems and score what each monitor makes of it."""


@lab.command()
@click.argument("name", type=NAME, required=False, metavar="[NAME]")
def run(name: str | None) -> None:
    """Run one experiment and replace its recording. With no name, list them."""
    if name is None:
        for name, function in EXPERIMENTS.items():
            click.echo(f"{name:29}{function.__doc__}")
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    try:
        with Testbed(name) as testbed:
            testbed.say("starting; this takes 12 to 35 minutes")
            EXPERIMENTS[name](testbed)
    except Unavailable as missing:
        raise click.ClickException(str(missing)) from None
    write_label(testbed.folder / "labels.csv", testbed.label)
    pack(name)
    testbed.say("recorded")


@lab.command("pack")
@click.argument("names", type=NAME, nargs=-1, required=True, metavar="NAME...")
def pack_again(names: tuple[str, ...]) -> None:
    """Make recordings again from the raw captures in build/lab."""
    for name in names:
        pack(name)


@lab.command()
def score() -> None:
    """Score stallwatch, Prometheus's rule sets and Burrow on the recordings."""
    for line in report():
        click.echo(line)


lab()
