"""The installed command, used as a person would, and a simulated morning to give it."""

import json
import math
import re
import signal
import subprocess
import time
import urllib.error
from itertools import islice

from rigs.process import STALLWATCH, fetch, wait_until
from stallwatch.demo.recorded import START
from stallwatch.demo.simulation import END, STEP, morning
from stallwatch.destinations.journal import Journal
from stallwatch.flows.state import State
from stallwatch.formats.native import encode
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import Form, JobEvent, Sample, Series, Subject

MORNING_CAUSES = ["workers_stuck", "consumers_stopped", "broker_down", "processing_failures"]
# Seconds instead of minutes, for tests that wait on the wall clock.
HURRIED = """
[time]
tick = 0.5
grace = 1
blind_after = 2
[defaults]
pause = 4
objective = 8
resolve_after = 2
"""


def morning_records(start=START):
    return [r for _, records in islice(morning(start), round(END / STEP)) for r in records]


def write(path, records):
    path.write_bytes(b"".join(encode(record) + b"\n" for record in records))
    return path


def stallwatch(*arguments, expect=0, **options):
    done = subprocess.run([STALLWATCH, *map(str, arguments)], capture_output=True, **options)
    done.stderr = done.stderr.decode()
    assert done.returncode == expect, done.stderr
    return done


def complaint(*arguments, expect=1, **options):
    """The one line with which the command fails."""
    (line,) = stallwatch(*arguments, expect=expect, **options).stderr.splitlines()
    return line


def messages(data):
    return [json.loads(line) for line in data.splitlines()]


def story(data):
    return [(message["cause"], message["status"]) for message in messages(data)]


def ago(seconds):
    return time.time() // MINUTE * MINUTE - seconds


def depth(ts, value=1, name="a"):
    return Sample(ts, Series(Subject("sqs", "c", name), "waiting", Form.LEVEL), value)


def busy_queue(start, end, blocked_at=float("inf"), name="mail"):
    """Five quick jobs a second. Once blocked, two more are picked up and none finishes."""
    subject = Subject("jobs", "test", name)
    for n in range(round(start * 5), round(end * 5)):
        at, job = n / 5, str(n)
        yield JobEvent(at, subject, job, "queued")
        if at < blocked_at + 0.4:
            yield JobEvent(at + 0.01, subject, job, "started", worker=f"w{n % 2}")
        if at < blocked_at:
            yield JobEvent(at + 0.1, subject, job, "succeeded", worker=f"w{n % 2}")


def state_from_long_ago(folder, settings):
    """Of a service that was first started before any input, and so publishes all that it finds."""
    state = State(folder, settings)
    Journal(state.journal)
    state.begin(-math.inf)


class Service:
    """`stallwatch run` in the background, publishing to a file."""

    patience = 60

    def __init__(self, folder, *arguments):
        self.folder, self.arguments = folder, arguments
        self._alerts, self._log = folder / "alerts.jsonl", folder / "service.log"
        self.process = None

    def start(self, *more):
        command = [STALLWATCH, "run", *self.arguments, *more, "--to", self._alerts]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "--state", self.folder / "state"],
                stdin=subprocess.PIPE,
                stderr=log,
                cwd=self.folder,
            )
        return self

    @property
    def log(self):
        return self._log.read_text()

    @property
    def alerts(self):
        data = self._alerts.read_bytes() if self._alerts.exists() else b""
        return data[: data.rfind(b"\n") + 1]

    def wait_for(self, condition, what):
        def ready():
            assert self.process.poll() is None, self.log
            return condition()

        try:
            wait_until(ready, what, self.patience)
        except TimeoutError as error:
            raise AssertionError(f"{error}\n{self.log}\n{story(self.alerts)}") from None

    def says(self, words):
        self.wait_for(lambda: words in self.log, repr(words))

    def get(self, path):
        """The status and text of an answer from the address that its log names."""
        self.says("/metrics are at")
        try:
            return 200, fetch(re.search(r"are at (http://[\d.:]+)", self.log)[1] + path).decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name):
        lines = (line.rpartition(" ") for line in self.get("/metrics")[1].splitlines())
        return sum(float(n) for key, _, n in lines if key.startswith(f"stallwatch_{name}"))

    def feed(self, records):
        self.process.stdin.write(b"".join(encode(record) + b"\n" for record in records))
        self.process.stdin.flush()

    def publishes(self, cause, status):
        self.wait_for(lambda: (cause, status) in story(self.alerts), f"{cause} {status}")

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        assert self.process.wait(60) == 0, self.log
        assert "a bug in" not in self.log

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process.stdin.close()
