"""What a first run learns from. Trials are given a fixed cost, so that no test depends on speed."""

import logging
import math
import sqlite3
import time
from contextlib import closing

import pytest

from rigs.prometheus import prometheus
from stallwatch.formats.tally import Tally
from stallwatch.schemas.policy import DAY, HOUR, MINUTE
from stallwatch.schemas.settings import Settings
from stallwatch.service import backfill
from stallwatch.service.backfill import BUDGET, CatchUpProgress, backfill_start
from stallwatch.sources.backfill import STEP
from tests.conftest import required
from tests.support.product import depth
from tests.support.topics import Topic


@pytest.fixture
def now():
    return int(time.time())


def times(now):
    return range(now - 9 * 86400, now - 600, 300)  # and then its exporter went down


@pytest.fixture(scope="module")
def url():
    lines = (
        f'sidekiq_jobs_waiting_count{{queue="mail"}} 0 {ts}\n' for ts in times(int(time.time()))
    )
    with required(prometheus(history="".join(lines))) as server:
        yield f"prometheus+{server.url}"


def affording(records, monkeypatch):
    monkeypatch.setattr(backfill, "BUDGET", 1e6 * BUDGET)
    monkeypatch.setattr(backfill, "_trial", lambda _, some: 1e6 * BUDGET * len(some) / records)


def span_of(source, *others):
    start = backfill_start(source, Settings(sources=(source, *others)), Tally())
    return start and time.time() - start


def test_a_first_run_reads_a_week_unless_told_otherwise(url, service):
    for state, since, read in (("a", [], 7 * 288), ("b", ["--since", "2h"], 24)):
        running = service(url, *since)
        running.folder /= state
        running.folder.mkdir()
        running.start().says("Up to date")
        assert running.metric("samples_total") == pytest.approx(read, abs=4)
        assert ("learning from the last 7 days" in running.log) == (not since)
        running.stop()


def test_sources_share_the_time_that_there_is(url, monkeypatch):
    affording(2 * 288, monkeypatch)
    assert 2 * DAY / STEP**2 < span_of(url) < 2 * DAY * STEP
    assert DAY / STEP**2 < span_of(url, f"{url}?cluster=b", "redis://cache", "-") < DAY * STEP


def test_a_source_without_a_past_or_out_of_reach_starts_as_it_can():
    assert span_of("http://127.0.0.1:1/metrics") is None
    assert span_of("prometheus+http://127.0.0.1:1") is None


def test_a_topic_is_read_from_just_after_what_is_too_much(kafka, now, monkeypatch):
    topic = Topic(kafka, partitions=3)
    flood = [depth(now - 3 * DAY + n / 100) for n in range(2000)]
    hourly = [depth(now - hours * HOUR) for hours in range(200, -1, -1)]
    topic.put(sorted(flood + hourly, key=lambda r: r.ts), lambda r: int(r.ts // HOUR) % 2)
    affording(10_000, monkeypatch)
    assert span_of(topic.url) == pytest.approx(7 * DAY, abs=10 * MINUTE)
    affording(1000, monkeypatch)
    assert 3 * DAY / STEP < span_of(topic.url) < 3 * DAY
    assert span_of(Topic(kafka).url) is None


def test_a_job_table_is_read_as_far_back_as_it_keeps_its_successes(tmp_path, monkeypatch, now):
    with closing(sqlite3.connect(tmp_path / "app.db")) as database, database:
        database.execute(
            "CREATE TABLE jobs (id INTEGER, queued_at, started_at, finished_at, state)"
        )
        for job, ts in enumerate(times(now)):
            state = "completed" if ts > now - 3 * DAY else "failed"
            database.execute(
                "INSERT INTO jobs VALUES (?, ?, ?, ?, ?)", (job, ts, ts, ts + 1, state)
            )
    url = f"sqlite:///{tmp_path / 'app.db'}"
    assert span_of(url) == pytest.approx(3 * DAY, abs=15 * MINUTE)
    affording(3 * 288, monkeypatch)
    assert DAY / STEP < span_of(url) < DAY * STEP


def test_progress_is_logged_now_and_then(monkeypatch, caplog, now):
    caplog.set_level(logging.INFO)
    progress = CatchUpProgress()
    for seconds, clock in ((0, -math.inf), (0, -4 * DAY), (5, -3.5 * DAY), (10, -3 * DAY + 10)):
        monkeypatch.setattr(backfill.time, "time", lambda seconds=seconds: now + seconds)
        progress.show(now + clock)
    assert caplog.messages == ["Catching up: 25% of 4 days, about 30 s to go"]
