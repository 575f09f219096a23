"""Turns a collector's name and labels into a series in our vocabulary."""

import re
import sys
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.formats.limits import MAX_CACHED
from stallwatch.formats.mapping.catalogue import catalogue, suggestion
from stallwatch.formats.mapping.labels import (
    BROKER,
    CLUSTER,
    COPIES,
    NAMESPACE_LABELS,
    PROCESS,
    SPELLINGS,
    SUBJECT,
    TARGET,
    VOLATILE,
    Labels,
    mentioned,
    plain,
)
from stallwatch.formats.names.cloudwatch import NAMESPACES, statistics_for
from stallwatch.formats.names.vocabulary import meaning
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.input import Input, MetricRow
from stallwatch.schemas.records import (
    ALL_QUEUES,
    DEFAULT_CLUSTER,
    FROM_MSK,
    RESOURCES,
    Form,
    Series,
    Subject,
    System,
    interned,
)

ANY_STATISTIC = ("average", "maximum", "sum", "minimum", "count")
LEVELS = (Form.LEVEL, Form.SUMMED)

_KNOWN_SYSTEMS = frozenset(System)
_AWS_PREFIXES = tuple(map(plain, NAMESPACES))
_MSK_LAG = re.compile("^awskafka|consumerlagmetrics")
_ADDRESS = re.compile(r"\w+://([^/]+).*")
_COUNTER_ENDINGS = ("_total", "_bucket", "_sum", "_seconds_count", "_bytes_count")


class Named(Struct, gc=False):
    """What to make of the values of one name with one set of labels."""

    series: Series
    scale: float = 1.0
    skip_zero: bool = False
    unknown: bool = False  # no row explains it
    outranked: bool = False  # a better spelling of the same thing has turned up
    statistics: tuple[str, ...] = ANY_STATISTIC  # those of CloudWatch that will do, best first
    is_second_best: bool = False  # so it may yet be outranked

    def copied_by(self, instance: str) -> "Named":
        return replace(self, series=replace(self.series, instance=instance))

    def as_statistic(self, statistic: str) -> "Named":
        if statistic != "sum" or self.series.form != Form.LEVEL or self.unknown:
            return self
        return replace(self, series=replace(self.series, form=Form.SUMMED))


