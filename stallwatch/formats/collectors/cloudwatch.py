"""CloudWatch points, and the Metric Streams records that carry them."""

from collections.abc import Mapping

from stallwatch.formats.context import Context, Json
from stallwatch.formats.limits import BadRecordError, number, text
from stallwatch.formats.mapping.labels import Labels
from stallwatch.formats.mapping.mapper import ANY_STATISTIC, Named

METRIC_STREAMS = "CloudWatch Metric Streams"
_SHORT = {"maximum": "max", "minimum": "min"}


def lookup(name: str, dimensions: Mapping[str, object], cluster: str, context: Context) -> Named:
    key = ("cloudwatch", name, cluster, *dimensions, *dimensions.values())
    if (named := context.named.get(key)) is None:
        name, cluster = text(name, "the name"), text(cluster, "the account")
        named = context.remember(
            key, context.mapper.from_collector(name, Labels(dimensions), cluster)
        )
    return named


def lookup_stream(record: Json, context: Context) -> Named:
    cluster = "/".join(map(str, filter(None, (record.get("account_id"), record.get("region")))))
    name = f"{record['namespace']} {record['metric_name']}"
    return lookup(name, record.get("dimensions") or {}, cluster, context)


def read_stream(record: Json, context: Context) -> None:
    named, ts = lookup_stream(record, context), context.times[record["timestamp"]]
    read_statistics(named, ts, record["value"], context)


def read_statistics(
    named: Named, ts: float, statistics: Mapping[str, object], context: Context
) -> None:
    """Reads the one statistic that suits the metric. Keys are sum, max, min, count and average."""
    best = named.statistics[0]
    if type(value := statistics.get(_SHORT.get(best, best))) is float:  # nearly always
        return context.add(named, ts, value)
    for wanted in named.statistics:
        if (value := _statistic(statistics, wanted)) is not None:
            return context.add(named.as_statistic(wanted), ts, value)
    for other in ANY_STATISTIC:
        if (value := _statistic(statistics, other)) is not None:
            return context.add(unsuitable(named, other, context), ts, value)
    raise BadRecordError("the point has no sum, maximum, minimum, average or count")


def _statistic(statistics: Mapping[str, object], name: str) -> float | None:
    if (value := statistics.get(_SHORT.get(name, name))) is not None:
        return number(value)
    if name == "average" and statistics.get("count") and "sum" in statistics:
        return number(statistics["sum"]) / number(statistics["count"])
    return None


def unsuitable(named: Named, statistic: str, context: Context) -> Named:
    """A series that nothing watches, for a statistic that would mislead."""
    series, wanted = named.series, " or ".join(map(str.title, named.statistics))
    context.note(f"the {statistic.title()} is no measure of {series.signal}: collect the {wanted}")
    name, subject = f"{series.signal} ({statistic})", series.subject
    return context.mapper.unknown_series(name, Labels({}), subject.cluster, subject.name, None)
