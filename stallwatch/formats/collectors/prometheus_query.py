"""Answers of the Prometheus query API."""

from stallwatch.formats.collectors.titles import name_titled
from stallwatch.formats.context import Context, Json
from stallwatch.formats.limits import BadRecordError, number, shown


def read(answer: Json, context: Context) -> None:
    data = answer.get("data", answer)
    results = data["result"]
    if data["resultType"] == "scalar":
        results = [{"metric": {}, "value": results}]
    if not results:
        context.note("the query matched no series")
    context.each(results, lambda result: read_series(result, context))


def read_series(result: Json, context: Context) -> None:
    labels = result["metric"]
    # Functions and aggregations drop the name.
    name = labels.get("__name__")
    named = context.lookup(name, labels) if name else name_titled("", labels, context)
    named = context.watch_if_wanted(named)
    points = result.get("values") or ([result["value"]] if "value" in result else [])
    context.each(points, lambda p: context.add(named, context.times[p[0]], number(p[1])))


def read_error(answer: Json, context: Context) -> None:
    raise BadRecordError(f"Prometheus answered with an error: {shown(answer.get('error'))}")
