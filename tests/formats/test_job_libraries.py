"""Job libraries' change streams and dumps, and the doubts about a table that is no library's."""

import pytest

from stallwatch.detectors.registry import CAUSES
from stallwatch.detectors.wording import WORDS
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.jobs.libraries import LIBRARIES
from stallwatch.formats.tally import Tally
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input
from stallwatch.sources.finite import read_all
from stallwatch.testing import incidents, the_page
from tests.formats.reading import NOW, Read, iso, lines
from tests.sources.job_tables import fates
from tests.sources.polling import DEFAULTS


def change(table, at, after=None, before=None):
    source = {"table": table, "ts_ms": (NOW + at) * 1000}
    return {"op": "u" if after else "d", "before": before, "after": after, "source": source}


def story(*changes):
    return [step[1:] for step in Read(lines(*changes)).steps]


def test_pg_boss_fails_a_job_by_deleting_and_inserting_it():
    created = {"id": "a", "name": "mail", "state": "created", "retry_count": 0, "started_on": None}
    created |= {"created_on": iso(NOW), "start_after": iso(NOW)}
    active = created | {"state": "active", "started_on": iso(NOW + 1)}
    retry = active | {"state": "retry", "start_after": iso(NOW + 60)}
    assert story(
        change("job_common", 0, created),
        change("job_common", 1, active),
        change("job_common", 5, before={"id": "a", "name": "mail"}),
        change("job_common", 5, retry),
        change("job_common", 9, before={"id": "a", "name": "mail"}),
    ) == [("queued", 0), ("started", 1), ("failed", 5), ("cancelled", 9)]


def test_the_purge_of_an_old_row_whose_times_read_1970_is_nothing():
    old = dict.fromkeys(("state", "kind", "attempted_at", "finalized_at"))
    assert story(change("river_job", 0, before=old | {"id": 1, "created_at": iso(0)})) == []


def test_a_held_job_waits_from_its_release():
    row = {"id": 1, "kind": "a", "created_at": iso(NOW), "attempted_at": None, "finalized_at": None}
    held = change("river_job", 0, row | {"state": "pending"})
    free = change("river_job", 7200, row | {"state": "available"})
    assert fates(Read(lines(held)).events, NOW) == ["default held"]
    last = Read(lines(held, free)).events[-1]
    assert (last.event, last.ts - NOW, last.run_at) == ("queued", 7200, None)


def test_procrastinates_changes_are_dated_by_the_stream():
    row = {"id": 1, "queue_name": "mail", "task_name": "a", "queueing_lock": None}
    steps = [(0, "todo", 0), (1, "doing", 0), (2, "todo", 1), (7, "doing", 1), (9, "succeeded", 2)]
    changes = [
        change("procrastinate_jobs", at, row | {"status": status, "attempts": attempts})
        for at, status, attempts in steps
    ]
    event = {"id": 5, "job_id": 1, "type": "started", "at": iso(NOW + 0.9)}
    changes.insert(2, change("procrastinate_events", 1, event))
    assert story(*changes) == [
        *(("queued", 0), ("started", 1), ("failed", 2), ("started", 7), ("succeeded", 9))
    ]


SOLID_JOB = {"id": 1, "queue_name": "mail", "class_name": "Send", "active_job_id": "x"}
SOLID_JOB |= {"created_at": iso(NOW), "finished_at": None}


def test_solid_queues_side_tables_start_release_fail_and_retry_a_job():
    claims, failures = "solid_queue_claimed_executions", "solid_queue_failed_executions"
    claim = {"job_id": 1, "process_id": 3}
    assert story(
        change("solid_queue_jobs", 0, SOLID_JOB),
        change(claims, 1, claim | {"id": 8, "created_at": iso(NOW + 1)}),
        change(claims, 2, before={"id": 8}),
        change(claims, 3, claim | {"id": 9, "created_at": iso(NOW + 3)}),
        change(failures, 4, {"id": 1, "job_id": 1, "error": "{}", "created_at": iso(NOW + 4)}),
        change(claims, 4, before={"id": 9}),
        change(failures, 600, before={"id": 1}),
    ) == [
        *(("queued", 0), ("started", 1), ("queued", 2)),
        *(("started", 3), ("dead", 4), ("queued", 600)),
    ]


def test_an_exhausted_row_does_not_make_later_deletions_cancellations():
    row = {"task_identifier": "a", "created_at": iso(NOW), "run_at": iso(NOW), "locked_at": None}
    row |= {"max_attempts": 3}
    assert story(
        change("jobs", 0, row | {"id": 1, "attempts": 3}),
        change("jobs", 0, row | {"id": 2, "attempts": 0}),
        change("jobs", 1, before={"id": 2}),
    )[1:] == [("dead", 0), ("queued", 0), ("succeeded", 1)]


def test_a_dump_without_its_side_tables_names_them(tmp_path):
    def read(*names):
        files, decoder = [str(tmp_path / name) for name in names], Decoder(Input(), Tally())
        read_all(files, DEFAULTS, decoder, None, lambda batches, _: len(list(batches)))
        return decoder.tally

    (tmp_path / "jobs").write_text(lines(SOLID_JOB))
    (tmp_path / "claimed").write_text("id,job_id,process_id,created_at\n")
    (tmp_path / "failed").write_text(f"id,job_id,error,created_at\n1,1,,{iso(NOW + 1)}\n")
    with pytest.raises(UserError, match=r"jobs:1: Solid Queue .* solid_queue_failed_executions"):
        read("jobs", "claimed")
    with pytest.raises(UserError, match="give the dump of the jobs"):
        read("failed")
    tally = read("jobs", "claimed", "failed")
    assert tally.job_events == 2
    assert "solid_queue_blocked_executions, unless that is empty" in tally.notes[0]


def test_every_library_has_advice_in_its_own_terms_for_causes_that_exist():
    assert {library.name for library in LIBRARIES} <= WORDS.keys()
    assert {cause for words in WORDS.values() for cause in words} <= {c.name for c in CAUSES}


def test_a_dead_pg_boss_queue_is_paged_in_its_terms_beside_a_busy_one():
    dump = "id,name,state,start_after,created_on,started_on,completed_on\n"
    for at in range(-3600, 0, 5):
        for queue in ("mail", "invoices"):
            queued, done = iso(NOW + at), iso(NOW + at + 1)
            is_served = queue == "mail" or at < -900
            state, times = ("completed", f"{queued},{done}") if is_served else ("created", ",")
            dump += f"{queue}{at},{queue},{state},{queued},{queued},{times}\n"
    page = the_page(incidents(Read(dump).records), "consumers_stopped", resolves=False)
    assert page.subject.name == "invoices"
    assert "boss.work()" in page.advice.do[-1]


def test_a_column_that_may_be_the_queue_is_named():
    dump = f"id,lane,args,priority,queued_at,started_at\n1,mail,,0,{iso(NOW)},\n"
    assert "Is it 'lane'? Say so with --job-column queue=COLUMN" in Read(dump).notes
    for column, queue in (("lane", "mail"), ("", "default")):
        read = Read(dump, job_columns={"queue": column})
        assert (read.notes, read.events[0].subject.name) == ("", queue)


def test_a_status_that_is_not_known_is_named():
    dump = f"id,status,queued_at,started_at\n1,Staged,{iso(NOW)},\n2,paused,{iso(NOW)},\n"
    assert "the status 'Staged' is not known" in Read(dump).notes
    read = Read(dump, job_states={"staged": "held"})
    assert (read.notes, fates(read.events)) == ("", ["default held"] * 2)
