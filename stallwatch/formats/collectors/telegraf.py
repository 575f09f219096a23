"""Telegraf's measurements, as JSON or as Influx line protocol, which DataKit writes too."""

import re
from collections.abc import Mapping

from stallwatch.formats.context import Context, Json
from stallwatch.formats.limits import BadRecordError, number, shown
from stallwatch.formats.mapping.mapper import Named
from stallwatch.schemas.records import Form

_WORD = r"(?:[^\\,= ]++|\\.)++"
_VALUE = r'"(?:[^"\\]++|\\.)*+"|[^,\s"]++'
LINE = re.compile(
    rf"((?:[^\\, ]++|\\.)++)((?:,{_WORD}=(?:[^\\, ]++|\\.)++)*+) ++"
    rf"({_WORD}=(?:{_VALUE})(?:,{_WORD}=(?:{_VALUE}))*+)(?: ++(-?\d++))?"
)
_TAG = re.compile(rf",({_WORD})=((?:[^\\, ]++|\\.)++)")
_FIELD = re.compile(rf"({_WORD})=({_VALUE})")
_ESCAPE = re.compile(r"\\([,= ])")
_BOOLEANS = frozenset({"t", "true", "f", "false"})
_QUANTILE = re.compile(r"0\.\d+")
_LONG_STATISTICS = {"max": "maximum", "min": "minimum"}


def read_json(message: Json, context: Context) -> None:
    fields = {name: v for name, v in message["fields"].items() if type(v) in (int, float)}
    ts = context.time(message.get("timestamp"))
    _read(message["name"], message.get("tags") or {}, fields, ts, context)


def read_batch(message: Json, context: Context) -> None:
    context.each(message["metrics"], lambda metric: read_json(metric, context))


def read_line(line: re.Match[str], context: Context) -> None:
    measurement, tags, fields, stamp = line.groups()
    labels = {_unescape(name): _unescape(value) for name, value in _TAG.findall(tags)}
    values = {
        _unescape(name): _field_value(name, value)
        for name, value in _FIELD.findall(fields)
        if value[0] != '"' and value.lower() not in _BOOLEANS
    }
    _read(_unescape(measurement), labels, values, context.time(stamp), context)


def _field_value(name: str, value: str) -> float:
    try:
        return float(value[:-1] if value[-1] in "iu" else value)
    except ValueError:
        raise BadRecordError(
            f"the field {shown(name)} is no number, boolean or quoted text"
        ) from None


def _read(
    measurement: str, tags: Json, fields: Mapping[str, float], ts: float, context: Context
) -> None:
    # All are named first, so that a meter's rate gives way to its count on the same line.
    series = [_name(measurement, field, tags, context) for field in fields]
    for named, value in zip(series, fields.values(), strict=True):
        context.add(named, ts, number(value))


def _name(measurement: str, field: str, tags: Json, context: Context) -> Named:
    if measurement in ("prometheus", "prometheus_remote_write"):
        return context.lookup(field, tags)
    if measurement.startswith(("cloudwatch_aws_", "aws_")) and field not in ("gauge", "value"):
        tags = dict(tags)
        words = (tags.pop("metric_name", ""), _LONG_STATISTICS.get(field, field))
        name = "_".join(filter(None, (measurement.removeprefix("cloudwatch_"), *words)))
        # Unlike an exporter, Telegraf sends each period once and under its own time.
        return context.lookup(name, tags, Form.COUNT if name.endswith("_sum") else None)
    if _QUANTILE.fullmatch(field):
        return context.lookup(measurement, tags | {"quantile": field})
    name = f"{measurement}_{field}"
    is_bare = field in ("value", "gauge", "counter") and not context.mapper.understands(name)
    return context.lookup(measurement if is_bare else name, tags)


def _unescape(word: str) -> str:
    return _ESCAPE.sub(r"\1", word) if "\\" in word else word
