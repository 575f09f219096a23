import json
import time

import pytest

from stallwatch.formats.jobs.rows import JobRows
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input
from tests.formats.reading import NOW, Read, iso, lines


def story(**row):
    """A row's events, where numbers in columns that end in `_at` are seconds after NOW."""
    row = {"id": 1} | {
        k: NOW + v if k.endswith("_at") and v is not None else v for k, v in row.items()
    }
    table = JobRows(row, Input(), print)
    return [
        (event.event, event.ts - NOW, *([event.run_at - NOW] if event.run_at else []))
        for event in table.events(table.cells(row))
    ]


def test_a_rows_three_states():
    assert story(queued_at=0, started_at=None, finished_at=None) == [("queued", 0)]
    assert story(queued_at=0, started_at=5, finished_at=None) == [("queued", 0), ("started", 5)]
    assert story(queued_at=0, started_at=5, finished_at=9)[2:] == [("succeeded", 9)]


@pytest.mark.parametrize(
    ("columns", "ending"),
    [
        ({"finished_at": 9, "error": "Boom"}, ("dead", 9)),
        ({"finished_at": 9, "last_error": "Boom"}, ("succeeded", 9)),
        ({"finished_at": 9, "status": "CANCELED"}, ("cancelled", 9)),
        ({"finished_at": 9, "status": "failed", "run_at": 60}, ("failed", 9, 60)),
        ({"failed_at": 9}, ("dead", 9)),
        ({"state": "retryable", "scheduled_at": 60}, ("failed", 5, 60)),
        ({"finished_at": 1}, ("started", 5)),
        ({"run_at": 60}, ("failed", 5, 60)),
        ({"run_at": 5.5}, ("started", 5)),
        ({"status": "pending", "updated_at": 30}, ("queued", 30)),
    ],
)
def test_how_an_attempt_ended(columns, ending):
    assert story(queued_at=0, started_at=5, **columns)[-1] == ending


def test_a_table_with_other_names():
    dump = f"n,put,grabbed\n1,{iso(NOW)},{iso(NOW + 5)}\n"
    columns = {"id": "n", "queued_at": "put", "started_at": "Grabbed"}
    assert Read(dump, job_columns=columns).steps == [("1", "queued", 0), ("1", "started", 5)]
    with pytest.raises(UserError, match="--job-column started_at=COLUMN"):
        Read(f"id,queued_at,grabbed,finished_at\n1,{iso(NOW)},,\n")


@pytest.mark.parametrize("null", ["", "NULL", "\\N", "0000-00-00 00:00:00"])
def test_a_dump_ends_with_a_snapshot_of_each_queue(null):
    read = Read(
        "id,queue,queued_at,run_at,started_at,finished_at\n"
        f"1,a,2026-03-15 10:00:00+00,{null},2026-03-15 10:00:30.5+00,{null}\n"
        f"2,b,2026-03-15 10:00:10+00,2026-03-16 10:00:00+00,{null},{null}\n"
        f"3,b,2062-03-15 10:00:10+00,{null},{null},{null}\n"
    )
    assert read.steps[:3] == [("1", "queued", 0), ("1", "started", 30.5), ("2", "queued", 10)]
    assert read.points == [("a", "snapshot", 30.5, 1), ("b", "snapshot", 30.5, 1)]


def test_a_dump_as_psql_prints_it_and_as_json():
    printed = f" queued_at | started_at\n-----------+------\n {iso(NOW)} | \n(1 row)\n"
    assert Read(printed).steps == [("3", "queued", 0)]
    read = Read(json.dumps([{"id": 3, "queued_at": iso(NOW), "started_at": None}], indent=1))
    assert (read.steps, read.points) == ([("3", "queued", 0)], [("default", "snapshot", 0, 1)])


def test_a_row_that_was_cut_short_is_not_taken_for_a_running_job():
    read = Read(f"id,queued_at,started_at,finished_at\n1,{iso(NOW)},{iso(NOW)}")
    assert (read.events, read.reasons) == ([], ["only 3 cells under 4 columns"])


def test_job_events_as_columns():
    assert Read(f"Time,Job,Event\n{iso(NOW)},7,started\n").steps == [("7", "started", 0)]


def change(op, at, after=None, before=None):
    source = {"table": "jobs", "ts_ms": (NOW + at) * 1000}
    return {"schema": {}, "payload": {"op": op, "before": before, "after": after, "source": source}}


