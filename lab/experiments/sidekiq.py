"""Sidekiq with six threads that can do 12 jobs a second and usually get 4, read from its Redis."""

import re
import signal
import socketserver
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from lab.testbed import CLUSTER, FAULT, SCRAPE, WORKERS, Testbed, experiment
from rigs.databases import redis
from rigs.process import HOST, Process, free_port
from rigs.sidekiq import sidekiq

QUEUE = "default"
MEMORY_LIMIT = 300 << 20


class App:
    def __init__(
        self, testbed: Testbed, queues: Sequence[str] = (QUEUE,), processes: int = 2
    ) -> None:
        self.testbed = testbed
        self.rig = testbed.start(sidekiq(testbed.start(redis()).url, WORKERS / "jobs.rb"))
        self.workers = [self.rig.worker(queues, 6 // processes) for _ in range(processes)]
        testbed.record(f"{self.rig.redis_url}?cluster={CLUSTER}")

    def load(
        self, rate: float = 4, job: str = "SendReceipt", *args: object, queue=QUEUE
    ) -> Process:
        return self.testbed.worker("enqueue.rb", self.rig.redis_url, job, queue, rate, *args)

    def switch(self, name: str, on: bool) -> None:
        command = f"set('lab:{name}', 1)" if on else f"del('lab:{name}')"
        self.rig.ruby(f"Sidekiq.redis {{ |redis| redis.{command} }}")

    def restart(self, away: float = 0) -> None:
        for worker in self.workers:
            worker.stop()
        self.testbed.wait(away)
        for worker in self.workers:
            worker.start()


@experiment
def sidekiq_workers_killed(testbed: Testbed) -> None:
    """Every process gets SIGKILL."""
    app = App(testbed)
    app.load()
    with testbed.fault(QUEUE, "consumers_stopped"):
        for worker in app.workers:
            worker.kill()
        app.restart(away=FAULT)


@experiment
def sidekiq_left_quiet(testbed: Testbed) -> None:
    """A deploy quiets every process and then stalls."""
    app = App(testbed)
    app.load()
    with testbed.fault(QUEUE, "consumers_stopped"):
        for worker in app.workers:
            worker.send(signal.SIGTSTP)
        testbed.wait(FAULT)
        app.restart()


@experiment
def sidekiq_threads_blocked(testbed: Testbed) -> None:
    """A service that one job in four calls accepts connections and stops answering."""
    answering, port = threading.Event(), free_port()

    class Gateway(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            answering.wait()
            self.wfile.write(b"charged\n")

    server = testbed.start(socketserver.ThreadingTCPServer((HOST, port), Gateway))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    testbed.callback(server.shutdown)
    testbed.callback(answering.set)
    answering.set()
    app = App(testbed)
    app.load(3)
    app.load(1, "ChargeCard", port)
    with testbed.fault(QUEUE, "workers_stuck"):
        answering.clear()
        testbed.wait(FAULT)
        answering.set()


@experiment
def sidekiq_overload(testbed: Testbed) -> None:
    """Arrivals rise to twice the capacity, until more threads are started."""
    app = App(testbed)
    app.load()
    with testbed.fault(QUEUE, "under_capacity"):
        app.load(20)
        testbed.wait(600)  # until the wait is about the objective
        app.rig.worker(threads=25)


@experiment
def sidekiq_class_raises(testbed: Testbed) -> None:
    """A class that makes up a quarter of the jobs raises every time, until it is fixed."""
    app = App(testbed)
    app.load(3)
    app.load(1, "SyncAccount")
    with testbed.fault(QUEUE, "processing_failures", "SyncAccount"):
        app.switch("broken", True)
        testbed.wait(FAULT)
        app.switch("broken", False)


@experiment
def sidekiq_low_queue_starved(testbed: Testbed) -> None:
    """Queues are served in strict order, and the first gets just enough to fill every thread."""
    app = App(testbed, queues=("critical", "low"))
    app.load(3, queue="critical")
    app.load(1, queue="low")
    with testbed.fault("low", "queue_starved", "critical"):
        app.rig.push("SendReceipt", queue="critical", count=100)
        rush = app.load(9.5, queue="critical")
        testbed.wait(FAULT)
        rush.kill()


@experiment
def sidekiq_memory_leak(testbed: Testbed) -> None:
    """A job leaks until its process is killed at a limit, and comes back with the leak fixed."""
    app = App(testbed, processes=1)
    app.load(4, "BuildReport")
    (worker,) = app.workers

    def identity() -> str:
        listed = app.rig.ruby("puts Sidekiq::ProcessSet.new.map(&:identity)").split()
        return next(each for each in listed if f":{worker.pid}:" in each)

    def resident() -> int:
        status = Path(f"/proc/{worker.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+) kB", status)[0]) << 10

    def state_the_limit() -> None:  # Sidekiq's heartbeat holds the memory, but knows no limit
        about = {"system": "worker", "cluster": CLUSTER, "entity": current}
        sample = {"metric": "memory_limit_bytes", "value": MEMORY_LIMIT}
        testbed.capture("samples.jsonl", ts=time.time(), **about, **sample)

    current = identity()
    testbed.every(SCRAPE, state_the_limit)
    with testbed.fault(current, "memory_cliff"):
        app.switch("leaking", True)
        while resident() < MEMORY_LIMIT:
            testbed.wait(1)
        worker.kill()
        app.switch("leaking", False)
        worker.start()
        current = identity()


@experiment
def sidekiq_restart(testbed: Testbed) -> None:
    """A deploy quiets every process, stops it, and starts the new ones 45 s later."""
    app = App(testbed)
    app.load()
    with testbed.harmless():
        for worker in app.workers:
            worker.send(signal.SIGTSTP)
        testbed.wait(20)
        app.restart(away=45)


@experiment
def sidekiq_burst(testbed: Testbed) -> None:
    """1,500 jobs come at once, and the last of them waits about two minutes."""
    app = App(testbed)
    app.load()
    with testbed.harmless():
        app.rig.push("SendReceipt", count=1500)
        testbed.wait(200)
