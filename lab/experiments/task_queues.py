"""Celery on RabbitMQ and on Redis, RQ and BullMQ: the same faults, each with one worker."""

import signal
from collections.abc import Callable
from dataclasses import dataclass

from lab.bench import CLUSTER, EXPERIMENTS, FAULT, RAW, Bench, experiment
from rigs.databases import redis
from rigs.job_apps import App, job_app
from rigs.process import HOST, Process, free_port, listening, program
from rigs.rabbitmq import RabbitMQ, rabbitmq

QUEUE, RATE = "mail", 0.5
EXPORTER = RAW.parent / "celery-exporter" / "bin"  # `make lab` installs it


@dataclass
class Shop:
    app: App
    worker: Process


def on_redis(library: str, rate: float = RATE) -> Callable[[Bench], Shop]:
    def start(bench: Bench) -> Shop:
        url = bench.start(redis()).url
        app = bench.start(job_app(library, url))
        shop = Shop(app, app.worker(QUEUE))
        app.load(QUEUE, rate)
        bench.wait(10)
        bench.record(f"{url}?cluster={CLUSTER}")
        return shop

    return start


def on_rabbitmq(bench: Bench, broker: RabbitMQ | None = None) -> Shop:
    broker = broker or bench.start(rabbitmq())
    app = bench.start(job_app("celery", broker.amqp_url))
    shop = Shop(app, app.worker(QUEUE))
    app.load(QUEUE, RATE)
    bench.record(f"{broker.management_url}?cluster={CLUSTER}")
    return shop


def with_exporter(bench: Bench) -> Shop:
    """Celery acknowledges a task that fails, so the broker alone cannot see one."""
    broker, port = bench.start(rabbitmq()), free_port()
    command = [program("python", "make lab", EXPORTER), "-c", "from src.cli import cli; cli()"]
    command += ["--broker-url", broker.amqp_url, "--host", HOST, "--port", str(port)]
    bench.start(Process(command, bench.folder / "exporter.log", lambda: listening(port)))
    shop = on_rabbitmq(bench, broker)
    bench.scrape("celery", "celery-exporter:9808", f"http://{HOST}:{port}/metrics")
    return shop


def worker_killed(bench: Bench, shop: Shop) -> None:
    """The worker gets SIGKILL."""
    with bench.fault(QUEUE, "consumers_stopped"):
        shop.worker.kill()
        bench.wait(FAULT)
        shop.worker.start()


def worker_frozen(bench: Bench, shop: Shop) -> None:
    """The worker gets SIGSTOP, and keeps its connections."""
    with bench.fault(QUEUE, "workers_stuck"):
        shop.worker.send(signal.SIGSTOP)
        bench.wait(FAULT)
        shop.worker.send(signal.SIGCONT)


def jobs_hang(bench: Bench, shop: Shop) -> None:
    """Every job waits for something that does not answer."""
    with bench.fault(QUEUE, "workers_stuck"):
        shop.app.switch("hang", True)
        bench.wait(FAULT)
        shop.app.switch("hang", False)


def job_raises(bench: Bench, shop: Shop) -> None:
    """A kind that makes up a third of the jobs raises every time."""
    with bench.fault(QUEUE, "processing_failures"):
        shop.app.switch("fail", True)
        bench.wait(FAULT)
        shop.app.switch("fail", False)


def deploy(bench: Bench, shop: Shop) -> None:
    """The worker is shut down, and a new one starts 45 s later."""
    with bench.harmless():
        shop.worker.stop()
        bench.wait(45)
        shop.worker.start()


def register(
    system: str, start: Callable[[Bench], Shop], *faults: Callable[[Bench, Shop], None]
) -> None:
    for fault in faults:

        def run(bench: Bench, fault: Callable[[Bench, Shop], None] = fault) -> None:
            fault(bench, start(bench))

        run.__doc__ = fault.__doc__
        EXPERIMENTS[f"{system}_{fault.__name__}"] = run


register("rabbitmq", on_rabbitmq, worker_killed, jobs_hang)
register("rabbitmq", with_exporter, job_raises, deploy)
register("rq", on_redis("rq"), worker_killed, jobs_hang, job_raises, deploy)
register("bullmq", on_redis("bullmq", 1), worker_killed, worker_frozen, job_raises, deploy)
register("celery_redis", on_redis("celery"), worker_killed, jobs_hang)


@experiment
def rabbitmq_memory_alarm(bench: Bench) -> None:
    """The node's memory limit is set below what it uses, so it blocks every publisher."""
    broker = bench.start(rabbitmq())
    on_rabbitmq(bench, broker)
    with bench.fault("rabbit@localhost", "publishers_blocked"):
        broker.control("set_vm_memory_high_watermark", "absolute", "50MB")
        bench.wait(FAULT)
        broker.control("set_vm_memory_high_watermark", "0.4")
