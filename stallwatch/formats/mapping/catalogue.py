"""Finds the rows for a metric name, the user's before the built-in ones."""

import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache

from msgspec.structs import replace

from stallwatch.formats.mapping.labels import plain
from stallwatch.formats.names import TABLES
from stallwatch.formats.names.beans import BEANS, broker
from stallwatch.formats.names.cloudwatch import NAMESPACES
from stallwatch.formats.names.vocabulary import EVENTS, SIGNALS, meaning
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.records import Form

Index = dict[str, list[MetricRow]]


def catalogue(own_rows: Iterable[MetricRow]) -> Index:
    """Rows by plain name."""
    rows = dict(_built_in())
    for name, own in _index(map(_checked, own_rows)).items():
        rows[name] = own + rows.get(name, [])
    return rows


def suggestion(name: str, otherwise: str = "docs/metrics.md lists them") -> str:
    close = get_close_matches(name, SIGNALS, 1, cutoff=0.7)
    return f"did you mean {close[0]}?" if close else otherwise


@cache
def _built_in() -> Index:
    named = _index(row for table in TABLES.values() for row in table)
    # Collectors add and strip a counter's "_total" as they see fit.
    counters = _index(
        replace(row, name=name.removesuffix("total") if name.endswith("total") else name + "total")
        for name, rows in named.items()
        for row in rows
        if row.form == Form.TOTAL
    )
    bare_beans = _index(
        broker(bean.name, signal=bean.signal, form=Form.RATE if bean.kind == "meter" else None)
        for bean in BEANS
        if bean.kind != "timer"
    )
    bare_cloudwatch = _index(
        replace(row, instance=row.instance and None) for rows in NAMESPACES.values() for row in rows
    )
    return bare_cloudwatch | bare_beans | counters | named


def _index(rows: Iterable[MetricRow]) -> Index:
    index = defaultdict(list)
    for row in rows:
        index[plain(row.name)].append(row)
    return dict(index)


def _checked(row: MetricRow) -> MetricRow:
    place = f"input.metrics, row {row.name!r}"
    if not (known := meaning(row.signal)):
        raise UserError(f"{place}: {row.signal!r} is not a signal; {suggestion(row.signal)}")
    signal, form = known
    if row.form is None and form == Form.COUNT and row.name.endswith("_total"):
        form = Form.TOTAL
    form = row.form or form
    if (signal in EVENTS) == (form in (Form.LEVEL, Form.SUMMED)):
        fitting = "total, count or rate" if signal in EVENTS else "level"
        raise UserError(f"{place}: the form of {signal} must be {fitting}")
    for label, pattern in row.when.items():
        try:
            re.compile(pattern)
        except re.error as error:
            raise UserError(f"{place}: when.{label} is no regular expression: {error}") from None
    return replace(row, signal=signal, form=form)
