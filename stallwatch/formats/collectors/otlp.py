"""OpenTelemetry metrics, as JSON or protobuf."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from stallwatch.formats.collectors import cloudwatch
from stallwatch.formats.context import Context, Json
from stallwatch.formats.limits import MAX_MESSAGE_BYTES, BadRecordError, number
from stallwatch.formats.mapping.labels import CLUSTER, PROCESS, mentioned, plain
from stallwatch.schemas.records import Form

FORMAT = "OTLP"
_KINDS = ("gauge", "sum", "histogram", "exponentialHistogram", "summary")
_DELTA = (1, "AGGREGATION_TEMPORALITY_DELTA")
_NO_VALUE = 1
_HOST_AND_PORT = re.compile(r".+:\d+")
_RESOURCE_LABELS = mentioned(CLUSTER + PROCESS + "{service_name}")


def read_json(request: Json, context: Context) -> None:
    context.each(request["resourceMetrics"], partial(_read_resource, context=context))


def requests_in(data: bytes) -> Iterator[Json]:
    """The requests in a protobuf message, or in a file of them with a length before each."""
    # Loading protobuf takes longer than most commands do.
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

    for split in (_whole, _by_fixed_length, _by_varint):
        try:
            if data and all(_has_metrics(MetricsData.FromString(part)) for part in split(data)):
                return (MessageToDict(MetricsData.FromString(part)) for part in split(data))
        except (DecodeError, IndexError):
            continue
    raise BadRecordError(
        f"binary data, but not gzip, zstd or OTLP requests of up to {MAX_MESSAGE_BYTES >> 20} MiB"
    )


def _has_metrics(request: Any) -> bool:
    return any(resource.scope_metrics for resource in request.resource_metrics[:1000])


def _whole(data: bytes) -> Iterator[bytes]:
    yield _part(data, 0, len(data))


def _by_fixed_length(data: bytes) -> Iterator[bytes]:
    """As the Collector's file exporter writes them."""
    at = 0
    while at < len(data):
        start = at + 4
        at = start + int.from_bytes(data[at:start])
        yield _part(data, start, at)


def _by_varint(data: bytes) -> Iterator[bytes]:
    """As CloudWatch Metric Streams writes them."""
    at = 0
    while at < len(data):
        length = 0
        for shift in range(0, 35, 7):
            length, at = length | (data[at] & 0x7F) << shift, at + 1
            if data[at - 1] < 0x80:
                break
        yield _part(data, at, at + length)
        at += length


def _part(data: bytes, start: int, end: int) -> bytes:
    if not start < end <= min(len(data), start + MAX_MESSAGE_BYTES):
        raise IndexError
    return data[start:end]


def _read_resource(resource: Json, context: Context) -> None:
    about = _attributes(resource.get("resource", {}).get("attributes", ()))
    # The rest, such as a command line, can be long or secret.
    labels = {name: value for name, value in about.items() if plain(name) in _RESOURCE_LABELS}
    if _HOST_AND_PORT.fullmatch(target := str(about.get("service.instance.id"))):
        labels["instance"] = target  # it was scraped, and host.name may be the collector's
    account = "/".join(str(about[k]) for k in ("cloud.account.id", "cloud.region") if k in about)
    for scope in resource.get("scopeMetrics", ()):
        for metric in scope.get("metrics", ()):
            kind = next((kind for kind in _KINDS if kind in metric), None)
            points = metric[kind].get("dataPoints", ()) if kind else ()
            context.each(points, partial(_read_point, metric, kind, labels, account, context))


def _read_point(
    metric: Json, kind: str | None, resource: Json, account: str, context: Context, point: Json
) -> None:
    name, body = metric["name"], metric[kind or ""]
    labels = _attributes(point.get("attributes", ()))
    ts = context.time(point.get("timeUnixNano"))
    if kind == "summary" and name.startswith("amazonaws.com/"):
        return _read_cloudwatch(point, labels, account, context)
    form = None
    if body.get("isMonotonic") or kind not in ("gauge", "sum"):
        form = Form.COUNT if body.get("aggregationTemporality") in _DELTA else Form.TOTAL
    if kind in ("gauge", "sum"):
        value = point.get("asDouble", point.get("asInt"))
    else:
        name, value = f"{name}_sum", point.get("sum")
    if int(point.get("flags", 0)) & _NO_VALUE:
        value = None
    labels = {key: item for key, item in labels.items() if not isinstance(item, dict)}
    return context.point(name, resource | labels, ts, number(value), form)


def _read_cloudwatch(point: Json, labels: Json, account: str, context: Context) -> None:
    ends = {q.get("quantile", 0): q.get("value", 0) for q in point.get("quantileValues", ())}
    statistics = {
        "sum": point.get("sum", 0),
        "count": number(point.get("count", 0)),
        "max": ends.get(1),
    }
    name = f"{labels.pop('Namespace')} {labels.pop('MetricName')}"
    ts = context.time(point.get("startTimeUnixNano"))
    named = cloudwatch.lookup(name, labels.get("Dimensions", labels), account, context)
    cloudwatch.read_statistics(named, ts, statistics, context)


def _attributes(attributes: list[Json]) -> Json:
    found: Json = {}
    for attribute in attributes:
        for kind, value in attribute.get("value", {}).items():
            if kind == "kvlistValue":
                found[attribute["key"]] = _attributes(value.get("values", ()))
            elif kind != "arrayValue":
                found[attribute["key"]] = value
    return found
