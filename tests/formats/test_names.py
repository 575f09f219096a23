import pytest

from stallwatch.formats.decoder import Decoder
from stallwatch.formats.names import TABLES
from stallwatch.formats.names.vocabulary import EVENTS
from stallwatch.formats.tally import Tally
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input, MetricRow
from stallwatch.schemas.records import ALL_QUEUES, Form
from stallwatch.schemas.vocabulary import Broker, signals_of
from tests.formats.reading import NOW, Read, lines, series_of

ROWS = [row for table in TABLES.values() for row in table]
SPELLINGS = """
aws_sqs_number_of_messages_sent_sum{dimension_QueueName="q"} sqs q arrived scraped
aws_sqs_approximate_age_of_oldest_message_maximum{queue_name="q"} sqs q oldest_age level
aws_sqs_approximate_number_of_messages_visible_average{d_queue_name="q"} sqs q waiting level
aws_kafka_sum_offset_lag_maximum{dimension_Consumer_Group="g"} consumer_group g waiting level
sidekiq_queue_latency{exported_queue="q",queue="target"} sidekiq q oldest_age level
ruby_sidekiq_queue_backlog{queue="q"} sidekiq q waiting level
ruby_sidekiq_failed_jobs_total{queue="q",job_name="A"} sidekiq q failed total
sidekiq_queue_latency_seconds{name="q"} sidekiq q oldest_age level
rabbitmq_queue_messages_unacked{vhost="/",queue="q"} rabbitmq q running level
rabbitmq_detailed_queue_messages_ready{vhost="shop",queue="q"} rabbitmq shop/q waiting level
rabbitmq_queue_messages_published_total{queue_vhost="a",queue="q"} rabbitmq a/q arrived total
rabbitmq_channel_messages_delivered_total{vhost="/",queue="q"} rabbitmq q succeeded total
rabbitmq_detailed_queue_messages_acked_total{vhost="a",queue="q"} rabbitmq a/q succeeded total
rabbitmq_detailed_queue_exchange_messages_published_total{queue="q"} rabbitmq q arrived total
rabbitmq_alarms_memory_used_watermark{instance="mq:15692"} rabbitmq_node mq:15692 memory_alarm level
rq_jobs{queue="q",status="queued"} rq q waiting level
rq_workers_failed_total{name="w",queues="q"} rq q failed total
bullmq_job_count{queue="q",state="prioritized"} bullmq q waiting level
bullmq_job_completed_total{queue="q"} bullmq q succeeded total
celery_task_sent_total{queue_name="q",name="a"} celery q arrived total
celery_tasks_total{queue="q",state="RETRY"} celery q failed total
kafka_consumergroup_group_lag_seconds{group="g"} consumer_group g oldest_age level
kafka_consumer_group_lag_ratio{group="g"} consumer_group g waiting level
kafka_server_replicamanager_isrshrinks_total kafka default isr_shrinks total
kafka_server_replicamanager_isrshrinkspersec kafka default isr_shrinks total
kafka_server_brokertopicmetrics_bytesinpersec_total kafka default bytes_in total
kafka_server_ReplicaManager_Count{name="IsrExpandsPerSec"} kafka default isr_expands total
kafka_network_requestmetrics_totaltimems_count_total kafka default timed_requests total
kafka_network_requestmetrics_requests_total kafka default requests total
kafka_network_requestmetrics_totaltimems{request="Produce"} kafka default timed_requests total
kafka_network_requestmetrics_totaltimems{quantile="0.99"} kafka default total_ms level
redpanda_storage_disk_free_bytes{instance="a"} kafka default disk_free_bytes level
sidekiq_queue_size{name="q"} sidekiq q waiting level
sidekiq_enqueued_jobs_total{queue="q",scheduling="immediate"} sidekiq q arrived total
sidekiq_jobs_completion_seconds_count{queue="q",job_status="fail"} sidekiq q finished total
sidekiq_running_jobs{queue="q",worker="A",pid="sidekiq_0"} sidekiq q running level
kafka_controller_controllerstats_leaderelectionrateandtimems_count kafka default elections total
kafka_controller_controllereventmanager_eventqueuesize kafka default controller_queue level
kafka_brokers{cluster="k8s",strimzi_io_cluster="main"} kafka main active_brokers level
container_memory_working_set_bytes{pod="p",container="c"} worker p/c memory_bytes level
container_memory_working_set_bytes{name="box"} worker box memory_bytes level
activerecord_connection_pool_waiting{config="primary"} database primary pool_waiting level
pg_settings_max_connections{instance="db:9187",server="x"} database db:9187 max_connections level
redis_commands_processed_total{instance="redis://u:pw@cache:6379/0"} redis cache:6379 commands total
"""


