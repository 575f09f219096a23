"""What a command costs, and a row of the table."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rigs.process import STALLWATCH


class Row(NamedTuple):
    measure: str
    result: str
    target: str = ""
    met: bool | None = None
    detail: str = ""

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.measure} | {self.result} | {self.target} | {verdict} | {self.detail} |"


class Cost(NamedTuple):
    cpu: float  # seconds, in all its processes and threads, start-up included
    wall: float
    megabytes: float  # the peak resident size of its largest process
    output: bytes


class Meter:
    def __init__(self, folder: Path, *command: object) -> None:
        self._output, self._log = folder / "output", folder / "log"
        self._began = time.monotonic()
        with self._output.open("wb") as output, self._log.open("wb") as log:
            arguments = [str(each) for each in command]
            self.process = subprocess.Popen(arguments, stdout=output, stderr=log, cwd=folder)

    def wait_until(self, ready: Callable[[str], bool]) -> None:
        """`ready` is shown the log."""
        while not ready(self._log.read_text()):
            if self.process.poll() is not None:
                raise RuntimeError(self._log.read_text())
            time.sleep(0.05)

    def seconds(self) -> float:
        return time.monotonic() - self._began

    def output(self) -> bytes:
        return self._output.read_bytes()

    def cost(self) -> Cost:
        if self.process.returncode is not None:  # it ended before it was asked to
            raise RuntimeError(self._log.read_text())
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = status
        if status:
            raise RuntimeError(self._log.read_text())
        cpu = usage.ru_utime + usage.ru_stime
        return Cost(cpu, self.seconds(), usage.ru_maxrss * 1024 / 1e6, self.output())


def best(tries: int, measure: Callable[[], Cost]) -> Cost:
    """Whatever else the machine does only ever adds time."""
    return min((measure() for _ in range(tries)), key=lambda cost: cost.wall)


def stallwatch(folder: Path, *arguments: object) -> Meter:
    return Meter(folder, STALLWATCH, *arguments)
