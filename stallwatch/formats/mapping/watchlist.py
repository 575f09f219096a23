"""Which series that no row explains are compared with their own past, and under what name."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from hashlib import blake2b

from stallwatch.formats.mapping.mapper import Named
from stallwatch.schemas.records import Series, Subject, System

LONGEST_NAME = 400


def may_be_listed(globs: Sequence[str], metric: str) -> bool:
    """Whether a series of this metric is on the watch list, given the right labels."""
    return any(fnmatchcase(metric, glob.partition("{")[0]) for glob in globs)


def watched_if_listed(globs: Sequence[str], named: Named) -> Named:
    """A glob is for the metric's name or, if it has braces, for the name with its labels."""
    series = named.series
    spelled = (series.signal, series.signal + _labels(series))
    is_listed = any(fnmatchcase(spelled["{" in glob], glob) for glob in globs)
    return watched(named) if is_listed else named


def watched(named: Named, alone: bool = False) -> Named:
    """Each series is a subject of its own. One that is `alone` in its file needs no title."""
    if not named.unknown:
        return named
    series, name = named.series, named.series.subject.name
    if not alone and series.signal not in (name, "value"):
        name += f" {series.signal}"
    name += _labels(series)
    if len(name) > LONGEST_NAME:
        name = f"{name[:LONGEST_NAME]}...{blake2b(name.encode(), digest_size=6).hexdigest()}"
    subject = Subject(System.METRIC.value, series.subject.cluster, name)
    return Named(Series(subject, series.signal, series.form))


def _labels(series: Series) -> str:
    labels = sorted([*series.labels, ("instance", series.instance)])
    inner = ",".join(f'{name}="{value}"' for name, value in labels if value)
    return f"{{{inner}}}" if inner else ""
