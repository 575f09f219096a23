import math
import threading
import time
from contextlib import closing

import pytest

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Freeze, Subject
from stallwatch.sources import polled_feed, poller
from stallwatch.sources.polled_feed import MOST_PAGES, PolledFeed
from stallwatch.sources.poller import Poller, read_once
from tests.sources.polling import DEFAULTS, Follower

URL = "test://ann:hunter2@source"


def record(ts):
    return Freeze(ts, Subject("jobs", "default", "mail"))


def scripted(pages, start=None):
    """A source whose every poll is `pages(poller)`."""

    class Scripted(Poller):
        def __init__(self, request):
            super().__init__(request, interval=0.01)
            self.start = start

        def check(self):
            pass

        def poll(self):
            return pages(self)

        def close(self):
            pass

    return Scripted, URL, DEFAULTS, Decoder(DEFAULTS.input, Tally()), None


def feed_of(pages, start=None):
    return closing(PolledFeed(*scripted(pages, start), None))


def test_the_past_arrives_at_its_own_time_and_late_records_after_it_at_the_walls():
    start = time.time() - 3600

    def pages(_):
        yield [record(start + 600), record(start - 86400), record(start + 60)]

    with feed_of(pages, start) as feed:
        follower = Follower(feed)
        follower.until(lambda: len(follower.batches) >= 4)
    arrivals = [batch.arrived - start for batch in follower.batches[:4]]
    assert arrivals == pytest.approx([0, 60, 600, 3600], abs=30)


def test_a_record_from_the_future_moves_no_clock():
    with feed_of(lambda _: iter([[record(time.time() + 1e8)]]), time.time() - 60) as feed:
        Follower(feed).polls()
        assert feed.clock <= time.time()


def test_unread_pages_are_bounded_and_the_position_is_that_of_the_last_one_read():
    made, full = [], threading.Event()

    def pages(source):
        for source.cursor in range(1000):
            made.append(source.cursor)
            if len(made) > MOST_PAGES:
                full.set()
            yield [record(source.start + source.cursor)]

    with feed_of(pages, time.time() - 3600) as feed:
        assert full.wait(10)
        time.sleep(0.1)
        assert len(made) == MOST_PAGES + 1
        assert feed.position()["cursor"] is None
        feed.read()
        assert feed.position()["cursor"] == 0


def test_failures_back_off_show_no_secret_and_hold_no_clock(monkeypatch):
    monkeypatch.setattr(polled_feed, "FIRST_RETRY", 0.02)
    tries = []

    def pages(_):
        tries.append(time.monotonic())
        if len(tries) < 6:
            raise OSError("no route for hunter2")
        yield [record(0)]

    with feed_of(pages) as feed:
        follower = Follower(feed)
        follower.until(lambda: feed.problem == "no route for ***")
        moment = time.time()
        follower.until(lambda: feed.clock > moment)
        follower.until(lambda: follower.records and feed.problem is None)
    assert tries[5] - tries[4] >= 0.02 * 2**4 * 0.75


def test_a_server_that_hangs_on_the_past_becomes_a_problem_and_lets_the_clock_go(monkeypatch):
    monkeypatch.setattr(polled_feed, "READ_TIMEOUT", 0.05)
    monkeypatch.setattr(polled_feed, "PATIENCE", 0.05)
    answer, moment = threading.Event(), time.time()

    def pages(_):
        answer.wait()
        yield [record(moment - 600)]

    with feed_of(pages, moment - 3600) as feed:
        follower = Follower(feed)
        follower.until(lambda: moment < feed.clock < math.inf)
        assert feed.problem == "it does not answer"
        answer.set()
        follower.until(lambda: follower.records and feed.problem is None)


def test_a_stretch_that_nobody_was_watching_is_missed_input_and_not_silence(monkeypatch):
    monkeypatch.setattr(polled_feed, "READ_TIMEOUT", 0.5)
    source = scripted(lambda _: iter([[record(time.time())]]))
    with closing(PolledFeed(*source, None)) as feed:
        Follower(feed).polls()
        assert not feed.missed
        time.sleep(1)
        feed.read()
        assert feed.missed
    with closing(PolledFeed(*source, feed.position())) as restarted:
        assert restarted.missed


def test_a_stretch_in_which_the_process_was_suspended_is_missed_input(monkeypatch):
    awake, now = threading.Event(), time.time()

    def pages(_):
        awake.wait()
        yield []

    with feed_of(pages) as feed:
        for later, is_missed in ((0, False), (1, False), (3600, True)):
            monkeypatch.setattr(polled_feed.time, "time", lambda later=later: now + later)
            feed.read()
            assert feed.missed is is_missed
        awake.set()


def test_a_long_history_survives_a_hiccup_but_not_an_outage(monkeypatch):
    monkeypatch.setattr(poller, "RETRY_WAITS", (0, 0))

    def pages(source):
        if (source.cursor or 0) < 4:
            source.cursor = (source.cursor or 0) + 1
            yield [record(source.cursor)]
        raise OSError("reset")

    read = []
    with pytest.raises(UserError, match=r"^test://source: reset$"):
        read.extend(batch.records[0].ts for batch in read_once(*scripted(pages)))
    assert read == [1, 2, 3, 4]
