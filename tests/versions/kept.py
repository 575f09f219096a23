"""Writes the state and the recordings that every later release must open.

    python -m tests.versions.kept

Before the first release that is for any change of their form. After it, they stay as they are.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from stallwatch.demo.recorded import START
from stallwatch.flows.state import VERSION
from stallwatch.schemas.policy import MINUTE
from tests.support.product import morning_records, stallwatch, write

KEPT = Path(__file__).parent
FIRST, CUT, LAST = (START + minutes * MINUTE for minutes in (40, 55, 75))


def keep(folder, scratch):
    records = morning_records()
    before = write(scratch / "before", (r for r in records if FIRST < r.ts <= CUT))
    after = write(scratch / "after", (r for r in records if CUT < r.ts <= LAST))
    options = ["--state", folder / "state", "--record", folder / "recording", "--json"]
    (folder / "published.jsonl").write_bytes(
        stallwatch("run", before, *options, cwd=scratch).stdout
    )
    stallwatch("record", after, "--to", folder / "afterwards.jsonl.zst", cwd=scratch)
    for store in folder.rglob("*.sqlite3"):
        with closing(sqlite3.connect(store)) as database:
            database.execute("VACUUM")
    for lock in folder.rglob("*.lock"):
        lock.unlink()


if __name__ == "__main__":
    shutil.rmtree(folder := KEPT / str(VERSION), ignore_errors=True)
    folder.mkdir(parents=True)
    with TemporaryDirectory() as scratch:
        keep(folder, Path(scratch))
