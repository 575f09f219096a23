import signal
import time
import uuid
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest

from rigs import databases
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.io.urls import Address
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import ALL_QUEUES, JobEvent, Registry
from stallwatch.sources.sql import changes as sql_changes
from stallwatch.sources.sql import source as sql
from stallwatch.sources.sql.servers import server_at
from tests.sources.job_tables import USUAL, Table
from tests.sources.polling import DEFAULTS, following, history, samples, step_counts, steps

WHOLE_LIFE = ["queued", "started", "succeeded"]
servers_only = pytest.mark.parametrize("table", ["postgres_url", "mariadb_url"], indirect=True)
sqlite_only = pytest.mark.parametrize("table", ["sqlite"], indirect=True)


@pytest.fixture(params=["postgres_url", "mariadb_url", "sqlite"])
def table(request, tmp_path):
    local = request.param == "sqlite"
    table = Table(
        f"sqlite://{tmp_path}/app.db" if local else request.getfixturevalue(request.param)
    )
    with closing(table.connection):
        yield table


def test_one_reading_has_every_row_in_time_order_and_ends_with_a_snapshot(table):
    table.create().insert(
        table.job(1, 900, 800, 100, queue="mail"),
        table.job(2, 700, 600, queue="mail"),
        table.job(3, 500, queue="reports"),
    )
    found = history(table.url)
    assert [steps(found, job) for job in (1, 2, 3)] == [WHOLE_LIFE, WHOLE_LIFE[:2], ["queued"]]
    ages = [round(time.time() - record.ts, -2) for record in found]
    assert ages == [900, 800, 700, 600, 500, 100, 0, 0]
    assert [(r.subject.name, r.series.signal) for r in found[-2:]] == [
        ("mail", "snapshot"),
        ("reports", "snapshot"),
    ]


def test_the_cost_of_its_past_goes_by_the_jobs_since_the_oldest_success(table):
    table.create().insert(*(table.job(n, 3000 * n, 3000 * n, 3000 * n) for n in range(1, 5)))
    found = list(sql.estimates(table.url, DEFAULTS, Decoder(DEFAULTS.input, Tally()), len))
    assert time.time() - found[-1].start == pytest.approx(12_000, abs=100)
    assert {round(each.seconds) for each in found} >= {0, 3, 6, 9}  # three events for each job


def test_a_row_stuck_for_days_is_seen_at_start_and_old_finished_rows_are_not(table):
    day = 86400
    table.create().insert(
        table.job(1, 9 * day, 9 * day), table.job(2, day, day, day), table.job(3, 600, 500, 400)
    )
    with following(table.url) as follower:
        follower.until(lambda: samples(follower.records, "default", "heartbeat"))
    assert [steps(follower.records, job) for job in (1, 2, 3)] == [WHOLE_LIFE[:2], [], WHOLE_LIFE]
    waited = [time.time() - batch.arrived for batch in follower.batches]
    assert waited[:2] == pytest.approx([3600, 600], abs=30)


@pytest.mark.parametrize("sweep_share", [1e9, 1e-9], ids=["sweeping", "by primary key"])
def test_each_step_is_sent_once(table, monkeypatch, sweep_share):
    monkeypatch.setattr(sql, "SWEEP_SHARE", sweep_share)
    table.create().insert(table.job(1, 5))
    with following(table.url) as follower:
        follower.polls(3)
        table.update(1, started_at=table.ago())
        table.insert(table.job(2, 0.2, 0.1, 0))  # came and went between two polls
        follower.polls()
        table.update(1, finished_at=table.ago())
        follower.polls(4)
    assert [steps(follower.records, job) for job in (1, 2)] == [WHOLE_LIFE, WHOLE_LIFE]
    assert follower.records[-1].series.signal == "heartbeat"


