"""The series that we understand, paged out of Prometheus in time order, each sample once."""

import math
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from operator import itemgetter

from stallwatch.schemas.policy import DAY, HOUR, MINUTE
from stallwatch.schemas.records import Element, Freeze, Subject, records_in
from stallwatch.sources.backfill import SAMPLE_RECORDS, Estimate, Trial, by_sampling
from stallwatch.sources.http_client import TooLargeError
from stallwatch.sources.polled_feed import PolledFeed
from stallwatch.sources.poller import (
    LOST_ITS_SERIES,
    Poller,
    ReadRequest,
    estimate_backfill,
    read_once,
)
from stallwatch.sources.prometheus.api import PrometheusApi, RawSeries
from stallwatch.sources.prometheus.query import PrometheusQuery

PAGE_SAMPLES = 100_000
SHORTEST_PAGE, FIRST_PAGE, LONGEST_PAGE = 15.0, 5 * MINUTE, HOUR
LATEST = 20 * MINUTE
"""CloudWatch exporters stamp their samples up to about this far in the past."""
NAMES_EVERY = MINUTE
GOOGLE_PRICE = 0.5e-6  # dollars for each series in each answer


class Prometheus(Poller):
    start: float
    gapless = True

    def __init__(self, request: ReadRequest) -> None:
        super().__init__(request, interval=15)
        self._api = PrometheusApi(request)
        self._overlap = self.address.seconds("overlap", MINUTE)
        self.address.refuse_unknown_options()
        self._until: float | None = self.cursor["until"] if self.cursor else None
        self._sent_before: dict[str, float] = self.cursor["newest"] if self.cursor else {}
        self.start = request.start() if self._until is None else self._until - LATEST
        self._names: list[str] = []
        self._names_until = -math.inf
        self._page, self._longest_page, self._most_names = FIRST_PAGE, LONGEST_PAGE, 1000
        self._newest_of_name = dict(self._sent_before)
        self._newest: dict[frozenset[tuple[str, str]], float] = {}
        self._last_subjects: set[Subject] = set()
        self._has_told_cost = False
        self._is_emptied = bool(self.cursor and self.cursor.get("emptied"))

    def check(self) -> None:
        self._list_names(time.time())
        if not self._names and not self.request.live:
            raise self.address.mistake(
                "it has no metric that stallwatch knows in this period; "
                "try a longer --since, or see docs/metrics.md"
            )

    def poll(self) -> Iterator[list[Element]]:
        now = round(time.time(), 3)
        if not self._names or now - self._names_until > NAMES_EVERY:
            self._list_names(now)
        look_back = self._until is not None
        while True:
            begin = self.start if self._until is None else self._until
            end, self._api.warning = min(begin + self._page, now), None
            try:
                found = list(self._fetch(begin, end, look_back))
            except TooLargeError:
                if not self._ask_for_less():
                    raise
                continue
            self._is_emptied = not found and (self._is_emptied or (look_back and self._had(begin)))
            records, self._until, look_back = self._unseen(found, end), end, False
            if self.request.live and end >= now:
                self.incomplete = self._api.warning or (
                    LOST_ITS_SERIES if self._is_emptied else None
                )
            else:
                records += self._freezes(records, begin)
            self.cursor = {
                "until": end,
                "newest": dict(self._newest_of_name),
                "emptied": self._is_emptied,
            }
            yield records
            if end >= now:
                return
            fit = self._page * PAGE_SAMPLES / max(1, records_in(records))
            self._page = max(SHORTEST_PAGE, min(fit, self._page * 2, self._longest_page))
            self._longest_page = min(LONGEST_PAGE, self._longest_page * 1.02)

    def estimates(self, trial: Trial) -> Iterator[Estimate]:
        return by_sampling(self._sample_until, trial)

    def close(self) -> None:
        self._api.close()

    def _list_names(self, now: float) -> None:
        start = self.start if self._until is None else min(self._until, now) - LATEST
        self._api.warning = None
        listed = set(filter(self.decoder.understands, self._api.names(start, now)))
        self._names = sorted(listed.union(self._names) if self._api.warning else listed)
        self._names_until = now

    def _sample_until(self, end: float) -> tuple[list[Element], float]:
        """Ever earlier pages, up to about the size of those that are read."""
        records: list[Element] = []
        begin, span = end, 2 * MINUTE
        while records_in(records) < SAMPLE_RECORDS and span > 0:
            try:
                found = list(self._fetch(begin - span, begin, look_back=False))
            except TooLargeError:
                if not self._ask_for_less():
                    raise
                continue
            self._tell_cost(found)
            records += self.decoder.series((raw.metric, raw.values) for raw in found)
            begin -= span
            fitting = (end - begin) * SAMPLE_RECORDS / max(1, records_in(records))
            span = min(fitting, self._longest_page - (end - begin))
        return records, end - begin

    def _tell_cost(self, found: list[RawSeries]) -> None:
        if self._api.exact_names and self.request.live and found and not self._has_told_cost:
            self._has_told_cost = True
            monthly = len(found) * 30 * DAY / self.interval * GOOGLE_PRICE
            self.request.tally.note(
                f"{self.address.name}: if this is Google's service, which charges for each series "
                f"read, polling costs about ${monthly:,.0f} a month; a longer interval= costs less"
            )

    def _freezes(self, records: list[Element], begin: float) -> list[Element]:
        """A subject that is not in a partial page of the past has not fallen silent."""
        before, self._last_subjects = self._last_subjects, {record.subject for record in records}
        if not self._api.warning:
            return []
        self.request.tally.note(f"{self.address.name}: {self._api.warning}")
        after_its_last = begin + 2 * self.request.settings.time.tick
        return [Freeze(after_its_last, each) for each in sorted(before - self._last_subjects)]

    def _fetch(self, begin: float, end: float, look_back: bool) -> Iterator[RawSeries]:
        by_start = defaultdict(list)
        for name in self._names:
            reach = self._reach(name, begin) if look_back else 0
            by_start[max(self.start, begin - reach)].append(name)
        for start, names in by_start.items():
            while start < end:
                stop = min(end, start + self._longest_page)
                for first in range(0, len(names), self._most_names):
                    yield from self._api.samples(
                        names[first : first + self._most_names], start, stop
                    )
                start = stop

    def _reach(self, name: str, cursor: float) -> float:
        """Samples are stored after their own time, so go back to where this name has got to."""
        behind = min(LATEST, cursor - self._newest_of_name.get(name, -math.inf))
        return self._overlap + max(0, behind) // MINUTE * MINUTE

    def _had(self, cursor: float) -> bool:
        """Whether a look back from here covers a sample that it gave us before."""
        newest = self._newest_of_name.items()
        return any(ts > max(self.start, cursor - self._reach(name, cursor)) for name, ts in newest)

    def _ask_for_less(self) -> bool:
        if self._page > SHORTEST_PAGE or self._longest_page > SHORTEST_PAGE:
            self._page = self._longest_page = max(SHORTEST_PAGE, self._page / 2)
            return True
        asked = min(self._most_names, len(self._names))
        self._most_names = max(1, asked // 2)
        return asked > 1

    def _unseen(self, found: list[RawSeries], end: float) -> list[Element]:
        self.request.tally.formats["Prometheus query API"] += 1
        self._tell_cost(found)
        unseen = []
        for raw in found:
            key = frozenset(raw.metric.items())
            name = raw.metric["__name__"]
            newest = self._newest.get(key) or self._sent_before.get(name, -math.inf)
            if not (fresh := raw.values[bisect_right(raw.values, newest, key=itemgetter(0)) :]):
                continue
            self._newest[key] = newest = fresh[-1][0]
            self._newest_of_name[name] = max(newest, self._newest_of_name.get(name, newest))
            unseen.append((raw.metric, fresh))
        horizon = end - LATEST - self._overlap - MINUTE
        self._newest = {key: ts for key, ts in self._newest.items() if ts > horizon}
        return self.decoder.series(unseen)


def _poller(request: ReadRequest) -> Poller:
    return PrometheusQuery(request) if request.address.given("query") else Prometheus(request)


history, follow = partial(read_once, _poller), partial(PolledFeed, _poller)
estimates = partial(estimate_backfill, _poller)
