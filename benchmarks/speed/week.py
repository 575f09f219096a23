"""The rows on the simulated week: from a file, and from a real Prometheus."""

import gzip
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from benchmarks.speed.meter import Cost, Meter, Row, best, stallwatch
from rigs.prometheus import prometheus
from stallwatch.schemas.policy import DAY

PROJECT = Path(__file__).resolve().parents[2]
WEEK = PROJECT.parent / "shared" / "fleet" / "week.py"
RELEASE = PROJECT / "build" / "release" / "bin" / "stallwatch"


class Week:
    def __init__(self, folder: Path, size: float) -> None:
        self._folder, self._queues = folder, max(3, round(60 * size))

    @cached_property
    def _file(self) -> Path:
        command = [sys.executable, WEEK, "--queues", str(self._queues), "--write", "week"]
        subprocess.run(command, check=True, capture_output=True, cwd=self._folder)
        return self._folder / "week" / "fleet.prom.gz"

    @cached_property
    def _from_file(self) -> Cost:
        return best(2, lambda: stallwatch(self._folder, "replay", "--json", self._file).cost())

    def against_release(self) -> Iterator[Row]:
        measure = f"Replay of {self._queues} queues for a week, against the first release"
        if not WEEK.exists():
            yield Row(measure, "not run", detail="no ../shared/fleet")
            return
        before = best(
            2, lambda: Meter(self._folder, RELEASE, "replay", "--json", self._file).cost()
        )
        ratio = before.cpu / self._from_file.cpu
        detail = f"{self._from_file.cpu:.0f} s against {before.cpu:.0f} s"
        yield Row(measure, f"{ratio:.1f} times as fast", "3 times", ratio >= 3, detail)

    def from_prometheus(self) -> Iterator[Row]:
        measure = "That week from Prometheus, against from a file"
        if not WEEK.exists():
            yield Row(measure, "not run", detail="no ../shared/fleet")
            return
        from_file = self._from_file
        with prometheus(self._as_the_last_week()) as server:
            command = ("replay", "--json", f"prometheus+{server.url}", "--since", "8d")
            cost = best(2, lambda: stallwatch(self._folder, *command).cost())
        detail = f"{cost.cpu:.0f} s against {from_file.cpu:.0f} s; {cost.wall:.0f} s of wall time"
        yield Row(measure, f"{cost.cpu / from_file.cpu:.2f}x", detail=detail)

    def _as_the_last_week(self) -> Iterator[str]:
        shift = None
        with gzip.open(self._file, "rt") as lines:
            for line in lines:
                point, _, milliseconds = line.rpartition(" ")
                at = int(milliseconds) // 1000
                shift = shift or int(time.time()) // 60 * 60 - 7 * DAY - at
                yield f"{point} {at + shift}\n"