@pytest.mark.parametrize("case", SPELLINGS.strip().splitlines())
def test_a_collectors_spelling(case):
    line, *meaning = case.split()
    series = series_of(line)
    assert [series.subject.system, series.subject.name, series.signal, series.form] == meaning


@pytest.mark.parametrize(
    "line",
    [
        'aws_sqs_number_of_messages_deleted_average{queue_name="q"}',
        'sidekiq_queue_busy_workers{name="q"}',
        'sidekiq_job_runtime_seconds_bucket{queue="q",le="1"}',
        'kafka_consumergroup_group_max_lag{group="g"}',
        'container_memory_usage_bytes{pod="p",container="c"}',
        'container_memory_working_set_bytes{pod="p",container="POD",name="sandbox"}',
        'container_memory_working_set_bytes{pod="p",container=""}',
        'kube_pod_container_resource_limits{pod="p",container="c",resource="cpu"}',
        'kubelet_volume_stats_available_bytes{persistentvolumeclaim="data-kafka-zookeeper-0"}',
        'kubelet_volume_stats_available_bytes{persistentvolumeclaim="data-0-shop-minio-0"}',
        'kubelet_volume_stats_available_bytes{persistentvolumeclaim="data-shop-postgresql-0"}',
        'sidekiq_enqueued_jobs_total{queue="q",scheduling="delayed"}',
        'sidekiq_enqueued_jobs{name="MailWorker"}',
        'sidekiq_running_jobs{name="MailWorker"}',
        'kafka_consumer_group_ConsumerLagMetrics_Value{name="MaxOffsetLag",groupId="g"}',
        'node_filesystem_avail_bytes{mountpoint="/"}',
        "rabbitmq_detailed_queue_consumers",
    ],
)
def test_what_would_mislead_is_not_understood(line):
    assert series_of(line) is None


def test_rows_give_events_a_form_and_levels_none():
    for row in ROWS:
        assert (row.signal in EVENTS) == (row.form not in (None, Form.LEVEL, Form.SUMMED)), row.name


def test_every_broker_signal_has_a_spelling():
    assert set(signals_of(Broker)) <= {row.signal for row in ROWS}


def test_a_per_process_gauge_is_a_part_and_a_shared_gauge_a_copy():
    part = series_of('ruby_sidekiq_process_busy{identity="web:1",instance="exporter"}')
    copy = series_of('sidekiq_active_workers_count{instance="pod-1"}')
    assert (part.instance, part.labels) == ("", (("process", "web:1"),))
    assert (copy.instance, copy.labels, copy.subject.name) == ("pod-1", (), ALL_QUEUES)


def test_a_counter_that_every_process_repeats_is_one_series():
    assert len({series_of(f'sidekiq_stats_processed{{instance="{i}"}}') for i in "ab"}) == 1


def test_counters_that_differ_in_an_unforeseen_label_stay_apart():
    line = 'kafka_network_requestmetrics_requests_total{{request="Produce",version="{}"}}'
    assert series_of(line.format(9)) != series_of(line.format(10))


def test_a_rebalance_or_another_replica_makes_no_new_series():
    line = 'kafka_consumergroup_group_lag{{group="g",consumer_id="{0}",prometheus_replica="{0}"}}'
    counter = 'sidekiq_jobs_executed_total{{queue="q",worker="A",prometheus_replica="{}"}}'
    assert series_of(line.format(1)) == series_of(line.format(2))
    assert series_of(counter.format(1)).labels == (("kind", "A"),)


