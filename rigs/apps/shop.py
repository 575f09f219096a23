"""The jobs that RQ and Celery run. A file in the working folder switches each fault on."""

import random
import time
from collections.abc import Callable
from pathlib import Path


def send_receipt(*_: object) -> None:
    while Path("hang").exists():
        time.sleep(0.2)
    time.sleep(random.uniform(0.1, 0.5))


def sync_account(*arguments: object) -> None:
    if Path("fail").exists():
        raise KeyError("no such account")
    send_receipt(*arguments)


def produce(send: Callable[[str, str], object], queues: str, count: str, rate: str) -> None:
    """Send `count` jobs to each queue. With a rate, they come at random times."""
    for number in range(int(count)):
        for queue in queues.split(","):
            send(queue, "sync_account" if number % 3 == 0 else "send_receipt")
        time.sleep(random.expovariate(float(rate)) if float(rate) else 0)
