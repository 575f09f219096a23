"""Install the package first: pip install ."""

import json
import subprocess
import sys

from stallwatch_example import PLUGIN

from stallwatch.testing import (
    EPOCH,
    HOUR,
    Load,
    Subject,
    incidents,
    pages,
    sample,
    simulate,
    sqs,
    the_page,
    using,
)


def queue_with(workers):
    records = sqs(simulate((HOUR, Load(rate=1, workers=8, service=3))))
    mail = Subject("sqs", "acct/eu", "mail")
    return records + [sample(mail, t, "workers", workers(t)) for t in range(60, HOUR, 60)]


def crashing(t):
    return 5 if 600 <= t < 1500 and t % 120 < 60 else 8


@using(PLUGIN)
def test_a_crash_loop_pages_once_and_resolves():
    page = the_page(incidents(queue_with(crashing)), "crash_loop", by=900)
    assert page.facts["fewest_workers"] == 5


@using(PLUGIN)
def test_a_deploy_does_not_page():
    assert not pages(incidents(queue_with(lambda t: 4 if 600 <= t < 720 else 8)))


def test_once_installed_it_reads_its_metrics_and_pages_in_a_replay():
    lines = (
        f'shop_workers_alive{{queue="mail"}} {crashing(t)} {1000 * (EPOCH + t)}\n'
        for t in range(0, HOUR, 30)
    )
    command = [sys.executable, "-m", "stallwatch", "replay", "-", "--json", "--workers", "2"]
    printed = subprocess.check_output(command, input="".join(lines), text=True)
    assert json.loads(printed.splitlines()[0])["cause"] == "crash_loop"
