"""Five million jobs wait, and the service has 1 GiB."""

import os
import resource
import sqlite3
import time
from contextlib import closing

from rigs.process import wait_until
from stallwatch.formats.limits import MIB
from tests.support.product import busy_queue, messages, stallwatch, write

JOBS = int(os.environ.get("JOBS", "5000000"))
CAP = (1024 * MIB, 1024 * MIB)


def test_from_events(tmp_path):
    start = 1.7e9
    with write(tmp_path / "in", busy_queue(start, start + 600)).open("a") as file:
        for n in range(JOBS):
            at = start + 600 + 600 * n / JOBS
            file.write(
                f'{{"ts":{at},"job":"b{n}","event":"queued","queue":"mail","cluster":"test"}}\n'
            )
    capped = lambda: resource.setrlimit(resource.RLIMIT_DATA, CAP)  # noqa: E731
    told = messages(stallwatch("replay", "in", "--json", preexec_fn=capped).stdout)
    assert {message["cause"] for message in told} == {"consumers_stopped"}
    assert told[-1]["facts"]["waiting"] > JOBS / 5  # an update takes four times the last number
    print(told[-1]["summary"])


def test_from_a_live_table(tmp_path, service):
    now = time.time()
    with closing(sqlite3.connect(tmp_path / "jobs.db")) as database, database:
        database.execute(
            "CREATE TABLE jobs (id INTEGER PRIMARY KEY, queue, queued_at, started_at, finished_at)"
        )
        insert = "INSERT INTO jobs VALUES (NULL, 'mail', ?, ?, ?)"
        done = (now - 3600 + n for n in range(2400))
        database.executemany(insert, ((at, at + 0.1, at + 0.5) for at in done))
        database.executemany(
            insert, ((now - 1200 + 1200 * n / JOBS, None, None) for n in range(JOBS))
        )
    running = service(f"sqlite:///{tmp_path}/jobs.db?table=jobs").start()
    resource.prlimit(running.process.pid, resource.RLIMIT_DATA, CAP)
    wait_until(lambda: running.alerts or running.process.poll() is not None, "a page", 1200)
    running.stop()
    page = messages(running.alerts)[0]
    assert (page["cause"], page["severity"]) == ("consumers_stopped", "critical")
    assert page["facts"]["waiting"] == JOBS
    print(page["summary"], running.log)
