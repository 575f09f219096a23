"""Celery on RabbitMQ and on Redis, RQ and BullMQ: the same faults, each with one worker."""

import signal
from collections.abc import Callable
from dataclasses import dataclass

from lab.testbed import CLUSTER, EXPERIMENTS, FAULT, RAW, Testbed, experiment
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


def on_redis(library: str, rate: float = RATE) -> Callable[[Testbed], Shop]:
    def start(testbed: Testbed) -> Shop:
        url = testbed.start(redis()).url
        app = testbed.start(job_app(library, url))
        shop = Shop(app, app.worker(QUEUE))
        app.load(QUEUE, rate)
        testbed.wait(10)
        testbed.record(f"{url}?cluster={CLUSTER}")
        return shop

    return start


def on_rabbitmq(testbed: Testbed, broker: RabbitMQ | None = None) -> Shop:
    broker = broker or testbed.start(rabbitmq())
    app = testbed.start(job_app("celery", broker.amqp_url))
    shop = Shop(app, app.worker(QUEUE))
    app.load(QUEUE, RATE)
    testbed.record(f"{broker.management_url}?cluster={CLUSTER}")
    return shop


def with_exporter(testbed: Testbed) -> Shop:
    """Celery acknowledges a task that fails, so the broker alone cannot see one."""
    broker, port = testbed.start(rabbitmq()), free_port()
    command = [program("python", "make lab", EXPORTER), "-c", "from src.cli import cli; cli()"]
    command += ["--broker-url", broker.amqp_url, "--host", HOST, "--port", str(port)]
    testbed.start(Process(command, testbed.folder / "exporter.log", lambda: listening(port)))
    shop = on_rabbitmq(testbed, broker)
    testbed.scrape("celery", "celery-exporter:9808", f"http://{HOST}:{port}/metrics")
    return shop


def worker_killed(testbed: Testbed, shop: Shop) -> None:
    """The worker gets SIGKILL."""
    with testbed.fault(QUEUE, "consumers_stopped"):
        shop.worker.kill()
        testbed.wait(FAULT)
        shop.worker.start()


def worker_frozen(testbed: Testbed, shop: Shop) -> None:
    """The worker gets SIGSTOP, and keeps its connections."""
    with testbed.fault(QUEUE, "workers_stuck"):
        shop.worker.send(signal.SIGSTOP)
        testbed.wait(FAULT)
        shop.worker.send(signal.SIGCONT)


def jobs_hang(testbed: Testbed, shop: Shop) -> None:
    """Every job waits for something that does not answer."""
    with testbed.fault(QUEUE, "workers_stuck"):
        shop.app.switch("hang", True)
        testbed.wait(FAULT)
        shop.app.switch("hang", False)


def job_raises(testbed: Testbed, shop: Shop) -> None:
    """A kind that makes up a third of the jobs raises every time."""
    with testbed.fault(QUEUE, "processing_failures"):
        shop.app.switch("fail", True)
        testbed.wait(FAULT)
        shop.app.switch("fail", False)


def deploy(testbed: Testbed, shop: Shop) -> None:
    """The worker is shut down, and a new one starts 45 s later."""
    with testbed.harmless():
        shop.worker.stop()
        testbed.wait(45)
        shop.worker.start()


def register(
    system: str, start: Callable[[Testbed], Shop], *faults: Callable[[Testbed, Shop], None]
) -> None:
    for fault in faults:

        def run(testbed: Testbed, fault: Callable[[Testbed, Shop], None] = fault) -> None:
            fault(testbed, start(testbed))

        run.__doc__ = fault.__doc__
        EXPERIMENTS[f"{system}_{fault.__name__}"] = run


register("rabbitmq", on_rabbitmq, worker_killed, jobs_hang)
register("rabbitmq", with_exporter, job_raises, deploy)
register("rq", on_redis("rq"), worker_killed, jobs_hang, job_raises, deploy)
register("bullmq", on_redis("bullmq", 1), worker_killed, worker_frozen, job_raises, deploy)
register("celery_redis", on_redis("celery"), worker_killed, jobs_hang)


@experiment
def rabbitmq_memory_alarm(testbed: Testbed) -> None:
    """The node's memory limit is set below what it uses, so it blocks every publisher."""
    broker = testbed.start(rabbitmq())
    on_rabbitmq(testbed, broker)
    with testbed.fault("rabbit@localhost", "publishers_blocked"):
        broker.control("set_vm_memory_high_watermark", "absolute", "50MB")
        testbed.wait(FAULT)
        broker.control("set_vm_memory_high_watermark", "0.4")
