"""Real pg-boss and procrastinate: a job a second for one worker of four slots, read by SQL."""

from itertools import count

from lab.testbed import CLUSTER, FAULT, Testbed, experiment
from rigs.databases import postgres
from rigs.job_libraries import application
from rigs.process import Process

QUEUE = "mail"


class Application:
    def __init__(self, testbed: Testbed, library: str) -> None:
        self.testbed, self.library, self.url = testbed, library, testbed.start(postgres()).url
        self._serials = count()
        self.worker = self.start("work")
        testbed.every(15, self.start("produce").wait_ready)  # raises once it has exited
        testbed.record(f"{self.url}?cluster={CLUSTER}")

    def start(self, role: str) -> Process:
        log = self.testbed.folder / f"{role}-{next(self._serials)}.log"
        return self.testbed.start(application(self.library, self.url, role, log))

    def kill_worker(self) -> None:
        with self.testbed.fault(QUEUE, "consumers_stopped"):
            self.worker.kill()
            self.testbed.wait(FAULT)
            self.start("work")

    def break_jobs(self, how: str, cause: str) -> None:
        with self.testbed.fault(QUEUE, cause):
            (self.testbed.folder / how).touch()
            self.testbed.wait(FAULT)
            (self.testbed.folder / how).unlink()

    def deploy(self) -> None:
        with self.testbed.harmless():
            self.worker.stop()
            self.testbed.wait(45)
            self.start("work")


@experiment
def pg_boss_worker_killed(testbed: Testbed) -> None:
    """The only worker gets SIGKILL, and leaves its jobs active."""
    Application(testbed, "pg-boss").kill_worker()


@experiment
def pg_boss_worker_hung(testbed: Testbed) -> None:
    """Every handler waits for something that does not come."""
    Application(testbed, "pg-boss").break_jobs("hang", "workers_stuck")


@experiment
def pg_boss_task_fails(testbed: Testbed) -> None:
    """Every handler throws, and is retried twice at once."""
    Application(testbed, "pg-boss").break_jobs("fail", "processing_failures")


@experiment
def pg_boss_deploy(testbed: Testbed) -> None:
    """The only worker stops gracefully, and the next starts 45 s later."""
    Application(testbed, "pg-boss").deploy()


@experiment
def procrastinate_worker_killed(testbed: Testbed) -> None:
    """The only worker gets SIGKILL, and leaves its jobs doing."""
    Application(testbed, "procrastinate").kill_worker()


@experiment
def procrastinate_worker_hung(testbed: Testbed) -> None:
    """Every task waits for something that does not come."""
    Application(testbed, "procrastinate").break_jobs("hang", "workers_stuck")


@experiment
def procrastinate_task_fails(testbed: Testbed) -> None:
    """Every task raises, and is not retried."""
    Application(testbed, "procrastinate").break_jobs("fail", "processing_failures")


@experiment
def procrastinate_deploy(testbed: Testbed) -> None:
    """The only worker stops gracefully, and the next starts 45 s later."""
    Application(testbed, "procrastinate").deploy()
