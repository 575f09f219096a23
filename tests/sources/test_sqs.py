import json
import os
import time
import urllib.request
from datetime import UTC, datetime

import boto3
import pytest
from moto.server import ThreadedMotoServer

from stallwatch.formats.tally import Tally
from stallwatch.io.urls import Globs
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.records import Form, System
from stallwatch.sources.aws import cloudwatch
from stallwatch.sources.aws.cloudwatch import CloudWatch, Metric
from stallwatch.sources.aws.sqs_queues import SqsQueues
from tests.sources.polling import following, history, latest, samples

REGION = "eu-west-1"


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


class Account:
    def __init__(self, endpoint):
        self.url = f"sqs://{REGION}?endpoint={endpoint}"
        self.minute = time.time() // 60 * 60
        self.sqs, self.cloudwatch = (
            boto3.client(name, REGION, endpoint_url=endpoint) for name in ("sqs", "cloudwatch")
        )

    def put(self, metric, minutes_ago, *values, namespace="AWS/SQS", **dimensions):
        which = [{"Name": key.replace("_", " "), "Value": v} for key, v in dimensions.items()]
        at = datetime.fromtimestamp(self.minute - 60 * minutes_ago + 1, UTC)
        point = {"MetricName": metric, "Dimensions": which, "Timestamp": at}
        data = [point | {"Value": value} for value in values]
        self.cloudwatch.put_metric_data(Namespace=namespace, MetricData=data)