def test_a_quiet_process_has_no_workers():
    read = Read('sidekiq_process_concurrency{identity="a",quiet="true"} 25')
    assert read.points == [(ALL_QUEUES, "workers", 0, 0)]


@pytest.mark.parametrize(("value", "read"), [("-1", []), ("NaN", []), ("+Inf", []), ("-7", [0])])
def test_unknown_lag_is_dropped_and_negative_lag_is_none(value, read):
    samples = Read(f'kafka_consumergroup_lag{{consumergroup="g"}} {value}').samples
    assert [sample.value for sample in samples] == read


def test_quantiles_have_one_spelling():
    ruled = 'kafka_network_requestmetrics_localtimems{request="Produce",quantile="0.50"}'
    raw = 'kafka_network_RequestMetrics_50thPercentile{name="LocalTimeMs",request="Produce"}'
    assert series_of(ruled) == series_of(raw)
    assert series_of(raw).labels == (("quantile", "0.5"), ("request", "Produce"))


def test_a_meters_rate_gives_way_to_its_count():
    rate = 'kafka_server_replicamanager_oneminuterate{name="IsrShrinksPerSec"} 0.1\n'
    count = 'kafka_server_replicamanager_count{name="IsrShrinksPerSec"} 4\n'
    forms = [sample.series.form for sample in Read(rate + count + rate + count).samples]
    assert forms == [Form.RATE, Form.TOTAL, Form.TOTAL]


def test_two_statistics_never_feed_one_series():
    sqs = 'aws_sqs_approximate_number_of_messages_visible_{}{{queue_name="q"}}'
    assert series_of(sqs.format("maximum")) != series_of(sqs.format("average"))
    msk = "aws_kafka_leader_count_maximum 9\naws_kafka_leader_count_average 8"
    assert [sample.value for sample in Read(msk).samples] == [9]


def streamed(namespace, metric, dimensions, **statistics):
    point = {"namespace": namespace, "metric_name": metric, "dimensions": dimensions}
    return Read(lines(point | {"timestamp": NOW, "value": statistics}))


def test_an_average_of_a_count_is_no_throughput():
    metric = ("AWS/SQS", "NumberOfMessagesSent", {"QueueName": "q"})
    assert streamed(*metric, sum=50, average=1).points == [("q", "arrived", 0, 50)]
    assert not (read := streamed(*metric, average=1)).known
    assert "collect the Sum" in read.notes


def test_a_brokers_disk():
    broker = {"Cluster Name": "main", "Broker ID": "2"}
    (sample,) = streamed("AWS/Kafka", "KafkaDataLogsDiskUsed", broker, max=80).known
    assert (sample.subject.name, sample.series.instance, sample.value) == ("main", "2", 0.8)


@pytest.mark.parametrize("volume", ["data", "data-0", "data-12"])
@pytest.mark.parametrize("pod", ["main-kafka-2", "my-cluster-broker-0", "main-dual-role-11"])
def test_a_brokers_claim(volume, pod):
    claim = f'kubelet_volume_stats_available_bytes{{persistentvolumeclaim="{volume}-{pod}"}}'
    assert series_of(claim).instance == pod


def test_credentials_leave_the_labels():
    read = Read('probe{target="https://me:s3c/r@et@host/x?token=abc",dsn="host=a password=b"} 1')
    assert read.samples[0].series.labels == (
        ("dsn", "host=a password="),
        ("target", "https://host/x"),
    )


def test_the_cluster():
    line = 'sidekiq_queue_latency{{queue="q",namespace="shop",{}}}'
    assert series_of(line.format('k8s_cluster="eu"')).subject.cluster == "eu"
    assert series_of(line.format("")).subject.cluster == "shop"
    assert series_of('sidekiq_queue_latency{queue="q"}').subject.cluster == "default"
    assert series_of(line.format(""), cluster="mine").subject.cluster == "mine"
    both = series_of(line.format('env="prod"'), cluster_labels=("env", "namespace"))
    assert both.subject.cluster == "prod/shop"
    yace = 'aws_sqs_number_of_messages_sent_sum{account_id="1",region="eu",queue_name="q"}'
    assert series_of(yace).subject.cluster == "1/eu"