QUEUED = {
    "id": 1,
    "queue": "mail",
    "queued_at": int(NOW) * 10**6,
    "started_at": None,
    "finished_at": None,
}
STARTED = QUEUED | {"started_at": iso(NOW + 5)}
KEY_ALONE = dict.fromkeys(QUEUED) | {"id": 1}


def test_debezium_tells_each_step_once():
    done = STARTED | {"finished_at": int(NOW + 9) * 1000}
    changes = [change("c", 0, QUEUED), change("u", 5, STARTED), change("u", 6, STARTED)]
    changes += [change("u", 9, done), change("d", 900, before=KEY_ALONE), None]
    assert Read(lines(*changes)).steps == [
        ("1", "queued", 0),
        ("1", "started", 5),
        ("1", "succeeded", 9),
    ]


@pytest.mark.parametrize(
    "changes",
    [[change("r", 6, STARTED), change("d", 9, before=KEY_ALONE)], [change("d", 9, before=STARTED)]],
)
def test_a_row_that_is_deleted_when_done(changes):
    last = Read(lines(*changes)).events[-1]
    assert (last.subject.name, last.event, last.ts - NOW) == ("mail", "succeeded", 9)


AT = "2026-03-15T10:00:00.000Z"


@pytest.mark.parametrize(
    "log",
    [
        [f"{AT} 7 TID-x Mail JID-j1 INFO: {m}" for m in ("start", "done", "fail: 5.9 sec")],
        [
            f"{AT} pid=7 tid=x class=Mail jid=j1 {m}"
            for m in ("INFO: start", "INFO: done", "elapsed=0.4 INFO: fail")
        ],
        [
            f"\x1b[1;34mINFO \x1b[0m {AT} pid=7 tid=x jid=j1 class=Mail{m}"
            for m in (": start", ": done", " elapsed=0.4: fail")
        ],
        [
            json.dumps(
                {
                    "ts": AT,
                    "pid": 7,
                    "lvl": "INFO",
                    "msg": m,
                    "ctx": {"class": "Mail", "jid": "j1"} | more,
                }
            )
            for m, more in (("start", {}), ("done", {}), ("fail", {"elapsed": 0.4}))
        ],
    ],
    ids=["5", "7", "8", "json"],
)
def test_a_sidekiq_log_in_which_the_job_itself_says_done(log):
    read = Read("\n".join([log[0], "app/jobs/mail.rb:3:in `perform'", *log[1:]]))
    assert read.steps == [("j1", "started", 0), ("j1", "failed", 0)]
    assert {(event.kind, event.worker) for event in read.events} == {("Mail", "7")}


def test_celery_events_take_their_queue_from_the_first():
    task = {"uuid": "u", "hostname": "w1", "clock": 1, "args": "secret"}
    read = Read(
        lines(
            task | {"type": "task-sent", "timestamp": NOW, "queue": "mail", "name": "send"},
            [
                task | {"type": f"task-{step}", "timestamp": NOW + 1}
                for step in ("received", "started")
            ],
            {"type": "worker-heartbeat", "clock": 2, "timestamp": NOW},
            task | {"type": "task-failed", "timestamp": NOW + 2, "exception": "KeyError('secret')"},
        )
    )
    assert read.steps == [("u", "queued", 0), ("u", "started", 1), ("u", "dead", 2)]
    assert {(event.subject.name, event.kind) for event in read.events} == {("mail", "send")}
    assert "secret" not in repr(read.records)


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        ("TimeoutError", "TimeoutError"),
        ("Net::ReadTimeout: to ann@example.com", "Net::ReadTimeout"),
        ("java.io.IOException: /home/ann", "java.io.IOException"),
        ('Traceback (most recent call last):\n  File "a.py"\nValueError: card 4242', "ValueError"),
        ("Ann: no such user", ""),
        ("card 4242 was declined", ""),
        ("sk_live_4242abc", ""),
    ],
)
def test_only_an_errors_class_is_kept(error, kept):
    line = lines({"ts": NOW, "job": "1", "event": "failed", "error": error})
    assert Read(line).events[0].error == kept
    assert Read(line, error_text=True).events[0].error == error


def test_the_log_of_a_real_sidekiq(sidekiq):
    worker = sidekiq.worker()
    sidekiq.push("SleepJob")
    sidekiq.push("DoomedJob")
    deadline = time.monotonic() + 30
    while len((read := Read(worker.log.read_bytes(), as_message=True)).events) < 4:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert {(event.kind, event.event) for event in read.events} == {
        *(("SleepJob", "started"), ("SleepJob", "succeeded")),
        *(("DoomedJob", "started"), ("DoomedJob", "failed")),
    }