@pytest.fixture
def aws(endpoint, monkeypatch):
    """Nothing of a developer's own AWS set-up applies, and no metadata service is asked."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    urllib.request.urlopen(f"{endpoint}/moto-api/reset", b"").close()
    return Account(endpoint)


def test_history_has_the_right_statistic_and_leaves_gaps_and_unfinished_periods_out(aws):
    for minutes_ago in (3000, 30, 10, 0):
        aws.put("NumberOfMessagesSent", minutes_ago, 2, 3, QueueName="orders")
        aws.put("ApproximateNumberOfMessagesVisible", minutes_ago, 20, 30, QueueName="orders")
    found = history(aws.url, since=aws.minute - 3 * 86400)
    sent = samples(found, "orders", "arrived")
    assert [((aws.minute - s.ts) / 60, s.value) for s in sent] == [(3000, 5), (30, 5), (10, 5)]
    assert (sent[0].series.form, sent[0].subject.cluster) == (Form.COUNT, f"123456789012/{REGION}")
    assert [sample.value for sample in samples(found, "orders", "waiting")] == [30] * 3
    assert len(found) == 6


def test_queues_state_their_retention_tags_and_dead_letter_queue(aws):
    aws.sqs.create_queue(QueueName="graveyard")
    arn = f"arn:aws:sqs:{REGION}:123456789012:graveyard"
    redrive = json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": 3})
    attributes = {"MessageRetentionPeriod": "3600", "RedrivePolicy": redrive}
    aws.sqs.create_queue(QueueName="orders", Attributes=attributes, tags={"team": "billing"})
    found = history(f"{aws.url}&queues=ord*,other")
    assert latest(found, "orders", "retention") == 3600
    assert latest(found, "orders", "info", team="billing") == 1
    assert latest(found, "graveyard", "dead_letter_of", queue="orders") == 1
    assert {record.subject.name for record in found} == {"orders", "graveyard"}


@pytest.mark.parametrize("days", [1, 3])
def test_a_replay_begins_with_its_first_metric_and_not_with_the_settings(aws, days):
    aws.sqs.create_queue(QueueName="orders")
    for minutes_ago in (50, 5):
        aws.put("NumberOfMessagesSent", minutes_ago, 1, QueueName="orders")
    found = history(aws.url, since=aws.minute - days * 86400)
    assert min(record.ts for record in found) == aws.minute - 50 * 60
    assert [s.ts for s in samples(found, "orders", "retention")] == [aws.minute - 50 * 60]


def test_a_queue_that_cannot_be_described_hides_no_other(aws):
    urls = {name: aws.sqs.create_queue(QueueName=name)["QueueUrl"] for name in ("gone", "orders")}
    aws.sqs.delete_queue(QueueUrl=urls["gone"])
    tally = Tally()
    found = SqsQueues(aws.sqs, Globs("*"), "prod", tally).described(urls, 0)
    assert {record.subject.name for record in found} == {"orders"}
    assert tally.notes[0].startswith("gone: its settings are unknown")


def test_more_queues_than_one_call_takes(aws, monkeypatch):
    monkeypatch.setattr(cloudwatch, "MOST_QUERIES", 7)
    for n in range(4):
        aws.put("NumberOfMessagesDeleted", 9, n, QueueName=f"q{n}")
    found = history(aws.url, since=aws.minute - 600)
    assert [latest(found, f"q{n}", "succeeded") for n in range(4)] == [0, 1, 2, 3]


def test_msk_is_read_when_asked_for(aws):
    msk = {"namespace": "AWS/Kafka", "Cluster_Name": "events"}
    aws.put("UnderReplicatedPartitions", 9, 12, Broker_ID="2", **msk)
    aws.put("CpuIdle", 9, 80, Broker_ID="2", **msk)
    aws.put("SumOffsetLag", 9, 500, Consumer_Group="billing", Topic="orders", **msk)
    found = history(f"{aws.url}&msk=ev*&queues=", since=aws.minute - 600)
    assert {(r.subject.system, r.subject.name, r.series.signal, r.value) for r in found} == {
        (System.KAFKA, "events", "under_replicated", 12),
        (System.GROUP, "billing", "waiting", 500),
    }
    with pytest.raises(UserError, match="no such queue or cluster"):
        history(aws.url)


def test_following_picks_up_a_queue_that_wakes_late_and_repeats_nothing(aws):
    aws.sqs.create_queue(QueueName="orders")
    aws.put("NumberOfMessagesSent", 18, 1, QueueName="orders")
    with following(f"{aws.url}&interval=0.05") as follower:
        follower.until(lambda: samples(follower.records, "orders", "arrived"))
        aws.put("NumberOfMessagesSent", 15, 2, QueueName="orders")
        follower.until(lambda: latest(follower.records, "orders", "arrived") == 2)
    aws.put("NumberOfMessagesSent", 12, 3, QueueName="orders")
    with following(aws.url, position=follower.position()) as restarted:
        restarted.until(lambda: samples(restarted.records, "orders", "arrived"))
    sent = samples(follower.records + restarted.records, "orders", "arrived")
    assert [sample.value for sample in sent] == [1, 2, 3]


def test_a_period_is_read_only_once_it_has_stopped_filling(aws):
    reader = CloudWatch(aws.cloudwatch, {})
    metric = Metric("AWS/SQS", "NumberOfMessagesSent", (("QueueName", "orders"),), "sum")

    def read_at(seconds):
        start, now = aws.minute - 600, aws.minute + seconds
        return [point[2] for point in reader.final(reader.points([metric], start, now), start, now)]

    aws.put(metric.name, 0, 10, QueueName="orders")
    assert read_at(20) == read_at(50) == read_at(80) == []
    aws.put(metric.name, 0, 15, QueueName="orders")
    assert [read_at(seconds) for seconds in (125, 185, 245)] == [[], [25], []]


def test_mistakes_stop_the_start(aws, monkeypatch):
    with pytest.raises(UserError, match="15 days"):
        history(aws.url, since=time.time() - 30 * 86400)
    with pytest.raises(UserError, match="profile"), following(f"{aws.url}&profile=nobody"):
        pass
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(UserError, match="Unable to locate credentials"), following(aws.url):
        pass


def test_refused_credentials_stop_the_start(aws, monkeypatch):
    monkeypatch.setattr("moto.settings.INITIAL_NO_AUTH_ACTION_COUNT", 0)
    with pytest.raises(UserError, match="InvalidClientTokenId"), following(aws.url):
        pass
