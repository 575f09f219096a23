"""Real pg-boss and procrastinate: a job a second for one worker of four slots, read by SQL."""

from itertools import count

from lab.bench import CLUSTER, FAULT, Bench, experiment
from rigs.databases import postgres
from rigs.job_libraries import application
from rigs.process import Process

QUEUE = "mail"


class Application:
    def __init__(self, bench: Bench, library: str) -> None:
        self.bench, self.library, self.url = bench, library, bench.start(postgres()).url
        self._serials = count()
        self.worker = self.start("work")
        bench.every(15, self.start("produce").wait_ready)  # raises once it has exited
        bench.record(f"{self.url}?cluster={CLUSTER}")

    def start(self, role: str) -> Process:
        log = self.bench.folder / f"{role}-{next(self._serials)}.log"
        return self.bench.start(application(self.library, self.url, role, log))

    def kill_worker(self) -> None:
        with self.bench.fault(QUEUE, "consumers_stopped"):
            self.worker.kill()
            self.bench.wait(FAULT)
            self.start("work")

    def break_jobs(self, how: str, cause: str) -> None:
        with self.bench.fault(QUEUE, cause):
            (self.bench.folder / how).touch()
            self.bench.wait(FAULT)
            (self.bench.folder / how).unlink()

    def deploy(self) -> None:
        with self.bench.harmless():
            self.worker.stop()
            self.bench.wait(45)
            self.start("work")


@experiment
def pg_boss_worker_killed(bench: Bench) -> None:
    """The only worker gets SIGKILL, and leaves its jobs active."""
    Application(bench, "pg-boss").kill_worker()


@experiment
def pg_boss_worker_hung(bench: Bench) -> None:
    """Every handler waits for something that does not come."""
    Application(bench, "pg-boss").break_jobs("hang", "workers_stuck")


@experiment
def pg_boss_task_fails(bench: Bench) -> None:
    """Every handler throws, and is retried twice at once."""
    Application(bench, "pg-boss").break_jobs("fail", "processing_failures")


@experiment
def pg_boss_deploy(bench: Bench) -> None:
    """The only worker stops gracefully, and the next starts 45 s later."""
    Application(bench, "pg-boss").deploy()


@experiment
def procrastinate_worker_killed(bench: Bench) -> None:
    """The only worker gets SIGKILL, and leaves its jobs doing."""
    Application(bench, "procrastinate").kill_worker()


@experiment
def procrastinate_worker_hung(bench: Bench) -> None:
    """Every task waits for something that does not come."""
    Application(bench, "procrastinate").break_jobs("hang", "workers_stuck")


@experiment
def procrastinate_task_fails(bench: Bench) -> None:
    """Every task raises, and is not retried."""
    Application(bench, "procrastinate").break_jobs("fail", "processing_failures")


@experiment
def procrastinate_deploy(bench: Bench) -> None:
    """The only worker stops gracefully, and the next starts 45 s later."""
    Application(bench, "procrastinate").deploy()
