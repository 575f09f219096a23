"""Real job libraries, read from their live tables, from dumps of those, and from a snapshot."""

import json
import time

import psycopg
import pytest

from rigs import databases
from rigs.job_libraries import running_sample
from rigs.process import wait_until
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.jobs.libraries import LIBRARIES
from stallwatch.formats.tally import Tally
from stallwatch.sources.finite import read_all
from tests.conftest import required
from tests.sources.job_tables import fates
from tests.sources.polling import DEFAULTS, following, history, samples

KEPT = ["mail dead", "mail later", "mail retrying", "mail running", "mail succeeded"]
DEAD_LETTER = "undelivered waiting"
FATES = {
    "pg-boss": ["invoices waiting", *KEPT, DEAD_LETTER],
    "pg-boss-10": ["invoices waiting", *KEPT, DEAD_LETTER],
    "procrastinate": ["invoices waiting", *KEPT],
    "Delayed Job": ["invoices waiting", *KEPT[:-1]],
    "graphile-worker": [*(f.replace("mail", "default") for f in KEPT[:-1]), "invoices waiting"],
}
SCHEMAS = {"pg-boss": "pgboss.", "graphile-worker": "graphile_worker."}


def check_every_way_of_reading(url, library, expected, folder):
    wait_until(lambda: fates(history(url)) == expected, "the jobs to settle", seconds=60)
    found = history(url, since=time.time() - 600)
    assert fates(found) == expected
    assert samples(found, "invoices", "info", library=library)
    assert "4242" not in repr(found)

    preset = [each for each in LIBRARIES if each.name == library][-1]
    tables = [preset.table, *(side.name for side in preset.side_tables)]
    changes = []
    with psycopg.connect(url) as db:
        for table in reversed(tables):
            rows = f"SELECT * FROM {SCHEMAS.get(library, '')}{table}"
            with db.cursor().copy(f"COPY ({rows}) TO STDOUT WITH CSV HEADER") as copy:
                (folder / f"{table}.csv").write_bytes(b"".join(copy))
            source = {"table": table, "ts_ms": time.time() * 1000}
            for (row,) in db.execute(f"SELECT row_to_json(t) FROM ({rows}) t"):
                changes.append(json.dumps({"op": "r", "after": row, "source": source}))
    (folder / "changes.jsonl").write_text("\n".join(changes))

    dumps = [folder / f"{table}.csv" for table in tables]
    for files in (dumps, dumps[::-1]):
        assert fates(dumped := read(files)) == expected
        assert samples(dumped, "invoices", "info", library=library)
    if library == "procrastinate":  # its row does not say when a job ended
        expected = [fate for fate in expected if not fate.endswith(("dead", "succeeded"))]
    assert fates(read([folder / "changes.jsonl"])) == expected
    return found


def read(files):
    records, tally = [], Tally()

    def take(batches, _):
        records.extend(record for batch in batches for record in batch.records)
        return len(records)

    read_all(list(map(str, files)), DEFAULTS, Decoder(DEFAULTS.input, tally), None, take)
    assert not tally.rejects
    return records


@pytest.fixture(scope="module")
def new_database():
    """A server of its own, whose roles and load no other test sees."""
    with required(databases.postgres()) as server, psycopg.connect(server.url) as admin:
        admin.autocommit, names = True, (f"app_{n}" for n in range(99))

        def create():
            admin.execute(f"CREATE DATABASE {(name := next(names))}")
            return f"{server.url.rpartition('/')[0]}/{name}"

        yield create


@pytest.mark.parametrize("library", FATES)
def test_a_library_is_read_with_no_mapping(library, new_database, start_rig, tmp_path):
    start_rig(running_sample(library, url := new_database()))
    found = check_every_way_of_reading(url, library.removesuffix("-10"), FATES[library], tmp_path)
    if DEAD_LETTER in FATES[library]:
        assert samples(found, "undelivered", "dead_letter_of", queue="mail")
        assert {getattr(record, "error", "") for record in found} == {"", "TypeError"}
    if library == "graphile-worker":
        assert {record.kind for record in found if hasattr(record, "kind")} >= {"hang", "bill"}


@pytest.mark.parametrize(
    ("library", "time_passes"),
    [
        ("procrastinate", "UPDATE procrastinate_workers SET last_heartbeat = now() - EARLIER"),
        (
            "pg-boss",
            "UPDATE pgboss.job SET started_on = now() - EARLIER WHERE state = 'active'; "
            "UPDATE pgboss.instance SET started_on = started_on - EARLIER, "
            """heartbeat_on = now() - EARLIER, workers = '[{"queue": "mail"}]'""",
        ),
    ],
)
def test_the_job_of_a_killed_worker_stops_running(library, time_passes, new_database, start_rig):
    worker = start_rig(running_sample(library, url := new_database()))
    with following(f"{url}?interval=0.1") as follower, psycopg.connect(url, autocommit=True) as db:
        follower.until(lambda: fates(follower.records) == FATES[library])
        worker.kill()
        db.execute(time_passes.replace("EARLIER", "interval '3 min'"))
        follower.until(lambda: "mail lost" in fates(follower.records))
    assert "mail running" not in fates(follower.records)
