"""Libraries that cannot be installed here, as tables and writes that follow their source.

GoodJob 4.19.2, Oban 2.23.0, Solid Queue 1.5.0 and Que 2.4.1. Most unread columns are left out.
"""

import time
import uuid
from contextlib import closing

import psycopg
import pytest

from stallwatch.formats.tally import Tally
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import JobEvent
from tests.sources.job_tables import USUAL, Table, fates
from tests.sources.polling import following, history, steps

SOLID_QUEUE = {
    "solid_queue_jobs": "id bigint PRIMARY KEY, queue_name text, class_name text, arguments text, "
    "active_job_id text, scheduled_at TIME, finished_at TIME, created_at TIME, updated_at TIME",
    "solid_queue_ready_executions": "job_id bigint, created_at TIME",
    "solid_queue_claimed_executions": "job_id bigint, process_id bigint, created_at TIME",
    "solid_queue_failed_executions": "job_id bigint, error text, created_at TIME",
    "solid_queue_blocked_executions": "job_id bigint, concurrency_key text, expires_at TIME",
    "solid_queue_processes": "id bigint, last_heartbeat_at TIME",
}
GOOD_JOB = {
    "good_jobs": "id uuid PRIMARY KEY, queue_name text, serialized_params jsonb, job_class text, "
    "scheduled_at TIME, performed_at TIME, finished_at TIME, error text, created_at TIME, "
    "updated_at TIME, executions_count integer, locked_by_id uuid, locked_at TIME",
    "good_job_processes": "id uuid, updated_at TIME",
}
OBAN = {
    "oban_jobs": "id bigint PRIMARY KEY, state text, queue text, worker text, errors jsonb[], "
    "attempt integer, max_attempts integer, attempted_by text[], inserted_at TIME, "
    "scheduled_at TIME, attempted_at TIME, completed_at TIME, discarded_at TIME, cancelled_at TIME"
}
QUE = {
    "que_jobs": "id bigint PRIMARY KEY, run_at timestamptz, job_class text, queue text, "
    "args jsonb, error_count integer, last_error_message text, finished_at timestamptz, "
    "expired_at timestamptz",
    "que_lockers": "pid integer",
}
postgres_only = pytest.mark.parametrize("app", ["postgres_url"], indirect=True)


class App(Table):
    """A database in which numbers in columns that end in `_at` are seconds ago."""

    def __init__(self, url):
        super().__init__(url)
        self.url = f"{url}?interval=0.05"

    def migrate(self, tables):
        for self.name, columns in tables.items():
            self.create(columns, "timestamp" if self.dialect == "postgresql" else None)

    def add(self, table, **cells):
        self.name = table
        self.insert({k: self.ago(v) if k.endswith("_at") else v for k, v in cells.items()})


@pytest.fixture(params=["postgres_url", "mariadb_url", "sqlite"])
def app(request, tmp_path):
    url = f"sqlite://{tmp_path}/app.db"
    if request.param != "sqlite":
        server = Table(request.getfixturevalue(request.param))
        with closing(server.connection):
            if server.dialect == "postgresql":
                server.connection.autocommit = True
            server.run("CREATE DATABASE JOBS")
        url = f"{server.server_url.rpartition('/')[0]}/{server.name}"
    app = App(url)
    with closing(app.connection):
        yield app


def errors(records):
    return {record.error for record in records if isinstance(record, JobEvent)} - {""}


def test_solid_queue_keeps_starts_failures_and_blocks_in_side_tables(app):
    app.migrate(SOLID_QUEUE)
    job = {"queue_name": "mail", "class_name": "Send", "created_at": 900, "updated_at": 900}
    for number in range(1, 7):
        app.add("solid_queue_jobs", id=number, scheduled_at=900 if number < 6 else -900, **job)
    app.add("solid_queue_jobs", id=7, finished_at=10, **job)
    app.add("solid_queue_jobs", id=8, finished_at=800, **job)
    app.add("solid_queue_ready_executions", job_id=1, created_at=900)
    for number, heartbeat in ((2, 50), (3, 200)):
        app.add("solid_queue_claimed_executions", job_id=number, process_id=number, created_at=300)
        app.add("solid_queue_processes", id=number, last_heartbeat_at=heartbeat)
    error = '{"exception_class":"Net::ReadTimeout","message":"card 4242","backtrace":[]}'
    app.add("solid_queue_failed_executions", job_id=4, error=error, created_at=20)
    app.add("solid_queue_blocked_executions", job_id=5)
    expected = ["dead", "held", "later", "lost", "running", "succeeded", "waiting"]
    with following(app.url, since=time.time() - 600) as follower:
        follower.until(lambda: fates(follower.records) == [f"mail {fate}" for fate in expected])
        app.run("DELETE FROM solid_queue_blocked_executions")
        follower.until(lambda: "mail held" not in fates(follower.records))
    released = [r for r in follower.records if isinstance(r, JobEvent) and r.job == "5"][-1]
    assert released.ts == pytest.approx(time.time(), abs=60)
    assert errors(follower.records) == {"Net::ReadTimeout", "WorkerLost"}


