"""When Prometheus's rules and Burrow would have paged on a recording."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

from lab.labels import epoch
from lab.recording import Recording, json_lines
from lab.rule_sets import Rule
from lab.testbed import SCRAPE
from rigs.process import fetch
from rigs.prometheus import prometheus

# What our own sources read, under the name and subject label that the rules' exporters use.
EXPORTER_NAMES = {
    ("consumer_group", "waiting"): ("kafka_consumergroup_lag", "consumergroup"),
    ("consumer_group", "end_offset"): ("kafka_topic_partition_current_offset", "source"),
    ("sidekiq", "waiting"): ("sidekiq_queue_size", "name"),
    ("sidekiq", "oldest_age"): ("sidekiq_queue_latency", "name"),
}
# Loaded history has no staleness markers, so a dead target's series must lapse by themselves.
LOOKBACK = f"--query.lookback-delta={SCRAPE + 5:.0f}s"
# Readings to pass over, since Burrow may err in the minute that its window takes to fill.
BURROW_WARM_UP = int(60 / SCRAPE)


@dataclass
class Loaded:
    """A real Prometheus that holds one recording."""

    url: str
    start: float
    end: float

    def pages(self, rules: Sequence[Rule]) -> list[float]:
        """One for each time that a rule begins to fire, on however many series."""
        return sorted(page for rule in rules for page in onsets(self._firing(rule), rule.linger))

    def _firing(self, rule: Rule) -> Iterator[float]:
        query = {"query": rule.condition, "start": self.start, "end": self.end, "step": SCRAPE}
        answer = json.loads(fetch(f"{self.url}/api/v1/query_range?{urlencode(query)}"))
        for series in answer["data"]["result"]:
            yield from held_for([ts for ts, _ in series["values"]], rule.wait)


def held_for(true_at: list[float], wait: float) -> Iterator[float]:
    """The evaluations at which a condition had been true, without a break, for `wait`."""
    since = last = float("-inf")
    for ts in true_at:
        since, last = (ts if ts - last > SCRAPE else since), ts
        if ts - since >= wait:
            yield ts


def onsets(firing_at: Iterable[float], linger: float) -> Iterator[float]:
    last = float("-inf")
    for ts in sorted(firing_at):
        if ts - last > SCRAPE + linger:
            yield ts
        last = ts


def _points(recording: Recording) -> Iterator[tuple[str, dict[str, str], float, object]]:
    for line in json_lines(recording.data):
        if "timestamp" in line:
            labels = {key: value for key, value in line["labels"].items() if key != "__name__"}
            yield line["name"], labels, epoch(line["timestamp"]), line["value"]
        elif known := EXPORTER_NAMES.get((line["system"], line.get("metric"))):
            name, subject = known
            labels = {subject: line["entity"], **line.get("labels", {})}
            yield name, labels, line["ts"], line["value"]


@contextmanager
def in_prometheus(recording: Recording) -> Iterator[Loaded]:
    families, times = defaultdict(list), []
    for name, labels, ts, value in _points(recording):
        pairs = ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items())
        families[name].append(f"{name}{{{pairs}}} {value} {ts:.3f}\n")
        times.append(ts)
    history = "".join(line for family in families.values() for line in family)
    with prometheus(history, flags=[LOOKBACK]) as server:
        yield Loaded(server.url, int(min(times)) + 1, max(times))


def burrow_pages(recording: Recording, paging: Sequence[str]) -> list[float]:
    """One for each time that the group's status becomes one of `paging`."""
    found, before = [], "OK"
    rows = list(csv.DictReader(recording.burrow.read_text().splitlines()))
    for row in rows[BURROW_WARM_UP:]:
        if row["status"] in paging and before not in paging:
            found.append(epoch(row["ts"]))
        before = row["status"]
    return found
