"""Other servers that speak Prometheus's API. Google's and Thanos are a proxy before a real one."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote_plus
from urllib.request import urlopen

import pytest

from rigs.prometheus import prometheus, victoria_metrics
from stallwatch.formats.tally import Tally
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Freeze
from tests.conftest import required
from tests.sources.polling import following, history, latest, samples
from tests.sources.recent_past import RecentPast
from tests.sources.test_prometheus import times_of

STORE_DOWN = "receive series from Addr: store-2:10901: connection refused"
GOOGLE_REFUSAL = (
    'invalid parameter "query": substitute queries failed: convert vector selector failed: '
    "=~ is an unsupported matchtype for the __name__ label: invalid argument"
)


@pytest.fixture(scope="module")
def past():
    return RecentPast()


@pytest.fixture(scope="module")
def real(past):
    with required(prometheus(history=past.text)) as server:
        yield server.url


@contextmanager
def proxy(upstream, alter):
    """`alter` is given what was asked and the real answer, and returns a status and an answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with urlopen(upstream + self.path, body or None) as real:
                status, answer = alter(unquote_plus(self.path + body.decode()), json.load(real))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"prometheus+http://127.0.0.1:{server.server_port}"
        server.shutdown()


def without_q4(answer, **marks):
    if isinstance(data := answer["data"], dict):
        data["result"] = [each for each in data["result"] if each["metric"].get("queue") != "q4"]
    return 200, answer | marks


@pytest.mark.parametrize("options", ["", '?match=queue=~"q[01]"'])
def test_googles_service_takes_one_exact_name_at_a_time(real, options):
    def google(asked, answer):
        refusal = {"status": "error", "errorType": "bad_data", "error": GOOGLE_REFUSAL}
        return (400, refusal) if "__name__=~" in asked else (200, answer)

    with proxy(real, google) as url:
        assert history(url + options) == history(f"prometheus+{real}{options}")


def test_a_partial_answer_is_used_and_is_a_problem_with_its_reason_until_it_is_whole(real, past):
    down = [STORE_DOWN]

    def thanos(_, answer):
        return without_q4(answer, warnings=down) if down else (200, answer)

    with proxy(real, thanos) as url, following(f"{url}?interval=0.1", past.now - 900) as follower:
        follower.until(lambda: follower.feed.problem and latest(follower.records, "q0", "waiting"))
        assert follower.feed.problem == f"data is missing: {STORE_DOWN}"
        down.clear()
        follower.until(lambda: follower.feed.problem is None)


def test_a_server_that_has_lost_the_series_that_it_gave_us_is_a_problem(real, past):
    emptied = []

    def forgetful(_, answer):
        if emptied and isinstance(answer["data"], dict):
            answer["data"]["result"] = []
        return 200, answer

    with (
        proxy(real, forgetful) as url,
        following(f"{url}?interval=0.1", past.now - 900) as follower,
    ):
        follower.until(lambda: follower.feed.clock > past.now)
        assert follower.feed.problem is None
        emptied.append(True)
        follower.until(lambda: "with no series" in (follower.feed.problem or ""))
        emptied.clear()
        follower.until(lambda: follower.feed.problem is None)


@pytest.mark.parametrize("marks", [{"warnings": [STORE_DOWN]}, {"isPartial": True}])
def test_what_a_partial_answer_leaves_out_of_a_replay_is_not_silent(real, marks, past):
    def fails_later(asked, answer):
        is_late = float(asked.partition("time=")[2] or 0) > past.now - 3000
        return without_q4(answer, **marks) if is_late else (200, answer)

    with proxy(real, fails_later) as url:
        found = history(url, past.now - 7200, tally=(tally := Tally()))
    (freeze,) = [record for record in found if isinstance(record, Freeze)]
    assert freeze.subject.name == "q4"
    assert 0 < freeze.ts - times_of(found, "q4")[-1] < 60
    assert "data is missing" in tally.notes[0]
    assert times_of(found) == past.times


def test_a_query_takes_no_partial_sum_but_minds_no_remark_on_its_promql(real, past):
    query = "?query=sum(fan_speed)&name=fans"
    remark = "PromQL info: metric might not be a counter"
    with proxy(real, lambda _, answer: (200, answer | {"warnings": [remark]})) as url:
        assert samples(history(url + query, past.now - 3000), "fans", "value")
    with (
        proxy(real, lambda _, answer: (200, answer | {"warnings": [STORE_DOWN]})) as url,
        pytest.raises(UserError, match="store-2"),
    ):
        history(url + query, past.now - 3000)


def test_victoria_metrics_gives_what_prometheus_does(real, start_rig, past):
    url = "prometheus+" + start_rig(victoria_metrics(past.text.replace("\n", "000\n"))).url
    for options in ("", '?match=queue=~"q[12]"'):
        assert sorted(history(url + options), key=repr) == sorted(
            history(f"prometheus+{real}{options}"), key=repr
        )


def test_following_victoria_metrics_misses_none_of_the_newest_samples(start_rig, past):
    server, sent = start_rig(victoria_metrics(past.text.replace("\n", "000\n"))), []
    with following(f"prometheus+{server.url}?interval=0.2", past.now - 900) as follower:
        for value in (1, 2, 3):
            sent.append(round(time.time(), 3))
            line = f'sidekiq_jobs_waiting_count{{queue="new"}} {value} {round(sent[-1] * 1000)}'
            urlopen(f"{server.url}/api/v1/import/prometheus", line.encode()).close()
            urlopen(f"{server.url}/internal/force_flush").close()
            follower.until(lambda: len(times_of(follower.records, "new")) == len(sent))
    assert times_of(follower.records, "new") == sent
