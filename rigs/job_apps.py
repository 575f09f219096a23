"""Real RQ, BullMQ and Celery workers and producers, on a given broker."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rigs.jars import CACHE
from rigs.process import Process, program, run, scratch

APPS = Path(__file__).with_name("apps")
BULLMQ_VERSION = "6.9.0"


class App:
    def __init__(self, command: list[str], env: dict[str, str], folder: Path, stack: ExitStack):
        self._command, self._env, self._folder, self._stack = command, env, folder, stack
        self._started = 0

    def worker(self, queues: str) -> Process:
        """Of RQ, one job at a time; of the others, two. Commas part the queues."""
        log = self._log()

        def ready() -> bool:
            return f"ready:{process.pid}" in log.read_text().split()

        process = Process([*self._command, "work", queues], log, ready, self._env)
        return self._start(process)

    def send(self, queues: str, count: int) -> None:
        """One job in three, from the first, is of the kind that can fail."""
        env = (f"{name}={value}" for name, value in self._env.items())
        run("env", *env, *self._command, "send", queues, str(count), "0")

    def load(self, queues: str, rate: float) -> Process:
        command = [*self._command, "send", queues, str(10**9), str(rate)]
        return self._start(Process(command, self._log(), env=self._env))

    def switch(self, fault: str, on: bool) -> None:
        """`hang` or `fail`."""
        flag = self._folder / fault
        flag.touch() if on else flag.unlink()

    def _log(self) -> Path:
        self._started += 1
        return self._folder / f"app-{self._started}.log"

    def _start(self, process: Process) -> Process:
        return self._stack.enter_context(process)


@contextmanager
def job_app(library: str, broker_url: str, bullmq_version: str = BULLMQ_VERSION) -> Iterator[App]:
    """`library` is `rq`, `bullmq` or `celery`."""
    command, env = [sys.executable, str(APPS / f"{library}_app.py")], {"BROKER_URL": broker_url}
    if library == "bullmq":
        command = [program("node", "nodejs"), str(APPS / "bullmq_app.js")]
        env["NODE_PATH"] = str(_bullmq(bullmq_version))
    with scratch(library) as folder, ExitStack() as stack:
        yield App(command, env, folder, stack)


def _bullmq(version: str) -> Path:
    folder = CACHE / f"bullmq-{version}"
    if not (folder / "package-lock.json").exists():
        packages = (f"bullmq@{version}", "ioredis@5")
        run(program("npm", "npm"), "install", "--ignore-scripts", "--prefix", folder, *packages)
    return folder / "node_modules"
