"""python -m benchmarks.speed [--size 0.1] [ROW...] prints the table of docs/performance.md."""

import argparse
import os
import platform
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed.live import Live
from benchmarks.speed.meter import stallwatch
from benchmarks.speed.month import month, one_queue
from benchmarks.speed.replays import Replays
from benchmarks.speed.week import Week

ROWS = ["week", "prometheus", "drills", "hour", "quix", "growth", "month", "large", "queue"]
ROWS += ["length", "workers", "workers-live", "latency"]


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    processor = model[1] if model else platform.machine()
    return f"{cores} cores of {processor}, Linux, Python {platform.python_version()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--size", type=float, default=1, help="scales every fleet but the drills'")
    asked = parser.parse_args()
    if unknown := set(asked.rows) - set(ROWS):
        parser.error(f"no row {min(unknown)}; there are {', '.join(ROWS)}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stallwatch-bench-")))
        # Compiled once, as in an installed package.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "compiled")
        stallwatch(folder, "demo", "--json").cost()
        replays, live = Replays(folder, asked.size), Live(folder, asked.size, stack)
        week = Week(folder, asked.size)
        measures = {
            "week": week.against_release,
            "prometheus": week.from_prometheus,
            "drills": replays.drills,
            "hour": replays.hour,
            "quix": live.quix,
            "growth": replays.growth,
            "month": lambda: month(asked.size),
            "large": replays.large,
            "queue": one_queue,
            "length": replays.length,
            "workers": replays.workers,
            "workers-live": live.workers,
            "latency": live.latency,
        }
        scaled = "" if asked.size == 1 else f", at {asked.size:g} of full size"
        print(f"Measured on {hardware()}{scaled}.\n")
        print("| Measure | Result | Target | Met | Detail |\n|---|---|---|---|---|")
        for name in asked.rows or ROWS:
            for row in measures[name]():
                print(row, flush=True)


main()