class Mapper:
    def __init__(self, settings: Input) -> None:
        self._settings = settings
        self._rows = catalogue(settings.metrics)
        self._own_cluster = [f"{{{name}}}" for name in settings.cluster_labels]
        self._kept_labels = {
            name: SPELLINGS.get(name, f"{{{name}}}") for name in ("job", *settings.keep_labels)
        }
        self._kept_spellings = mentioned("".join(self._kept_labels.values()))
        self.has_second_bests = False  # spellings that count only until a better one turns up
        self._best: dict[Series, tuple[int, list[Named]]] = {}
        if (metric := settings.metric) and not (meaning(metric) or self.understands(metric)):
            raise UserError(f"--metric: {metric!r} is not a known name; {suggestion(metric)}")

    def understands(self, name: str) -> bool:
        """Whether a row explains this collector's name, given the right labels."""
        return plain(name) in self._rows

    def row_for(self, name: str, labels: Labels) -> MetricRow | None:
        return next((row for row in self._rows.get(plain(name), ()) if labels.meet(row.when)), None)

    def cluster_of(self, labels: Labels) -> str:
        stated = "/".join(filter(None, map(labels.fill, self._own_cluster or [CLUSTER])))
        # Two apps may differ only by this, and one's traffic would hide the other's stall.
        namespace = next(filter(None, map(labels.get, NAMESPACE_LABELS)), "")
        return stated or self._settings.cluster or namespace or DEFAULT_CLUSTER

    def from_collector(
        self,
        name: str,
        labels: Labels,
        cluster: str = "",
        form: Form | None = None,
        unnamed: str = "",
    ) -> Named:
        """A collector's point. `form` is given where the format itself states it.

        `unnamed` is the subject if the labels name none.
        """
        if not cluster and plain(name).startswith(_AWS_PREFIXES):
            cluster = labels.fill("{account_id|account}/{region}") or labels.get("cluster")
            cluster = cluster or self._settings.cluster or labels.get("region") or DEFAULT_CLUSTER
        cluster = cluster or self.cluster_of(labels)
        row = self.row_for(name, labels)
        if row is None:
            return self.unknown_series(name, labels, cluster, name, form)
        subject = labels.fill(row.subject) or (row.subject and (unnamed or self._settings.subject))
        subject = subject or _unnamed(row.system, cluster)
        return self._explained(row, labels, Subject(str(row.system), cluster, subject), form)

    def from_vocabulary(
        self, system: str, entity: str, metric: str, labels: Labels, cluster: str
    ) -> Named:
        """A point whose subject is given, with a vocabulary name or a collector's."""
        cluster = cluster or self.cluster_of(labels)
        if known := meaning(metric):
            parts = labels.besides([CLUSTER, PROCESS, BROKER, VOLATILE, TARGET, SUBJECT])
            templates = {name: f"{{{name}}}" for name in parts}
            row: MetricRow | None = MetricRow(metric, system, *known, labels=templates)
        else:
            row = self.row_for(metric, labels)
        if row is None or system in (System.OTHER, System.METRIC):
            return self.unknown_series(metric, labels, cluster, entity, None)
        if not system or system in _KNOWN_SYSTEMS or row.system == System.KAFKA:
            system = row.system
        if system == System.KAFKA and entity[-1:].isdigit() and not labels.fill(BROKER):
            # Judged alone, each broker but one would be a cluster without a controller.
            labels, entity = Labels(labels.besides([]) | {"broker_id": entity}), cluster
        subject = Subject(str(system), cluster, entity if row.subject else ALL_QUEUES)
        return self._explained(row, labels, subject, None)

    def _explained(
        self, row: MetricRow, labels: Labels, subject: Subject, stated: Form | None
    ) -> Named:
        form = row.form or Form.LEVEL
        if form in (Form.TOTAL, Form.SCRAPED) and stated == Form.COUNT:
            form = Form.COUNT
        reporter = BROKER if subject.system == System.KAFKA else PROCESS
        instance = _address(labels.fill(reporter if row.instance is None else row.instance), labels)
        parts = {name: labels.fill(template) for name, template in row.labels.items()}
        if "quantile" in parts and parts["quantile"].startswith("0."):
            parts["quantile"] = parts["quantile"].rstrip("0")
        if form not in LEVELS and row.instance != "":
            # Two counters taken for one would look like endless resets.
            known = [CLUSTER, PROCESS, BROKER, VOLATILE, TARGET, SUBJECT, *self._own_cluster]
            rest = labels.besides([*known, row.subject, row.instance or "", *row.labels.values()])
            parts = {k: v for k, v in rest.items() if not _is_fixed(row, k, v)} | parts
        if subject.system == System.REDIS:
            subject = Subject(subject.system, subject.cluster, _address(subject.name, labels))
        pairs = _shared(_sorted(parts)), self._origin(row, labels)
        series = Series(interned(subject), str(row.signal), form, sys.intern(instance), *pairs)
        named = Named(series, row.scale, row.skip_zero, statistics=statistics_for(row))
        return self._ranked(named, row.rank)

    def _origin(self, row: MetricRow, labels: Labels) -> tuple[tuple[str, str], ...]:
        kept = self._kept_labels.items() if labels.has_any(self._kept_spellings) else ()
        origin = {name: labels.fill(template) for name, template in kept}
        if row.system == System.GROUP and _MSK_LAG.search(plain(row.name)):
            origin.update([FROM_MSK])
        return _shared(_sorted(origin))

    def unknown_series(
        self, name: str, labels: Labels, cluster: str, entity: str, form: Form | None
    ) -> Named:
        form = form or (Form.TOTAL if name.endswith(_COUNTER_ENDINGS) else Form.LEVEL)
        parts = _sorted(labels.besides([COPIES, "{instance|cluster}"]))
        subject = Subject(System.OTHER.value, cluster, entity)
        return Named(Series(subject, name, form, labels.get("instance"), parts), unknown=True)

    def _ranked(self, named: Named, rank: int) -> Named:
        series = named.series
        system, instance = series.subject.system, series.instance
        if system == System.SQS and instance in ANY_STATISTIC:
            instance = ""  # an exporter's statistics of one gauge
        elif system not in (System.KAFKA, System.GROUP) and not self._settings.metrics:
            return named
        if len(self._best) >= MAX_CACHED:
            self._best.clear()
        fact = Series(series.subject, series.signal, Form.LEVEL, instance, series.labels)
        best, holders = self._best.get(fact, (rank, []))
        named.outranked, named.is_second_best = rank > best, rank > 0
        self.has_second_bests |= rank > 0
        if rank < best:
            for holder in holders:
                holder.outranked = True
        if rank <= best:
            self._best[fact] = (rank, [*holders[-3:], named] if rank else [])
        return named


@lru_cache(maxsize=1024)
def _shared(labels: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
    """One object for the many series that have them."""
    return labels


def _is_fixed(row: MetricRow, label: str, value: str) -> bool:
    """Whether the row applies to this one value of the label only."""
    return plain(row.when.get(label, "")) == plain(value)


def _unnamed(system: str, cluster: str) -> str:
    if system == System.KAFKA:
        return cluster
    return str(system) if system in RESOURCES else ALL_QUEUES


def _address(value: str, labels: Labels) -> str:
    """A URL's host and port. An agent on each machine calls every one of them localhost."""
    address = match[1] if (match := _ADDRESS.fullmatch(value)) else value
    host, colon, port = address.partition(":")
    is_local = host in ("localhost", "127.0.0.1")
    return f"{labels.fill('{pod|hostname|host}') or host}{colon}{port}" if is_local else address


def _sorted(labels: dict[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(pair for pair in labels.items() if pair[1])) if labels else ()
