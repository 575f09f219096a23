"""What `tune` costs in CPU time, counted in replays of the same recording.

Run from the repository's root: python -m benchmarks.tuning
"""

import re
import resource
import subprocess
from pathlib import Path

from msgspec.structs import replace

from rigs.process import STALLWATCH, scratch
from stallwatch.schemas.records import Sample
from tests.scenarios.world import HOUR
from tests.support.product import write
from tests.tuning.fleet import fleet, labels_text

REPEATS = 4  # of the fleet's 5.5 hours


def cpu_seconds(*arguments: object) -> tuple[float, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([STALLWATCH, *map(str, arguments)], capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), done.stdout.decode()


def measure(folder: Path, names: set[str], copies: int) -> None:
    """Every queue is in one cluster, which is the dearest case."""
    records, labels = [], []
    for copy in range(copies):
        for repeat in range(REPEATS):
            (day, faults), shift = fleet(copy * REPEATS + repeat), repeat * 5.5 * HOUR
            for sample in (each for each in day if each.subject.name in names):
                subject = replace(sample.subject, name=f"{sample.subject.name}{copy}")
                series = replace(sample.series, subject=subject)
                records.append(Sample(sample.ts + shift, series, sample.value))
            labels += [
                replace(f, start=f.start + shift, end=f.end + shift, subject=f"{f.subject}{copy}")
                for f in faults
                if f.subject in names
            ]
    recording, known = write(folder / "fleet.jsonl", records), folder / "faults.csv"
    known.write_text(labels_text(labels))
    replay, _ = cpu_seconds("replay", recording, "--json")
    tune, printed = cpu_seconds("tune", recording, "--labels", known)
    (trials,) = re.findall(r"(\d+) trials", printed)
    print(f"{len(names) * copies} queues: {trials} trials cost {tune / replay:.1f} replays")


if __name__ == "__main__":
    with scratch("tuning") as folder:
        measure(folder, {"mail"}, copies=1)
        measure(folder, {"mail", "exports", "payments", "search"}, copies=3)
