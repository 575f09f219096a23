"""What an experiment runs on: its servers' lifetime, its captures, and the injector's clock."""

import json
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from lab.labels import Label, stamp
from rigs.process import STALLWATCH, Process, fetch

T = TypeVar("T")

RAW = Path(__file__).parent.parent / "build" / "lab"
WORKERS = Path(__file__).with_name("workers")
CLUSTER = "lab"

SCRAPE = 15.0
# Long enough to learn a baseline, for the slowest rule to fire, and for an incident to resolve.
LEAD_IN, FAULT, TAIL = 300.0, 400.0, 720.0


class Testbed(ExitStack):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.folder = name, RAW / name
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.label: Label | None = None
        self._writing = threading.Lock()
        self._broken = threading.Event()

    def start(self, rig: AbstractContextManager[T]) -> T:
        return self.enter_context(rig)

    def say(self, text: str) -> None:
        print(f"{stamp(time.time())} {self.name}: {text}", flush=True)

    def wait(self, seconds: float) -> None:
        if self._broken.wait(seconds):
            raise RuntimeError("a background task failed, so this run proves nothing")

    def every(self, seconds: float, task: Callable[[], object]) -> None:
        """Repeat `task` in the background, without drift, until the experiment ends."""
        done = threading.Event()

        def repeat() -> None:
            due = time.monotonic()
            try:
                while not done.wait(max(0, due - time.monotonic())):
                    task()
                    due = max(due + seconds, time.monotonic())
            except BaseException:
                self._broken.set()
                raise

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        self.callback(thread.join, 2 * SCRAPE)
        self.callback(done.set)

    def capture(self, file: str, **entry: object) -> None:
        with self._writing, (self.folder / file).open("a") as out:
            print(json.dumps(entry), file=out)

    def scrape(self, job: str, instance: str, url: str) -> None:
        """Keep each answer of an exporter, or the lack of one, as Prometheus would see it."""

        def once() -> None:
            ts = time.time()
            try:
                text = fetch(url).decode()
            except OSError:
                text = None
            self.capture("scrapes.jsonl", ts=ts, job=job, instance=instance, text=text)

        self.every(SCRAPE, once)

    def record(self, source: str) -> None:
        """Keep what one of stallwatch's own live sources reads."""
        command = [STALLWATCH, "record", source, "--to", self.folder / "source.jsonl.zst"]
        recorder = self.start(Process(command, self.folder / "record.log"))
        self.callback(recorder.stop)
        self.every(SCRAPE, recorder.wait_ready)  # raises once the recorder has exited

    def worker(self, script: str, *arguments: object) -> Process:
        """Start one of the programs in `workers`."""
        interpreter = "ruby" if script.endswith(".rb") else sys.executable
        command = [interpreter, str(WORKERS / script), *map(str, arguments)]
        return self.start(Process(command, self.folder / "workers.log"))

    @contextmanager
    def fault(self, subject: str, cause: str, culprit: str = "") -> Iterator[Label]:
        """A healthy lead-in, the block as the labelled fault (repair included), a healthy tail."""
        self.wait(LEAD_IN)
        self.label = Label(stamp(time.time()), "", subject, cause, culprit)
        self.say(f"injecting {cause}")
        yield self.label
        self.label.end = stamp(time.time())
        self.say("repaired")
        self.wait(TAIL)

    @contextmanager
    def harmless(self) -> Iterator[None]:
        """The same without a label. Its tail only has to give a false page time to come."""
        self.wait(LEAD_IN)
        self.say("disturbing")
        yield
        self.say("done")
        self.wait(LEAD_IN)


Experiment = Callable[[Testbed], None]
EXPERIMENTS: dict[str, Experiment] = {}


def experiment(function: Experiment) -> Experiment:
    EXPERIMENTS[function.__name__] = function
    return function
