"""Rows of a few samples, which are not worth the arrays of `intake.rows`."""

from array import array
from collections import defaultdict
from collections.abc import Iterable

from stallwatch.schemas.records import Name, Row, Sample, Subject, name_of

Pairs = list[tuple[Name, float]]


def rows_of(subject: Subject, samples: Iterable[Sample]) -> list[Row]:
    """One for each time, in order."""
    by_time = defaultdict[float, Pairs](list)
    for sample in samples:
        by_time[sample.ts].append((name_of(sample.series), sample.value))
    return [row_of(ts, subject, by_time[ts]) for ts in sorted(by_time)]


def merged(rows: list[Row]) -> list[Row]:
    """The same, of one subject's rows."""
    by_time = defaultdict[float, list[Row]](list)
    for row in rows:
        by_time[row.ts].append(row)
    return [_joined(by_time[ts]) for ts in sorted(by_time)]


def _joined(rows: list[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    pairs = [pair for row in rows for pair in zip(row.names, row.values, strict=True)]
    return row_of(rows[0].ts, rows[0].subject, pairs)


def row_of(ts: float, subject: Subject, pairs: Pairs) -> Row:
    names, values = zip(*sorted(pairs), strict=True)
    return Row(ts, subject, names, array("d", values).tobytes())
