"""One-minute points from CloudWatch, each read once, and only when its period is complete."""

import math
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple, TypeVar

from stallwatch.schemas.policy import DAY, MINUTE

KEPT_FOR = 15 * DAY
"""After this, CloudWatch merges one-minute points."""
LATEST = 20 * MINUTE
"""A queue that wakes can report 15 minutes late."""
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

    def pages(self, metrics: list[Metric], start: float) -> Iterator[tuple[list[Point], float]]:
        """New and final points from `start` on, and the time that each page reaches."""
        span = MINUTE * min(1440, max(30, PAGE_POINTS // max(1, len(metrics))))
        now, start = time.time(), start // MINUTE * MINUTE
        calls = [metrics[n : n + MOST_QUERIES] for n in range(0, len(metrics), MOST_QUERIES)]
        while start < now:
            end = min(start + span, math.ceil(now / MINUTE) * MINUTE)
            points = side_by_side(partial(self._fetch, start, end), calls)
            points.sort(key=lambda point: point[1])
            final = self._final(points, now)
            self.sent = {key: ts for key, ts in self.sent.items() if ts >= start - 2 * LATEST}
            yield final, min(end, now)
            start = end

    def _final(self, points: list[Point], now: float) -> list[Point]:
        final, held = [], set()
        earlier, self._filling = self._filling, {}
        for metric, ts, value in points:
            if ts <= self.sent.get(metric.key, -math.inf):
                continue
            age = now - (ts + MINUTE)
            still = age >= MINUTE and earlier.get((metric, ts)) == value
            if metric not in held and (still or age >= SETTLED):
                self.sent[metric.key] = ts
                final.append((metric, ts, value))
            else:
                held.add(metric)
                self._filling[metric, ts] = value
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


def side_by_side(call: Callable[[_T], list[_R]], items: list[_T]) -> list[_R]:
    """One after another, the calls for a large account would not fit into a minute."""
    with ThreadPool(MOST_CALLS) as pool:  # unlike an executor's, its threads hold up no exit
        return [result for results in pool.map(call, items) for result in results]


def _query(key: str, metric: Metric) -> dict[str, Any]:
    dimensions = [{"Name": name, "Value": value} for name, value in metric.dimensions]
    which = {"Namespace": metric.namespace, "MetricName": metric.name, "Dimensions": dimensions}
    statistic = metric.statistic.title()
    return {"Id": key, "MetricStat": {"Metric": which, "Period": 60, "Stat": statistic}}
