"""What the AWS CLI prints for CloudWatch and SQS."""

import orjson

from stallwatch.formats.collectors.cloudwatch import read_statistics
from stallwatch.formats.collectors.titles import STATISTICS, is_named, name_titled
from stallwatch.formats.context import Context, Json
from stallwatch.formats.limits import BadRecordError, number, shown, text
from stallwatch.formats.mapping.mapper import Named
from stallwatch.schemas.records import (
    DEFAULT_QUEUE,
    Form,
    Series,
    System,
    dead_letter_pairing,
)
from stallwatch.schemas.vocabulary import Queue

_ATTRIBUTES = {
    "ApproximateNumberOfMessages": Queue.WAITING,
    "ApproximateNumberOfMessagesNotVisible": Queue.RUNNING,
    "ApproximateNumberOfMessagesDelayed": Queue.DELAYED,
    "MessageRetentionPeriod": Queue.RETENTION,
}
_KEYS = {
    "Sum": "sum",
    "Average": "average",
    "Maximum": "max",
    "Minimum": "min",
    "SampleCount": "count",
}


def read_metric_data(document: Json, context: Context) -> None:
    results = document["MetricDataResults"]
    titles = [result.get("Label") for result in results]
    owners: dict[Series, object] = {}

    def read_result(result: Json) -> None:
        query, status = result.get("Id", ""), result.get("StatusCode", "Complete")
        if status not in ("Complete", "PartialData"):
            raise BadRecordError(f"CloudWatch answered {shown(status)} to the query {shown(query)}")
        if len(result["Timestamps"]) != len(result["Values"]):
            raise BadRecordError(
                f"the query {shown(query)} has unequal numbers of times and values"
            )
        title = text(result.get("Label") or query, "the label")
        if not is_named(title, context) and is_named(query, context):
            title = query if title == query else f"{title} {query}"
        named = name_titled(title, {}, context, alone=len(set(titles)) == 1)
        if owners.setdefault(named.series, query) != query and named.unknown:
            named = named.copied_by(text(query, "the query's id"))
        elif owners[named.series] != query:
            raise BadRecordError(
                f"two queries are labelled {shown(title)}: put the queue's name in each Label"
            )
        if named.series.form == Form.COUNT and not set(title.lower().split()) & STATISTICS.keys():
            context.note("a count whose label states no statistic is taken to be the Sum")
        named = context.watch_if_wanted(named, alone=len(results) == 1)
        points = zip(result["Timestamps"], result["Values"], strict=True)
        context.each(points, lambda p: context.add(named, context.times[p[0]], number(p[1])))

    context.each(results, read_result)
    if document.get("NextToken"):
        context.note("this is one page of a longer answer, so some points are missing")


def read_datapoints(document: Json, context: Context) -> None:
    named = context.watch_if_wanted(
        name_titled(document.get("Label") or "", {}, context), alone=True
    )

    def read_point(point: Json) -> None:
        statistics = {short: point[key] for key, short in _KEYS.items() if key in point}
        read_statistics(named, context.times[point["Timestamp"]], statistics, context)

    context.each(document["Datapoints"], read_point)


def read_queue_attributes(document: Json, context: Context) -> None:
    attributes = document["Attributes"]
    cluster, name = "", context.settings.subject or context.stem or DEFAULT_QUEUE
    if arn := attributes.get("QueueArn"):
        *_, region, account, name = arn.split(":")
        cluster = f"{account}/{region}"
    subject = context.subject(System.SQS, cluster, name)
    for attribute, signal in _ATTRIBUTES.items():
        if attribute in attributes:
            named = Named(Series(subject, signal, Form.LEVEL))
            context.add(named, context.time(None), number(attributes[attribute]))
    if policy := attributes.get("RedrivePolicy"):
        target = text(orjson.loads(policy)["deadLetterTargetArn"], "the redrive policy")
        context.out.append(dead_letter_pairing(context.now, subject, target.rpartition(":")[2]))