@servers_only
def test_rows_that_commit_late_are_seen(table):
    table.create().insert(table.job(1, 900, 800))
    with following(table.url) as follower, closing(table.connect()) as slow:
        table.insert(table.job(2, 600), connection=slow)
        table.run("UPDATE JOBS SET finished_at = ? WHERE id = 1", [(table.ago(700),)], slow)
        table.insert(table.job(3, 0))
        follower.until(lambda: steps(follower.records, 3))
        follower.polls(3)
        slow.commit()
        follower.until(
            lambda: steps(follower.records, 2) and steps(follower.records, 1) == WHOLE_LIFE
        )


def test_rows_that_are_deleted_when_done(table):
    table.create(
        "id integer PRIMARY KEY, created_at TIME, run_at TIME, locked_at TIME, failed_at TIME, "
        "attempts integer, last_error text, handler text"
    )
    table.insert(*({"id": n, "created_at": table.ago(9), "attempts": 0} for n in (1, 2, 3)))
    with following(table.url) as follower:
        follower.polls()
        for job in (1, 3):
            table.update(job, locked_at=table.ago())
        follower.polls()
        table.run("DELETE FROM JOBS WHERE id < 3")
        table.update(3, locked_at=None, attempts=1, last_error="Timeout: x", run_at=table.ago(-30))
        follower.polls(3)
    assert steps(follower.records, 1) == WHOLE_LIFE
    assert steps(follower.records, 2) == ["queued", "succeeded"]
    failure = [record for record in follower.records if isinstance(record, JobEvent)]
    failure = [event for event in failure if event.job == "3"][-1]
    assert failure.event == "failed"
    assert failure.run_at - failure.ts == pytest.approx(30, abs=5)


@sqlite_only
def test_an_unlocked_row_is_handed_back_and_a_purged_one_is_not_a_success(table):
    table.create().insert(table.job(1, 90, 80), table.job(2, 90), table.job(3, 90, 80, 70))
    with following(table.url) as follower:
        follower.until(lambda: samples(follower.records, "default", "heartbeat"))
        table.update(1, started_at=None)
        table.run("DELETE FROM JOBS WHERE id = 2")
        follower.polls()
    again = [r for r in follower.records if isinstance(r, JobEvent) and r.job == "1"][-1]
    assert (again.event, again.attempt) == ("queued", 1)
    assert again.ts == pytest.approx(time.time(), abs=10)
    assert steps(follower.records, 2) == ["queued", "cancelled"]


@sqlite_only
def test_an_id_that_is_used_again_between_polls_ends_one_job_and_begins_another(table):
    table.create().insert(table.job(1, 90, 80))
    with following(table.url) as follower:
        follower.until(lambda: samples(follower.records, "default", "heartbeat"))
        table.update(1, queued_at=table.ago(2), started_at=table.ago(1))
        follower.polls()
    assert steps(follower.records, 1) == [*WHOLE_LIFE, "queued", "started"]


def test_an_outage_sends_no_heartbeat_and_loses_no_job(start_rig):
    server = start_rig(databases.postgres())
    table = Table(server.url).create()
    table.insert(table.job(1, 90, 80))
    with following(table.url) as follower:
        follower.polls(3)
        table.connection.close()
        server.process.stop(signal.SIGINT)
        follower.until(lambda: follower.feed.problem)
        follower.read()
        count = len(follower.records)
        time.sleep(1.5)
        follower.read()
        assert len(follower.records) == count
        server.process.start()
        with closing(table.connect()) as table.connection:
            table.update(1, finished_at=table.ago())
        follower.until(
            lambda: steps(follower.records, 1) == WHOLE_LIFE and not follower.feed.problem
        )


def test_a_status_column_can_end_a_job_or_reopen_it(table):
    table.create(f"{USUAL}, status varchar(20), updated_at TIME").insert(
        table.job(1, 9000, 9000, status="FAILED", updated_at=table.ago(9000)),
        table.job(2, 9000, 9000, 9000, status="retrying", updated_at=table.ago(9000)),
        table.job(3, 90, 80, status="running", updated_at=table.ago(80)),
    )
    with following(table.url) as follower:
        follower.until(lambda: samples(follower.records, "default", "heartbeat"))
        table.update(3, status="failed", updated_at=table.ago())
        follower.polls()
        table.update(3, updated_at=table.ago())
        follower.polls()
    assert [steps(follower.records, job)[2:] for job in (1, 2, 3)] == [[], ["failed"], ["dead"]]


