"""Which series are watched, and what they are called."""

import json
import time

import pytest

from rigs.prometheus import prometheus
from stallwatch.formats.native import encode
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input
from stallwatch.schemas.settings import Settings
from stallwatch.shards.shard import NO_SHARD, shard_for
from tests.conftest import required
from tests.formats.reading import NOW, Read, lines
from tests.sources.polling import following, history

SCRAPE = 'http_total{code="200"} 9\nhttp_total{code="500"} 1\nfan_speed -3\n'
RESULT = json.dumps(
    {"resultType": "vector", "result": [{"metric": {"zone": z}, "value": [NOW, "1"]} for z in "ab"]}
)


def watched(records):
    return sorted(
        {record.subject.name for record in records if shard_for(record.subject) != NO_SHARD}
    )


@pytest.mark.parametrize(
    ("data", "names"),
    [
        (f"time,value\n{NOW},-1", ["shop"]),
        (f"time,logins\n{NOW},1", ["shop"]),
        (f"time,logins,sales\n{NOW},1,2", ["shop logins", "shop sales"]),
        (f"time,sales,sales\n{NOW},1,2", ["shop sales", 'shop sales{instance="column 3"}']),
        (f"time,host,value\n{NOW},a,1\n{NOW},b,2", ['shop{host="a"}', 'shop{host="b"}']),
        (RESULT, ['shop{zone="a"}', 'shop{zone="b"}']),
        (lines({"ts": NOW, "system": "metric", "entity": "shop", "metric": "waiting", "value": 1}),
         ["shop waiting"]),
        (SCRAPE, []),
    ],
)  # fmt: skip
def test_what_a_user_hands_over_is_watched(data, names):
    assert watched(Read(data, "shop.csv").records) == names


@pytest.mark.parametrize(
    ("globs", "names"),
    [
        ((), []),
        (("fan_*",), ["fan_speed"]),
        (("http_total",), ['http_total{code="200"}', 'http_total{code="500"}']),
        (('http_*{*code="5*',), ['http_total{code="500"}']),
    ],
)
def test_on_a_shared_topic_the_settings_pick(globs, names):
    assert watched(Read(SCRAPE + "\n", as_message=True, watch=globs).records) == names
    assert not watched(Read(RESULT, as_message=True).records)


def test_a_recording_keeps_what_was_picked_and_can_be_picked_from_later():
    records = Read(SCRAPE, as_message=True, watch=("fan_*",)).records
    recording = b"\n".join(map(encode, records))
    assert Read(recording).records == records
    assert len(watched(Read(recording, watch=("http_*",)).records)) == 3


def test_long_names_stay_apart():
    scrape = "".join(f'fan{{note="{"x" * 3000}",z="{"y" * 3000}{n}"}} 1\n' for n in range(2))
    records = Read(scrape, as_message=True, watch=("*",)).records
    assert len(watched(Read(b"\n".join(map(encode, records))).records)) == 2


@pytest.fixture(scope="module")
def url():
    now = int(time.time())
    past = "".join(
        f'{name}{{queue="{queue}"}} 7 {ts}\n'
        for name in ("sidekiq_queue_latency", "fan_speed")
        for queue in "ab"
        for ts in range(now - 7200, now, 30)
    )
    with required(prometheus(history=past)) as server:
        yield f"prometheus+{server.url}"


def test_a_prometheus_query_gives_each_step_once(url):
    records = history(f"{url}?query=sum(fan_speed)&name=fans")
    assert (watched(records), {record.value for record in records}) == (["fans"], {14})
    assert len(records) > 100
    assert [r.ts - records[0].ts for r in records] == [60 * n for n in range(len(records))]


def test_a_query_goes_on_where_it_stopped(url):
    source, since = f"{url}?query=sum(fan_speed)", time.time() - 3600
    with following(source, since) as first:
        first.until(lambda: first.records)
        position = first.position()
    with following(source, since, position) as second:
        second.until(lambda: second.records)
    assert second.records[0].ts == first.records[-1].ts + 60


def test_a_known_name_inside_a_query_does_not_make_it_a_queue(url):
    records = history(f"{url}?query=sidekiq_queue_latency * 1000", since=time.time() - 600)
    assert {record.subject.system for record in records} == {"metric"}
    assert len(watched(records)) == 2


def test_a_bad_query_is_named(url):
    with pytest.raises(UserError, match=r"rejected the query: .*parse error"):
        history(f"{url}?query=sum(")


def test_globs_pick_from_prometheus_too(url):
    settings = Settings(input=Input(watch=('fan_*{queue="a"}',)))
    records = history(url, time.time() - 600, settings)
    assert watched(records) == ["a", "b", 'fan_speed{queue="a"}']
