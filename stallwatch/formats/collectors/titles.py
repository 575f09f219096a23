"""Series that have only a title: a CSV column, a CloudWatch label, a query's result."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from stallwatch.formats.collectors.cloudwatch import unsuitable
from stallwatch.formats.collectors.prometheus_text import parse_series
from stallwatch.formats.context import Context
from stallwatch.formats.limits import BadRecordError, text
from stallwatch.formats.mapping.labels import SUBJECT, Labels, plain
from stallwatch.formats.mapping.mapper import Named
from stallwatch.formats.names.vocabulary import meaning, usual_system
from stallwatch.schemas.records import DEFAULT_QUEUE, Form, System

STATISTICS = {
    "sum": "sum",
    "average": "average",
    "maximum": "maximum",
    "minimum": "minimum",
    "samplecount": "count",
}
UNNAMED = (
    "nothing says what some series measure, so they are only compared with their own past, after"
    " a day of it; if one is a queue's, name it with --metric, such as --metric waiting"
)
_BLANK_TITLES = frozenset({"", "value", "values", "valuea", "aseries", "y"})
_GRAFANA_ENDING = re.compile(r"-data(-as-\w+)?-\d.*")
_DIMENSION = re.compile(r"(Cluster Name|Broker ID|Consumer Group|\w+):(\S+)")
_CLOUDWATCH_NOISE = re.compile(r"AWS/\w+|SQS|Kafka|\d+")  # a namespace or a period


class Title(NamedTuple):
    metric: str = ""
    subject: str = ""
    labels: Mapping[str, str] = {}
    statistic: str = ""


def name_titled(
    title: str, given: Mapping[str, object], context: Context, alone: bool = True
) -> Named:
    """`alone` says that the file has no other series that might be taken for this one."""
    title, settings, mapper = text(title, "a title").strip(), context.settings, context.mapper
    own = _parse(title, context)
    panel = Title() if context.is_query else _parse(_GRAFANA_ENDING.sub("", context.stem), context)
    metric = own.metric or settings.metric or panel.metric
    parts = {**given, **own.labels}
    if settings.subject and own.subject and not own.metric and not alone:
        parts["series"] = own.subject
    labels = Labels(parts)
    stem = panel.subject or DEFAULT_QUEUE
    if not metric:
        context.tally.note(UNNAMED if context.stem else UNNAMED.partition(",")[0])
        subject = settings.subject or panel.subject or context.stem or "value"
        return mapper.unknown_series(
            own.subject or "value", labels, mapper.cluster_of(labels), subject, None
        )
    stated = labels.fill(SUBJECT) or (own.subject if own.metric else "") or settings.subject
    subject = stated or own.subject or stem
    if known := meaning(metric):
        is_group = labels.fill("{consumergroup|group}")
        system = (
            labels.get("system")
            or settings.system
            or (System.GROUP if is_group else usual_system(known[0]))
        )
        named = mapper.from_vocabulary(system, subject, metric, labels, "")
    else:
        named = mapper.from_collector(metric, labels, unnamed=subject)
    if not (stated or own.subject) and named.series.subject.name == stem and own.metric:
        context.note(
            f"it names no queue, so the queue is called {stem!r}; --subject gives another name"
        )
    if own.statistic and own.statistic not in named.statistics:
        return unsuitable(named, own.statistic, context)
    if own.statistic and named.series.form == Form.LEVEL and not named.series.instance:
        return named.as_statistic(own.statistic).copied_by(own.statistic)
    return named


def is_named(title: str, context: Context) -> bool:
    return bool(_parse(title, context).metric)


def _parse(title: str, context: Context) -> Title:
    understands = context.mapper.understands
    if plain(title) in _BLANK_TITLES:
        return Title()
    if meaning(title) or understands(title):
        return Title(title)
    if title.endswith("}"):
        with suppress(BadRecordError):
            name, labels = parse_series(title)
            return Title(name, "", labels)
    rest = _DIMENSION.sub("", title).split()
    if metric := next(filter(understands, rest), ""):
        statistic = next(filter(None, (STATISTICS.get(plain(word)) for word in rest)), "")
        words = [w for w in rest if w != metric and plain(w) not in STATISTICS and plain(w)]
        subject = " ".join(word for word in words if not _CLOUDWATCH_NOISE.fullmatch(word))
        return Title(metric, subject.strip(":"), dict(_DIMENSION.findall(title)), statistic)
    for joint in re.finditer(r"[-_.]", title[:200]):
        left, right = title[: joint.start()], title[joint.end() :]
        if understands(right):
            return Title(right, left)
    return Title(subject=title)