def test_one_queue_name_in_two_namespaces_can_be_parted():
    latency = 'sidekiq_queue_latency{queue="q",cluster="eu",namespace="shop"} 1\n'
    both = latency + latency.replace("shop", "blog")
    parted = Read(both, cluster_labels=("cluster", "namespace"))
    assert {sample.subject.cluster for sample in parted.samples} == {"eu/shop", "eu/blog"}


def test_a_scrape_on_a_topic_is_told_apart_by_its_key():
    scrape = 'sidekiq_workers 1\nsidekiq_processes{instance="own"} 1'
    read = Read(scrape, as_message=True, instance="kafka-1")
    assert [sample.series.instance for sample in read.samples] == ["kafka-1", "own"]
    keyed_at_random = Read("sidekiq_workers,host=a value=1", as_message=True, instance="3f2a")
    assert keyed_at_random.samples[0].series.instance == "a"


def test_a_users_row():
    row = MetricRow("tube_age_ms", "beanstalk", "oldest_age", subject="{tube}", scale=0.001)
    assert Read('tube_age_ms{tube="t"} 1500', metrics=(row,)).points == [
        ("t", "oldest_age", 0, 1.5)
    ]
    counter = MetricRow("done_total", "beanstalk", "succeeded")
    assert series_of('done_total{queue="t"}', metrics=(counter,)).form == Form.TOTAL


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (MetricRow("a", "x", "wating"), "did you mean waiting"),
        (MetricRow("a", "x", "waiting", Form.TOTAL), "must be level"),
        (MetricRow("a", "x", "waiting", when={"b": "("}), "when.b"),
    ],
)
def test_a_users_mistaken_row(row, cause):
    with pytest.raises(UserError, match=cause):
        Decoder(Input(metrics=(row,)), Tally())


@pytest.mark.parametrize(
    ("system", "metric", "signal", "form"),
    [
        ("beanstalk", "arrived", "arrived", "count"),
        ("beanstalk", "arrived_total", "arrived", "total"),
        ("beanstalk", "arrived_rate", "arrived", "rate"),
        ("sqs", "NumberOfMessagesDeleted", "succeeded", "count"),
        ("sidekiq", "sidekiq_queue_latency", "oldest_age", "level"),
        ("kafka", "UnderReplicatedPartitions", "under_replicated", "level"),
    ],
)
def test_our_own_samples_take_any_spelling(system, metric, signal, form):
    line = {"ts": NOW, "system": system, "entity": "x", "metric": metric, "value": 1}
    series = Read(lines(line)).known[0].series
    assert (series.subject.system, series.subject.name) == (system, "x")
    assert (series.signal, series.form) == (signal, form)


def test_brokers_named_as_entities_are_one_cluster():
    line = {"ts": NOW, "system": "kafka", "metric": "ActiveControllerCount", "value": 0}
    read = Read(lines(line | {"entity": "broker-1"}, line | {"entity": "broker-2"}))
    assert len({sample.subject for sample in read.known}) == 1
    assert [sample.series.instance for sample in read.known] == ["broker-1", "broker-2"]


def test_an_rq_worker_with_several_queues_counts_for_all_queues():
    assert series_of('rq_workers_success_total{name="w",queues="a,b"}').subject.name == ALL_QUEUES


def test_bullmqs_counters_are_unknown_while_its_metrics_are_off():
    line = {"timestamp": "2026-03-15T10:00:00Z", "name": "bullmq_job_completed_total"}
    line |= {"labels": {"queue": "q"}, "value": "0"}
    assert Read(lines(line, line, line, line | {"value": "5"})).points == [("q", "succeeded", 0, 5)]
