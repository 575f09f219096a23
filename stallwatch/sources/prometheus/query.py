"""The result of a user's own PromQL query, one point a step."""

import time
from collections.abc import Iterator

from stallwatch.schemas.policy import DAY, MINUTE
from stallwatch.schemas.records import Record
from stallwatch.sources.backfill import SAMPLE_RECORDS, Estimate, Trial, by_sampling
from stallwatch.sources.http_client import TooLargeError
from stallwatch.sources.poller import Poller, ReadRequest
from stallwatch.sources.prometheus.api import PrometheusApi

PAST = 15 * DAY  # what a baseline remembers; with less than a day it says nothing
PAGE_POINTS = 100_000
FIRST_PAGE, LONGEST_PAGE = 10, 1440  # steps


class PrometheusQuery(Poller):
    start: float
    gapless = True

    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request, interval=MINUTE)
        self._query = self.address.take("query")
        self._name = self.address.take("name") or self._query
        self._overlap = self.address.seconds("overlap", MINUTE)
        if self.address.given("match"):
            raise self.address.mistake("match does not apply to a query: put the labels in it")
        self._api = PrometheusApi(request)
        self.address.refuse_unknown_options()
        first = time.time() - PAST if request.since is None else request.since
        self._next: float = self.cursor["next"] if self.cursor else first
        self.start = self._next
        self._page, self._longest_page = FIRST_PAGE, LONGEST_PAGE

    def check(self) -> None:
        now = time.time()
        self._api.result(self._query, now, now, self.interval)

    def poll(self) -> Iterator[list[Record]]:
        step = self.interval
        # A point is asked for once, so only when its samples have had time to be stored.
        last = (time.time() - self._overlap) // step
        while (first := -(-self._next // step)) <= last:
            end = min(first + self._page - 1, last)
            try:
                records = self._read(first * step, end * step)
            except TooLargeError:
                if self._page == 1:
                    raise
                self._page = self._longest_page = self._page // 2
                continue
            self._next = (end + 0.5) * step
            self.cursor = {"next": self._next}
            yield records
            fit = PAGE_POINTS * self._page // max(1, len(records))
            self._page = max(1, min(fit, self._page * 2, self._longest_page))

    def estimates(self, trial: Trial) -> Iterator[Estimate]:
        def read_until(end: float) -> tuple[list[Record], float]:
            steps = FIRST_PAGE
            records = self._read(end - (steps - 1) * self.interval, end)
            if (more := min(LONGEST_PAGE, SAMPLE_RECORDS * steps // max(1, len(records)))) > steps:
                steps, records = more, self._read(end - (more - 1) * self.interval, end)
            return records, steps * self.interval

        return by_sampling(read_until, trial, PAST)

    def close(self) -> None:
        self._api.close()

    def _read(self, start: float, end: float) -> list[Record]:
        self._api.warning = None
        found = self._api.result(self._query, start, end, self.interval)
        if self._api.warning:  # a sum over some of the stores is wrong, not just short
            raise ConnectionError(self._api.warning)
        self.request.tally.formats["Prometheus query API"] += 1
        results = ({"metric": raw.metric, "values": raw.values} for raw in found)
        return self.decoder.query_result(self._name, results)
