"""rq_app.py work QUEUES | send QUEUES COUNT RATE"""

import os
import sys

import redis
import rq
import shop

connection = redis.Redis.from_url(os.environ["BROKER_URL"])


def send(queue: str, job: str) -> None:
    rq.Queue(queue, connection).enqueue(getattr(shop, job), "card-4111")


if sys.argv[1] == "send":
    shop.produce(send, *sys.argv[2:])
else:
    worker = rq.Worker(sys.argv[2].split(","), connection=connection)
    print(f"ready:{os.getpid()}", flush=True)
    worker.work(logging_level="WARNING")
