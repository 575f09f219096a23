"""The rows that need only files."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import orjson

from benchmarks.speed import fleets
from benchmarks.speed.meter import Cost, Row, best, stallwatch
from rigs.process import free_port

DRILLS = Path(__file__).resolve().parents[3] / "shared" / "drills" / "run.py"


def bare_loop(files: list[Path]) -> float:
    """The better of two tries."""
    tries = []
    for _ in range(2):
        began = time.process_time()
        for path in files:
            with path.open("rb") as lines:
                for line in lines:
                    orjson.loads(line)
        tries.append(time.process_time() - began)
    return min(tries)


class Replays:
    def __init__(self, folder: Path, size: float) -> None:
        self._folder, self._size = folder, size
        self._queues = round(10_000 * size)

    def _replay(self, *arguments: object) -> Cost:
        return best(2, lambda: stallwatch(self._folder, "replay", "--json", *arguments).cost())

    def _sqs(self, queues: int, minutes: int, name: str = "fleet") -> Path:
        lines = (each for _, _, each in fleets.sqs_minutes(queues, minutes))
        return fleets.write(self._folder / f"{name}.jsonl", lines)

    @cached_property
    def _hour_file(self) -> Path:
        return self._sqs(self._queues, 60, "hour")

    @cached_property
    def _hour(self) -> Cost:
        return self._replay(self._hour_file)

    @cached_property
    def _ten_hours(self) -> Cost:
        return self._replay(self._sqs(self._queues // 20, 600))

    def _against_orjson(self, what: str, files: list[Path], cost: Cost, most: int) -> Row:
        bare, size = bare_loop(files), sum(path.stat().st_size for path in files) / 1e6
        detail = f"{cost.cpu:.1f} s against {bare:.2f} s, for {size:,.0f} MB"
        ratio = cost.cpu / bare
        measure = f"Replay of {what}, against `orjson.loads`"
        return Row(measure, f"{ratio:.1f}x", f"at most {most}x", ratio <= most, detail)

    def drills(self) -> Iterator[Row]:
        if not DRILLS.exists():
            yield Row("Replay of the drills' fleet", "not run", detail="no ../shared/drills")
            return
        folder = self._folder / "drills"
        subprocess.run([sys.executable, DRILLS, "--write", folder], check=True, capture_output=True)
        files = sorted(folder.glob("*.jsonl"))
        yield self._against_orjson("the drills' fleet", files, self._replay(*files), 6)

    def hour(self) -> Iterator[Row]:
        what = f"{self._queues:,} queues for an hour"
        yield self._against_orjson(what, [self._hour_file], self._hour, 4)

    def growth(self) -> Iterator[Row]:
        """Start-up is taken off, since it would flatter every ratio."""
        start_up = self._replay(self._sqs(1, 2)).cpu
        tenth = self._replay(self._sqs(self._queues // 10, 60))
        one_hour = self._replay(self._sqs(self._queues // 20, 60))
        calm, busy = (
            self._replay(fleets.write(self._folder / "fleet.jsonl", fleets.jobs(16, rate, seconds)))
            for rate, seconds in [(5, 900 * self._size), (50, 900 * self._size)]
        )
        for what, less, more in [
            ("Ten times the subjects", tenth, self._hour),
            ("Ten times the events: ten hours for one", one_hour, self._ten_hours),
            ("Ten times the events: jobs ten times as dense", calm, busy),
        ]:
            small, large = less.cpu - start_up, more.cpu - start_up
            detail = f"{large:.1f} s against {small:.1f} s"
            if small < start_up / 4:
                yield Row(what, "too small to tell", detail=detail)
            else:
                yield Row(what, f"{large / small:.1f}x", "at most 12x", large / small <= 12, detail)

    def length(self) -> Iterator[Row]:
        short, long = self._replay(self._sqs(self._queues // 20, 200)), self._ten_hours
        ratio = long.megabytes / short.megabytes
        detail = f"{long.megabytes:.0f} MB against {short.megabytes:.0f} MB"
        measure = "Memory of a replay, for a sorted file three times as long"
        yield Row(measure, f"{ratio:.2f}x", "flat (1.1x)", ratio <= 1.1, detail)

    def large(self) -> Iterator[Row]:
        """For long enough to fill the histories, and with the status page."""
        queues, minutes = 10 * self._queues, 30
        lines = (each for _, _, each in fleets.sqs_minutes(queues, minutes))
        file = fleets.write(self._folder / "large.jsonl.zst", lines)
        options = ("--state", "large", "--json", "--listen", free_port())
        cost = stallwatch(self._folder, "run", file, *options).cost()
        saved = sum(path.stat().st_size for path in (self._folder / "large/recovery").iterdir())
        detail = f"{minutes} minutes of them, in {cost.cpu:.0f} s; {saved / 1e6:.0f} MB on disk"
        measure, peak = f"Memory for {queues:,} queues, recovery on", cost.megabytes
        yield Row(measure, f"{peak:,.0f} MB", "1,000 MB", peak <= 1000, detail)

    def workers(self) -> Iterator[Row]:
        yield speed_up("replay", self._hour, self._replay(self._hour_file, "--workers", 2))


def speed_up(what: str, one: Cost, two: Cost) -> Row:
    ratio, is_same = one.wall / two.wall, bool(one.output) and one.output == two.output
    output = "the same" if is_same else "different"
    detail = f"{two.wall:.1f} s against {one.wall:.1f} s of wall time; {output} output"
    measure = f"Two processes against one: {what}"
    return Row(measure, f"{ratio:.2f}x", "at least 1.5x", ratio >= 1.5 and is_same, detail)
