"""One-minute points from CloudWatch, each read once, and only when its period is complete."""

import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple, TypeVar

from stallwatch.schemas.policy import DAY, HOUR, MINUTE

KEPT_FOR = 15 * DAY
"""After this, CloudWatch merges one-minute points."""
LOOK_BACK = 45 * MINUTE
"""Of each poll. A queue that wakes can report 15 minutes late, the rest shows what is usual, and
AWS charges the same for any length."""
PRICE = 0.01 / 1000  # dollars for each metric in each call
SETTLED = 3 * MINUTE
"""After its period ends, a point is final at this age, or from a minute on once it stops moving."""
MOST_QUERIES = 500  # in one call
MOST_CALLS = 8  # at once
PAGE_POINTS = 100_000  # about what one answer holds


class Metric(NamedTuple):
    namespace: str
    name: str
    dimensions: tuple[tuple[str, str], ...]
    statistic: str

    @property
    def queue(self) -> str:
        return dict(self.dimensions).get("QueueName", "")

    @property
    def key(self) -> str:
        return " ".join([self.name, *(value for _, value in sorted(self.dimensions))])


_T = TypeVar("_T")
_R = TypeVar("_R")
Point = tuple[Metric, float, float]


class CloudWatch:
    def __init__(self, client: Any, sent: dict[str, float]) -> None:
        self._client = client
        self.sent = dict(sent)
        """The time of the last point that was handed on, by each metric's key."""
        self._filling: dict[tuple[Metric, float], float] = {}

    def check(self) -> None:
        self._client.list_metrics(Namespace="AWS/SQS", RecentlyActive="PT3H")

    def listed(self, namespace: str, recent: bool) -> Iterator[tuple[str, dict[str, str]]]:
        """Names and dimensions that had a point in two weeks or, if `recent`, in three hours."""
        options = {"RecentlyActive": "PT3H"} if recent else {}
        pages = self._client.get_paginator("list_metrics").paginate(Namespace=namespace, **options)
        for metric in pages.search("Metrics"):
            yield metric["MetricName"], {d["Name"]: d["Value"] for d in metric["Dimensions"]}

    def points(self, metrics: list[Metric], start: float, end: float) -> list[Point]:
        """All that there are, final or not, oldest first."""
        calls = [metrics[n : n + MOST_QUERIES] for n in range(0, len(metrics), MOST_QUERIES)]
        fetch = partial(self._fetch, start // MINUTE * MINUTE, math.ceil(end / MINUTE) * MINUTE)
        return sorted(side_by_side(fetch, calls), key=lambda point: point[1])

    def final(self, points: list[Point], start: float, now: float) -> list[Point]:
        """Those that are new, and whose minute is complete. None is asked for before `start`."""
        final, held = [], set()
        for metric, ts, value in points:
            if ts <= self.sent.get(metric.key, -math.inf):
                continue
            age = now - (ts + MINUTE)
            still = age >= MINUTE and self._filling.get((metric, ts)) == value
            if metric not in held and (still or age >= SETTLED):
                self.sent[metric.key] = ts
                final.append((metric, ts, value))
            else:
                held.add(metric)
                self._filling[metric, ts] = value
        self.sent = {key: ts for key, ts in self.sent.items() if ts >= start - 2 * LOOK_BACK}
        self._filling = {key: v for key, v in self._filling.items() if key[1] > now - 2 * SETTLED}
        return final

    def _fetch(self, start: float, end: float, metrics: list[Metric]) -> list[Point]:
        asked, points = {f"m{n}": metric for n, metric in enumerate(metrics)}, []
        pages = self._client.get_paginator("get_metric_data").paginate(
            MetricDataQueries=[_query(*item) for item in asked.items()],
            StartTime=datetime.fromtimestamp(start, UTC),
            EndTime=datetime.fromtimestamp(end, UTC),
        )
        for result in pages.search("MetricDataResults"):
            metric, status = asked[result["Id"]], result.get("StatusCode")
            if status in ("InternalError", "Forbidden"):
                raise ConnectionError(f"CloudWatch answered {status} for {metric.name}")
            for at, value in zip(result["Timestamps"], result["Values"], strict=True):
                points.append((metric, at.timestamp(), value))
        return points


def page_span(metrics: int) -> float:
    """Longer than LOOK_BACK, so that a poll pays for one page."""
    return min(DAY, max(HOUR, PAGE_POINTS // max(1, metrics) * MINUTE))


def side_by_side(call: Callable[[_T], list[_R]], items: list[_T]) -> list[_R]:
    """One after another, the calls for a large account would not fit into a minute."""
    with ThreadPool(MOST_CALLS) as pool:  # unlike an executor's, its threads hold up no exit
        return [result for results in pool.map(call, items) for result in results]


def _query(key: str, metric: Metric) -> dict[str, Any]:
    dimensions = [{"Name": name, "Value": value} for name, value in metric.dimensions]
    which = {"Namespace": metric.namespace, "MetricName": metric.name, "Dimensions": dimensions}
    statistic = metric.statistic.title()
    return {"Id": key, "MetricStat": {"Metric": which, "Period": 60, "Stat": statistic}}
