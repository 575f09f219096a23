"""Any one metric of a subject's latest step, by the name that a rule gives it."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from stallwatch.schemas.policy import Rule
from stallwatch.schemas.records import Form
from stallwatch.schemas.vocabulary import Broker, Queue
from stallwatch.series.cluster import ClusterHistory
from stallwatch.series.cluster.readings import add, by_instance, total
from stallwatch.series.history import History
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue.layout import EVENTS, LEVELS
from stallwatch.series.queue.past import QueuePast
from stallwatch.series.slices import Slice


class Measure(NamedTuple):
    value: float
    seconds: float = 0  # if it is a rate a second, over how long


def measure(subject: str, history: History, piece: Slice | None, rule: Rule) -> Measure | None:
    """A history knows how the series of its main signals add up, and infers some that it lacks."""
    signal = rule.metric
    if isinstance(history, MetricHistory):
        if history.level is None or not names(rule, subject):
            return None
        return Measure(history.level, history.elapsed if history.is_counter else 0)
    if isinstance(history, QueuePast):
        now = history.now
        if signal in EVENTS:
            return _rate(getattr(now, signal), now.seconds)
        if signal == Queue.WAITING and history.dead_letter_of is not None:
            return _level(now.dead)
        if signal in LEVELS:
            return _level(now.age if signal == Queue.OLDEST_AGE else getattr(now, signal))
    if piece is None or not (columns := piece.shape.columns.get(signal)):
        return None
    if isinstance(history, ClusterHistory) and signal in (counts := _cluster_counts(history)):
        return _level(counts[signal])
    if columns[0].form != Form.LEVEL:
        return _rate(add(total(own, signal) for own in by_instance(piece).values()), piece.seconds)
    values = [piece.values[column.place] for column in columns]
    return Measure(min(values) if rule.crossed_by(max(values)) is None else max(values))


def names(rule: Rule, subject: str) -> bool:
    """For a series that no table explains, whose subject is named `[WHOSE ]METRIC[{LABELS}]`."""
    title = subject if "{" in rule.metric else subject.partition("{")[0]
    return fnmatchcase(title, rule.metric) or fnmatchcase(title, f"* {rule.metric}")


def _cluster_counts(cluster: ClusterHistory) -> dict[str, float | None]:
    return {
        Broker.UNDER_REPLICATED: cluster.replication.under_replicated,
        Broker.UNDER_MIN_ISR: cluster.replication.under_min_isr,
        Broker.OFFLINE_PARTITIONS: cluster.replication.offline,
        Broker.ACTIVE_CONTROLLERS: len(cluster.quorum.active),
        Broker.ACTIVE_BROKERS: cluster.roster.active,
    }


def _level(value: float | None) -> Measure | None:
    return None if value is None else Measure(value)


def _rate(events: float | None, seconds: float) -> Measure | None:
    return Measure(max(0, events) / seconds, seconds) if events is not None and seconds else None
