import time

import pytest
from prometheus_client import CollectorRegistry, Gauge, start_http_server
from prometheus_client.core import GaugeMetricFamily

from rigs.prometheus import prometheus
from stallwatch.formats.tally import Tally
from stallwatch.schemas.errors import UserError
from tests.conftest import required
from tests.sources.polling import following, history, latest, samples
from tests.sources.recent_past import QUEUES, RecentPast


@pytest.fixture(scope="module")
def past():
    return RecentPast()


@pytest.fixture(scope="module")
def url(past):
    with required(prometheus(history=past.text)) as server:
        yield f"prometheus+{server.url}"


@pytest.fixture
def exporter():
    registry = CollectorRegistry()
    depth = Gauge("sidekiq_jobs_waiting_count", "", ["queue"], registry=registry).labels("mail")
    server, _ = start_http_server(0, "127.0.0.1", registry)
    yield depth, f"http://127.0.0.1:{server.server_port}/metrics"
    server.shutdown()
    server.server_close()


def times_of(records, queue="q0", signal="waiting"):
    return [sample.ts for sample in samples(records, queue, signal)]


def test_each_raw_sample_comes_once_and_a_gap_stays_a_gap(url, past):
    tally = Tally()
    found = history(url, tally=tally)
    assert times_of(found) == times_of(found, "q4", "oldest_age") == past.times
    assert [record.ts for record in found] == sorted(record.ts for record in found)
    assert (
        tally.samples == len(found) == 2 * len(QUEUES) * len(past.times)
    )  # the fans were not asked


def test_since_match_and_cluster(url, past):
    found = history(f'{url}?match=queue=~"q[12]"&cluster=eu', since=past.now - 1000.5)
    assert {(r.subject.cluster, r.subject.name) for r in found} == {("eu", "q1"), ("eu", "q2")}
    assert times_of(found, "q1") == [ts for ts in past.times if ts >= past.now - 1000]


@pytest.mark.parametrize(("most", "span"), [(150, 7200), (12, 900)], ids=["time", "names"])
def test_pages_shrink_to_what_the_server_allows(start_prometheus, most, span, past):
    server = start_prometheus(history=past.text, flags=[f"--query.max-samples={most}"])
    found = history(f"prometheus+{server.url}", since=past.now - span)
    assert times_of(found) == [ts for ts in past.times if ts >= past.now - span]


def test_the_past_arrives_at_its_own_time_and_a_restart_goes_on_from_the_last_page(url, past):
    with following(url, since=past.now - 7200) as first:
        first.until(lambda: first.records)
        position = first.position()
    assert all(batch.arrived == batch.records[-1].ts for batch in first.batches)
    assert first.feed.clock < past.now - 3600
    with following(url, position=position) as second:
        second.until(lambda: second.feed.clock > past.now)
    assert times_of(first.records + second.records) == past.times


def test_following_through_an_outage(start_prometheus, exporter):
    depth, target = exporter
    depth.set(7)
    server = start_prometheus(scrape=[target])
    with following(f"prometheus+{server.url}?interval=0.2") as follower:
        follower.until(lambda: latest(follower.records, "mail", "waiting") == 7)
        server.process.stop()
        follower.until(lambda: follower.feed.problem)
        assert "cannot connect" in follower.feed.problem
        depth.set(9)
        server.process.start()
        follower.until(lambda: latest(follower.records, "mail", "waiting") == 9)
        assert follower.feed.problem is None
    assert {record.value for record in follower.records} == {7, 9}
    assert times_of(follower.records, "mail") == sorted(set(times_of(follower.records, "mail")))


def test_samples_that_are_stored_ten_minutes_late_are_not_missed(start_prometheus):
    class Late:
        def collect(self):
            family = GaugeMetricFamily("aws_sqs_approximate_age_of_oldest_message_maximum", "")
            family.add_sample(family.name, {"queue_name": "orders"}, 1, int(time.time()) - 600)
            yield family

    registry = CollectorRegistry()
    registry.register(Late())
    exporter, _ = start_http_server(0, "127.0.0.1", registry)
    server = start_prometheus(scrape=[f"http://127.0.0.1:{exporter.server_port}/metrics"])
    with following(f"prometheus+{server.url}?interval=0.2") as follower:
        follower.until(lambda: len(samples(follower.records, "orders", "oldest_age")) >= 3)
    exporter.shutdown()
    exporter.server_close()


@pytest.mark.parametrize(
    ("ending", "complaint"),
    [
        ("/graph/x", "check the path"),
        ("?match=queue", "rejected the query"),
        ('?match=queue="none"', "no metric that stallwatch knows"),
        ("?step=15", "no option 'step'"),
    ],
)
def test_mistakes(url, ending, complaint):
    with pytest.raises(UserError, match=complaint):
        history(url + ending)
