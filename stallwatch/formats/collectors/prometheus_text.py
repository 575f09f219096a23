"""The Prometheus text format and OpenMetrics, a line at a time."""

import re

from stallwatch.formats.context import Context
from stallwatch.formats.limits import BadRecordError, number
from stallwatch.formats.mapping.mapper import Named

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_NAME = r"[a-zA-Z_:][\w:.]*+"
_NUMBER = r"[-+]?(?:[\d.][\d.eE+-]*+|NaN|nan|Inf(?:inity)?|inf)"
LINE = re.compile(
    rf'(?P<series>{_NAME}(?:\s*+\{{(?:[^"}}]++|{_QUOTED})*+\}})?'
    rf'|\{{(?:[^"}}]++|{_QUOTED})*+\}})'
    rf"\s*+(?P<value>{_NUMBER})(?:\s++(?P<time>{_NUMBER}))?(?:\s++#.*)?"
)
NAME_ALONE = re.compile(rf"\{{{_QUOTED}(?:\s*+,\s*+(?:\w++|{_QUOTED})={_QUOTED})++\}}")
LABELLED_SERIES = re.compile(rf"{_NAME}\{{\w++={_QUOTED}")
_LABEL = re.compile(rf"\s*+([\w.]++|{_QUOTED})\s*+(?:=\s*+({_QUOTED}))?\s*+(?:,|$)")
_ESCAPE = re.compile(r"\\(.)")


def read(line: re.Match[str], context: Context) -> None:
    series, value, stamp = line.groups()
    key = (series, context.instance)
    named = context.named.get(key) or context.remember(key, lookup(series, context))
    context.add(named, context.time(stamp), number(value))


def lookup(series: str, context: Context) -> Named:
    metric, labels = parse_series(series)
    if context.instance and not labels.get("instance"):
        labels["instance"] = context.instance
    return context.lookup(metric, labels)


def parse_series(series: str) -> tuple[str, dict[str, str]]:
    """The name and labels of `name{a="b"}` or `{"name",a="b"}`."""
    name, _, body = series.partition("{")
    body, labels, at = body.removesuffix("}").rstrip(), {}, 0
    while at < len(body):
        if not (label := _LABEL.match(body, at)) or (label[2] is None and name):
            raise BadRecordError('labels must be written as name="value"')
        if label[2] is None:
            name = _unquote(label[1])
        else:
            labels[_unquote(label[1])] = _unquote(label[2])
        at = label.end()
    return name.strip() or labels.get("__name__", ""), labels


def _unquote(word: str) -> str:
    inner = word[1:-1] if word.startswith('"') else word
    return _ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], inner)
