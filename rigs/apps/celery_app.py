"""celery_app.py work QUEUES | send QUEUES COUNT RATE"""

import os
import socket
import sys

import shop
from celery import Celery, signals

socket.gethostname = lambda: "rig"  # keeps the real one out of recordings
app = Celery("shop", broker=os.environ["BROKER_URL"])
app.conf.update(worker_send_task_events=True, task_send_sent_event=True)
for function in (shop.send_receipt, shop.sync_account):
    app.task(function)


@signals.worker_ready.connect
def ready(**_: object) -> None:
    print(f"ready:{os.getpid()}", file=sys.__stdout__, flush=True)


def send(queue: str, job: str) -> None:
    app.send_task(f"shop.{job}", ["card-4111"], queue=queue)


if sys.argv[1] == "send":
    shop.produce(send, *sys.argv[2:])
else:
    app.worker_main(["worker", "-Q", sys.argv[2], "-c", "2", "-n", f"{os.getpid()}@rig"])