def test_a_restart_catches_up_on_what_finished_or_vanished_meanwhile(table):
    table.create().insert(
        table.job(1, 900, 800), table.job(2, 900, 800), table.job(3, 900, 800, 700)
    )
    with following(table.url) as follower:
        follower.until(lambda: samples(follower.records, "default", "heartbeat"))
        position = follower.position()
    table.update(1, finished_at=table.ago())
    table.run("DELETE FROM JOBS WHERE id = 2")
    with following(table.url, position=position) as follower:
        assert follower.feed.clock == position["clock"]
        follower.until(lambda: samples(follower.records, "default", "heartbeat"))
    assert [steps(follower.records, job)[-1:] for job in (1, 2, 3)] == [["succeeded"]] * 2 + [[]]


@pytest.mark.parametrize("per_second", [1, 1000])
def test_epoch_numbers_with_zero_for_not_yet_and_ids_that_are_not_numbers(table, per_second):
    table.create(USUAL.replace("id integer", "id varchar(40)"), "bigint")
    now, old, held, done = int(time.time()), "old", str(uuid.uuid4()), "done"
    rows = [(old, now - 9000, now - 9000), (held, now - 9000, 0), (done, now - 90, now - 80)]
    rows = [(job, began * per_second, ended * per_second) for job, began, ended in rows]
    table.insert(
        *({"id": j, "queued_at": a, "started_at": a, "finished_at": b} for j, a, b in rows)
    )
    found = history(table.url, since=now - 600)
    assert [len(steps(found, job)) for job in (old, held, done)] == [0, 2, 3]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_times_without_a_zone_are_read_in_the_stated_one(table, zone):
    table.zone = ZoneInfo(zone)
    table.create(time_type="timestamp" if table.dialect == "postgresql" else None)
    table.insert(table.job(1, 90, 80, 70), table.job(2, 2000, 2000, 2000))
    found = history(f"{table.url}&timezone={zone}", since=time.time() - 600)
    assert [time.time() - record.ts for record in found] == pytest.approx([90, 80, 70, 0], abs=5)
    if zone == "Asia/Tokyo":
        with pytest.raises(UserError, match=r"in the future.*timezone="):
            history(table.url)


def test_a_server_in_another_zone_makes_zoneless_times_ambiguous(postgres_url):
    table = Table(postgres_url).create(time_type="timestamp")
    table.insert(table.job(1, 90))
    table.connection.close()
    url = f"{table.url}&options=-c%20TimeZone%3DAmerica/Denver"
    with pytest.raises(UserError, match=r"server is not set to UTC.*timezone=UTC"):
        history(url)
    assert time.time() - history(f"{url}&timezone=UTC")[0].ts == pytest.approx(90, abs=5)


def test_mysql_timestamp_columns_need_no_zone_and_ignore_one(mariadb_url):
    table = Table(mariadb_url).create(time_type="timestamp NULL")
    table.insert(table.job(1, 90, 80, 70))
    table.connection.close()
    found = history(f"{table.url}&timezone=Asia/Tokyo", since=time.time() - 600)
    assert [time.time() - record.ts for record in found] == pytest.approx([90, 80, 70, 0], abs=5)


def test_odd_names_stay_names(table):
    server = server_at(Address(table.server_url))
    odd = 'when "it` began 100%s; --'
    quoted = server.quoted(odd).replace("%%", "%")
    table.create(f"id integer, born TIME, {quoted} TIME")
    table.run(f"INSERT INTO JOBS VALUES (1, '{table.ago(9)}', '{table.ago(8)}')")
    url = f"{table.url}&queued_at=born&started_at={odd.replace('%', '%25')}"
    assert steps(history(url, since=time.time() - 60), 1) == ["queued", "started"]


