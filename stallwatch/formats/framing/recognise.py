"""Tells the formats apart, and hands each line or JSON value to its reader."""

import re
from collections.abc import Callable

from stallwatch.formats import native
from stallwatch.formats.collectors import (
    aws_cli,
    celery,
    cloudwatch,
    kafka_adapter,
    otlp,
    prometheus_query,
    prometheus_text,
    sidekiq_log,
    telegraf,
    vector,
)
from stallwatch.formats.context import Context, Json
from stallwatch.formats.jobs.changes import read_change, read_row
from stallwatch.formats.jobs.tables import is_known_table
from stallwatch.formats.limits import MAX_TEXT_LINE, BadRecordError, shown

Reader = Callable[[Json, Context], None]

SIDEKIQ_LOG, PROMETHEUS_TEXT = "Sidekiq log", "Prometheus text"
# The first row whose keys are all present decides.
JSON_FORMATS: list[tuple[set[str], str, Reader]] = [
    ({"name", "labels", "value"}, kafka_adapter.FORMAT, kafka_adapter.read),
    ({"__name__", "__value__"}, kafka_adapter.FORMAT, kafka_adapter.read_flat),
    ({"lvl", "msg"}, SIDEKIQ_LOG, sidekiq_log.read_json),
    ({"jid", "job_status"}, SIDEKIQ_LOG, sidekiq_log.read_gitlab),
    ({"event"}, native.JOB_EVENTS, native.read_event),
    ({"metric_name", "value"}, cloudwatch.METRIC_STREAMS, cloudwatch.read_stream),
    ({"metric", "entity"}, native.SAMPLES, native.read_sample),
    ({native.RECORDING_KEY}, "recording", native.read_header),
    ({"name", "fields"}, "Telegraf JSON", telegraf.read_json),
    ({"metrics"}, "Telegraf JSON", telegraf.read_batch),
    ({"resourceMetrics"}, otlp.FORMAT, otlp.read_json),
    ({"op", "after"}, "Debezium", read_change),
    ({"op", "before"}, "Debezium", read_change),
    ({"__op"}, "Debezium", read_row),
    ({"__deleted"}, "Debezium", read_row),
    ({"type", "clock"}, "Celery events", celery.read),
    ({"type", "uuid", "timestamp"}, "Celery events", celery.read),
    ({"MetricDataResults"}, "AWS CLI", aws_cli.read_metric_data),
    ({"Datapoints"}, "AWS CLI", aws_cli.read_datapoints),
    ({"Attributes"}, "AWS CLI", aws_cli.read_queue_attributes),
    ({"status", "errorType"}, "Prometheus query", prometheus_query.read_error),
    ({"status", "data"}, "Prometheus query", prometheus_query.read),
    ({"resultType", "result"}, "Prometheus query", prometheus_query.read),
    ({"metric", "values"}, "Prometheus query", prometheus_query.read_series),
    ({"metric", "value"}, native.SAMPLES, native.read_sample),
]
_VECTOR_TYPES = {
    "counter",
    "gauge",
    "aggregated_histogram",
    "aggregated_summary",
    "set",
    "distribution",
    "sketch",
}
_STATE_ARRIVAL = (
    kafka_adapter.FORMAT,
    cloudwatch.METRIC_STREAMS,
    native.SAMPLES,
    native.JOB_EVENTS,
)
_CODE_FENCE = re.compile(r"```\w*")


def read_object(value: Json, context: Context) -> None:
    if "payload" in value and value.keys() <= {"schema", "payload"}:
        if (value := value["payload"]) is None:
            return  # the tombstone that follows a delete
    elif value.keys() == {"metric"}:
        value = value["metric"]
    name, read = _format_of(value, context)
    arrived = value.get("arrived") if name in _STATE_ARRIVAL else None
    if arrived != context.arrived:
        context.arrive(None if arrived is None else context.times[arrived])
    if read:
        read(value, context)
        context.tally.formats[name] += 1


def _format_of(value: Json, context: Context) -> tuple[str, Reader | None]:
    keys = value.keys()
    for needed, name, read in JSON_FORMATS:
        if keys >= needed:
            return name, read
    if "kind" in value and keys & _VECTOR_TYPES:
        return "Vector", vector.read
    if is_known_table(value, context):
        return "job table", read_row
    if context.is_log:
        return SIDEKIQ_LOG, None
    listed = ", ".join(map(shown, list(keys)[:6])) or "none"
    raise BadRecordError(f"JSON in no known format; its keys are {listed}")


def read_text(line: str, context: Context) -> bool:
    """Whether the line is in one of the formats that are not JSON."""
    if context.arrived is not None:
        context.arrive(None)
    if is_blank(line):
        return True
    if len(line) > MAX_TEXT_LINE:
        return context.is_log
    if match := prometheus_text.LINE.fullmatch(line):
        name = PROMETHEUS_TEXT
        prometheus_text.read(match, context)
    elif sidekiq_log.SIGN.search(line):
        name = SIDEKIQ_LOG
        sidekiq_log.read_line(line, context)
    elif (match := telegraf.LINE.fullmatch(line)) and (match[4] or not context.is_log):
        name = "Influx line protocol"
        telegraf.read_line(match, context)
    elif not context.is_log and prometheus_text.LABELLED_SERIES.match(line):
        raise BadRecordError("in Prometheus text, `}` and then a number must follow the labels")
    else:
        return context.is_log or bool(prometheus_text.NAME_ALONE.fullmatch(line))
    context.tally.formats[name] += 1
    return True


def is_blank(line: str) -> bool:
    return not line or line.startswith(("#", "//")) or bool(_CODE_FENCE.fullmatch(line))


def is_text_record(line: str) -> bool:
    return bool(prometheus_text.LINE.fullmatch(line) or telegraf.LINE.fullmatch(line))
