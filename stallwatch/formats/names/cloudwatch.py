"""SQS and MSK, from CloudWatch itself and from the exporters that repeat it."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.records import Form, System
from stallwatch.schemas.vocabulary import Broker, Queue

sqs = partial(MetricRow, system=System.SQS, subject="{QueueName|queue}", instance="")
msk = partial(MetricRow, system=System.KAFKA, subject="{Cluster Name}", instance="{Broker ID}")
# Two MSK clusters in one account may have a group of the same name.
lag = partial(MetricRow, system=System.GROUP, subject="{Consumer Group}", instance="{Cluster Name}")

TOPIC = {"topic": "{Topic}"}
PHASES = {
    "TotalTime": Broker.TOTAL_MS,
    "RequestQueueTime": Broker.QUEUE_MS,
    "LocalTime": Broker.LOCAL_MS,
    "RemoteTime": Broker.REMOTE_MS,
    "ResponseQueueTime": Broker.RESPONSE_QUEUE_MS,
    "ResponseSendTime": Broker.RESPONSE_SEND_MS,
    "MessageConversionsTime": Broker.CONVERSION_MS,
}

SQS = [
    sqs("ApproximateAgeOfOldestMessage", signal=Queue.OLDEST_AGE),
    sqs("ApproximateNumberOfMessagesVisible", signal=Queue.WAITING),
    sqs("ApproximateNumberOfMessagesNotVisible", signal=Queue.RUNNING),
    sqs("ApproximateNumberOfMessagesDelayed", signal=Queue.DELAYED),
    sqs("NumberOfMessagesSent", signal=Queue.ARRIVED, form=Form.COUNT),
    sqs("NumberOfMessagesReceived", signal=Queue.STARTED, form=Form.COUNT),
    sqs("NumberOfMessagesDeleted", signal=Queue.SUCCEEDED, form=Form.COUNT),
    sqs("NumberOfEmptyReceives", signal=Queue.EMPTY_POLLS, form=Form.COUNT),
]
MSK = [
    msk("UnderReplicatedPartitions", signal=Broker.UNDER_REPLICATED),
    msk("UnderMinIsrPartitionCount", signal=Broker.UNDER_MIN_ISR),
    msk("PartitionCount", signal=Broker.PARTITIONS),
    msk("LeaderCount", signal=Broker.LEADERS),
    msk("ActiveControllerCount", signal=Broker.ACTIVE_CONTROLLERS),
    msk("OfflinePartitionsCount", signal=Broker.OFFLINE_PARTITIONS),
    msk("KafkaDataLogsDiskUsed", signal=Broker.DISK_USED_SHARE, scale=0.01),
    msk("BytesInPerSec", signal=Broker.BYTES_IN, form=Form.RATE, labels=TOPIC),
    msk("BytesOutPerSec", signal=Broker.BYTES_OUT, form=Form.RATE, labels=TOPIC),
    *(
        msk(
            f"{request}{phase}MsMean",
            signal=signal,
            labels={"request": request, "quantile": "mean"},
        )
        for request in ("Produce", "FetchConsumer", "FetchFollower")
        for phase, signal in PHASES.items()
        if signal != Broker.REMOTE_MS and (signal != Broker.CONVERSION_MS or request == "Produce")
    ),
    lag("OffsetLag", signal=Queue.WAITING, labels=TOPIC | {"partition": "{Partition}"}),
    lag("SumOffsetLag", signal=Queue.WAITING, labels=TOPIC),
]
NAMESPACES = {"AWS/SQS": SQS, "AWS/Kafka": MSK}


def statistics_for(row: MetricRow) -> tuple[str, ...]:
    """The statistics that mean what the row says, best first.

    The average of a count is per API call. The sum of a level grows with the period, which only
    for SQS, with its one reading a minute, can be divided out.
    """
    if row.form == Form.COUNT:
        return ("sum",)
    if row.signal == Broker.ACTIVE_CONTROLLERS:
        # Each broker adds a 0 or a 1 to one series, so its average is one over their number.
        return ("maximum",)
    if row.system == System.SQS:
        return ("maximum", "average", "sum")
    is_mean = row.form == Form.RATE or "quantile" in row.labels
    return ("average", "maximum") if is_mean else ("maximum", "average")


def _exported() -> Iterator[MetricRow]:
    for namespace, rows in NAMESPACES.items():
        for row in rows:
            for rank, statistic in enumerate(statistics_for(row)):
                named = replace(row, name=f"{namespace}_{row.name}_{statistic}")
                if row.form == Form.COUNT:
                    yield replace(named, form=Form.SCRAPED)
                elif statistic == "sum":
                    yield replace(named, form=Form.SUMMED, instance=statistic, rank=1)
                elif row.system == System.SQS:
                    yield replace(named, instance=statistic)  # copies, so the greater counts
                else:
                    yield replace(named, rank=rank)


TABLES = {
    **{
        f"CloudWatch {namespace}": [replace(row, name=f"{namespace} {row.name}") for row in rows]
        for namespace, rows in NAMESPACES.items()
    },
    "CloudWatch exporters": list(_exported()),
}