@servers_only
def test_an_account_that_cannot_read_the_arguments_is_enough(table):
    table.create().insert(table.job(1, 9, args="card-4111"))
    login = "LOGIN" if table.dialect == "postgresql" else "IDENTIFIED BY 'hunter2'"
    table.run(f"CREATE USER JOBS {login}")
    table.run("GRANT SELECT (id, queue, kind, queued_at, started_at, finished_at) ON JOBS TO JOBS")
    url = f"{table.dialect}://{table.name}:hunter2@{table.url.partition('@')[2]}"
    assert steps(history(url), 1) == ["queued"]


def test_the_connection_cannot_write(table):
    table.create().insert(table.job(1, 9))
    server = server_at(Address(table.server_url))
    locking = table.dialect == "postgresql"  # its cursors take nothing but SELECT
    statement = (
        f"SELECT id FROM {table.name} FOR UPDATE" if locking else f"DELETE FROM {table.name}"
    )
    with closing(server), pytest.raises(Exception, match=r"(?i)read.?only"):
        server.rows(statement)


def test_a_registry_of_kinds(table):
    table.create().insert(table.job(1, 9))
    table.run("CREATE TABLE JOBS_kinds (name varchar(20), queue varchar(20))")
    table.run("INSERT INTO JOBS_kinds VALUES ('Sync', NULL), ('Bill', NULL), ('Mail', 'mail')")
    found = history(f"{table.url}&registry={table.name}_kinds")
    lists = {record.subject.name: record.kinds for record in found if isinstance(record, Registry)}
    assert lists == {ALL_QUEUES: ("Bill", "Sync"), "mail": ("Mail",)}


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("table=nothing", "nothing"),
        ("started_at=began", "no column 'began'"),
        ("registry=nothing", "nothing"),
        ("tabel=jobs", "tabel"),
        ("interval=often", "interval=often"),
        ("timezone=Mars", "Mars"),
    ],
)
def test_a_mistake_stops_the_start_with_one_line(table, option, complaint):
    table.create()
    with pytest.raises(UserError, match=complaint) as refusal, following(f"{table.url}&{option}"):
        pass
    assert "\n" not in str(refusal.value)


@servers_only
def test_a_refused_login_stops_the_start_and_is_not_shown(table):
    url = f"{table.dialect}://nobody:hunter2@{table.url.partition('@')[2]}"
    with pytest.raises(UserError, match="nobody") as refusal, following(url):
        pass
    assert "hunter2" not in str(refusal.value)


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        history(f"sqlite:///{tmp_path}/typo.db")
    assert not list(tmp_path.iterdir())


@sqlite_only
def test_a_bad_row_is_rejected_and_the_rest_are_read(table):
    table.create().insert(table.job(1, 9), table.job(2, 9) | {"queued_at": "yesterday"})
    tally = Tally()
    assert step_counts(history(table.url, tally=tally)) == {"queued": 1}
    assert (tally.job_events, tally.rejected) == (1, 1)
    assert tally.rejects[0].place.endswith("id 2")


@sqlite_only
def test_past_the_limit_waiting_rows_are_taken_up_as_room_is_made(table, monkeypatch):
    monkeypatch.setattr(sql_changes, "MOST_OPEN", 3)
    table.create().insert(*(table.job(n, 100 - n) for n in range(1, 6)))
    with following(table.url) as follower:
        follower.until(lambda: len(samples(follower.records, "default", "heartbeat")) > 2)
        assert step_counts(follower.records) == {"queued": 3}
        assert {each.value for each in samples(follower.records, "default", "unfollowed")} == {2}
        table.run("DELETE FROM JOBS WHERE id < 3")
        follower.until(lambda: step_counts(follower.records)["queued"] == 5)