@postgres_only
def test_good_job_clears_its_lock_at_the_end_and_its_start_for_a_retry(app):
    app.migrate(GOOD_JOB)
    alive, dead = uuid.uuid4(), uuid.uuid4()
    app.add("good_job_processes", id=alive, updated_at=20)
    app.add("good_job_processes", id=dead, updated_at=200)
    job = {"queue_name": "mail", "created_at": 500, "updated_at": 10, "scheduled_at": 500}
    ran = {"performed_at": 490, "executions_count": 1}
    for cells in (
        {},
        ran | {"finished_at": 10},
        ran | {"finished_at": 10, "error": "KeyError: card 4242"},
        ran | {"locked_at": 490, "locked_by_id": alive},
        ran | {"locked_at": 490, "locked_by_id": dead},
        {"executions_count": 1, "error": "Net::ReadTimeout: x", "scheduled_at": -600},
    ):
        app.add("good_jobs", id=uuid.uuid4(), **job | cells)
    # Rails writes UTC, whatever the server's zone.
    found = history(f"{app.url}&options=-c%20TimeZone%3DAmerica/Denver", since=time.time() - 600)
    expected = ["dead", "lost", "retrying", "running", "succeeded", "waiting"]
    assert fates(found) == [f"mail {fate}" for fate in expected]
    assert sum(getattr(record, "event", "") == "started" for record in found) == 4


@postgres_only
def test_oban_holds_suspended_jobs_and_names_the_class_worker(app):
    app.migrate(OBAN)
    job = {"queue": "mail", "worker": "App.Send", "inserted_at": 90, "scheduled_at": 90}
    ran = {"attempt": 1, "attempted_at": 80, "attempted_by": ["app@one", "6f1c"]}
    failed = ran | {"errors": ['{"attempt": 1, "error": "** (KeyError) card 4242"}']}
    states = {
        "available": {},
        "suspended": {},
        "scheduled": ran | {"attempt": 0, "scheduled_at": -600},  # snoozed
        "executing": ran,
        "retryable": failed | {"scheduled_at": -600},
        "completed": failed | {"attempt": 2, "completed_at": 70},
        "discarded": failed | {"discarded_at": 70},
        "cancelled": {"cancelled_at": 70},
    }
    for number, (state, cells) in enumerate(states.items()):
        app.add("oban_jobs", id=number, state=state, max_attempts=20, **job | cells)
    found = history(app.url, since=time.time() - 600)
    expected = ["cancelled", "dead", "held", "later", "retrying", "running", "succeeded", "waiting"]
    assert fates(found) == [f"mail {fate}" for fate in expected]
    started = {(r.kind, r.worker) for r in found if getattr(r, "event", "") == "started"}
    assert (started, errors(found)) == ({("App.Send", "app@one")}, {"KeyError"})


@postgres_only
def test_que_shows_a_running_job_by_an_advisory_lock(app):
    app.migrate(QUE)
    job = {"queue": "mail", "job_class": "Send", "error_count": 0, "run_at": 90}
    wrapped = {"job_class": "ActiveJob::QueueAdapters::QueAdapter::JobWrapper"}
    app.add("que_jobs", id=2**33, **job | wrapped, args='[{"job_class": "BillJob"}]')
    app.add("que_jobs", id=2, **job)
    app.add("que_jobs", id=3, **job | {"run_at": -3600})
    app.add("que_jobs", id=4, **job | {"error_count": 16, "expired_at": 10})
    app.run("SELECT pg_advisory_lock(2)")  # the application's own, for something else
    with following(app.url) as follower, psycopg.connect(app.server_url, autocommit=True) as locker:
        follower.until(lambda: len(fates(follower.records)) == 4)
        locker.execute("INSERT INTO que_lockers VALUES (pg_backend_pid())")
        for write in (
            f"SELECT pg_advisory_lock({2**33})",
            "UPDATE que_jobs SET error_count = 1, last_error_message = 'KeyError: x', "
            "run_at = now() + interval '1 hour' WHERE id > 9",
            "UPDATE que_jobs SET run_at = now() WHERE id > 9",
            "DELETE FROM que_jobs WHERE id > 9",
        ):
            locker.execute(write)
            follower.polls(3)
    assert steps(follower.records, 2**33) == ["queued", "started", "failed", "started", "succeeded"]
    assert fates(follower.records) == ["mail dead", "mail later", "mail succeeded", "mail waiting"]
    events = [record for record in follower.records if isinstance(record, JobEvent)]
    assert {event.kind for event in events} == {"Send", "BillJob"}
    assert max(event.ts for event in events) <= time.time()


@postgres_only
def test_an_account_that_may_not_read_errors_or_processes_is_told_and_goes_on(app):
    app.migrate(GOOD_JOB)
    app.add("good_jobs", id=uuid.uuid4(), created_at=9)
    user = f"watcher_{uuid.uuid4().hex}"
    times = "created_at, updated_at, scheduled_at, performed_at, finished_at"
    app.run(f"CREATE USER {user}")
    app.run(
        f"GRANT SELECT (id, queue_name, job_class, executions_count, {times}) ON JOBS TO {user}"
    )
    tally = Tally()
    found = history(f"postgresql://{user}@{app.url.partition('@')[2]}", tally=tally)
    assert fates(found) == ["default waiting"]
    assert "dead workers cannot be told from stuck ones: permission denied" in tally.notes[0]


@postgres_only
def test_which_table_is_read_when_the_url_names_none(app):
    with pytest.raises(UserError, match="no table 'jobs', nor one of a job library"):
        history(app.url)
    app.migrate({"jobs": "id integer, title text, salary integer"} | OBAN)
    app.add("oban_jobs", id=1, state="available", queue="oban", inserted_at=9)
    assert fates(history(app.url)) == ["oban waiting"]
    app.migrate(QUE)
    with pytest.raises(UserError, match=r"table=oban_jobs \(Oban\) or table=que_jobs \(Que\)"):
        history(app.url)
    app.run("DROP TABLE jobs")
    app.migrate({"jobs": USUAL})
    app.add("jobs", id=1, queue="own", queued_at=9)
    assert fates(history(app.url, tally=(tally := Tally()))) == ["own waiting"]
    assert "table=oban_jobs" in tally.notes[0]
