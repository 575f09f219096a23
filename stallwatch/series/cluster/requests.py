"""How long one broker's requests take, and how many fail."""

from math import inf
from typing import NamedTuple

from stallwatch.baselines.mean import RunningMean
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.vocabulary import Broker
from stallwatch.series.cluster.gauge import HIGH, PROGRESS, Bounds, Gauge
from stallwatch.series.cluster.readings import totalled
from stallwatch.series.shape import Shape
from stallwatch.series.slices import Slice

TIMED = ("Produce", "FetchConsumer", "FetchFollower", "Fetch")
"""Other requests are rare, or wait by design, as a group's join does."""
STATISTICS = ("0.95", "0.98", "0.99", "0.999", "mean", "0.75", "0.5", "")
"""Best first. The higher a percentile, the longer one short stall lingers in it."""
PHASES = {
    Broker.QUEUE_MS: "queue",
    Broker.LOCAL_MS: "local",
    Broker.REMOTE_MS: "remote",
    Broker.RESPONSE_QUEUE_MS: "response",
    Broker.RESPONSE_SEND_MS: "response",
}
SLOW_MS = Bounds(harmless=200, suspect=500)
RESERVOIR = 1500
"""Requests after which a histogram has forgotten one. Kafka's keep 1,028, chosen at random."""

FAILURES = {
    "produce": (Broker.FAILED_PRODUCES, Broker.PRODUCE_REQUESTS),
    "fetch": (Broker.FAILED_FETCHES, Broker.FETCH_REQUESTS),
    "bytes": (Broker.BYTES_REJECTED, Broker.BYTES_IN),
}
FAILING_SHARE = Bounds(harmless=0.02, suspect=0.1)
FAILING_RATE = Bounds(harmless=1, suspect=5)
"""Failed requests a second, where the number of all requests is not reported."""
STRAY_FAILURES = 0.05
"""A second. A few a minute are retries after a leader moved, whatever share they make."""


class Timing(NamedTuple):
    """Where a broker's numbers for one type of request are."""

    statistic: str  # the one that covers the most phases, so that they can be compared
    times: dict[str, int]  # by signal
    conversion: int | None
    medians: list[int]
    counts: list[int]


class Failing(NamedTuple):
    failed: list[int]
    attempts: list[int]
    by_topic: list[tuple[str, int]]


def timings(shape: Shape) -> dict[str, Timing]:
    found = {}
    for request in TIMED:
        by_statistic = _times(shape, request)
        statistic = max(STATISTICS, key=lambda name: len(by_statistic.get(name, ())))
        times = by_statistic.get(statistic, {})
        conversion, counts = times.pop(Broker.CONVERSION_MS, None), _counts(shape, request)
        if request == "Produce":
            counts = counts or totalled(shape, Broker.PRODUCE_REQUESTS)
        if times:
            medians = list(by_statistic.get("0.5", {}).values())
            found[request] = Timing(statistic, times, conversion, medians, counts)
    return found


def failings(shape: Shape) -> dict[str, Failing]:
    found = {}
    for kind, (failed, attempted) in FAILURES.items():
        attempts = totalled(shape, attempted) or _counts(shape, kind.title())
        if failed in shape.columns and (attempts or kind != "bytes"):
            topics = [
                (c.labels["topic"], c.place) for c in shape.columns[failed] if "topic" in c.labels
            ]
            found[kind] = Failing(totalled(shape, failed), attempts, topics)
    return found


def _counts(shape: Shape, request: str) -> list[int]:
    timed = totalled(shape, Broker.TIMED_REQUESTS, request)
    return timed or totalled(shape, Broker.REQUESTS, request)


def _times(shape: Shape, request: str) -> dict[str, dict[str, int]]:
    # A fetch is parked until there is data, and for longer when the cluster is idle.
    parked = () if request == "Produce" else (Broker.REMOTE_MS, Broker.TOTAL_MS)
    found: dict[str, dict[str, int]] = {}
    for signal in (Broker.TOTAL_MS, Broker.CONVERSION_MS, *PHASES):
        for place, _, _, labels, _ in shape.columns.get(signal, ()):
            if labels.get("request") == request and signal not in parked:
                found.setdefault(labels.get("quantile", ""), {})[signal] = place
    return found


class Latency(Gauge):
    """Milliseconds that one type of request takes."""

    statistic: str = ""
    phase: str = ""  # where most of the time goes, if known
    conversion_ms: float = 0
    latest: float = 0
    lowest: float = inf
    rose_at: float = 0
    requests_since_rise: float = 0
    to_beat: float = 0
    eased_at: float = 0

    def absorb(self, own: Slice, timing: Timing, policy: Policy) -> None:
        values, self.statistic = own.values, timing.statistic
        self.conversion_ms = 0 if timing.conversion is None else values[timing.conversion]
        value, count = own.most_of(timing.times.values()), own.sum_of(timing.counts)
        if value >= SLOW_MS.harmless:
            self.phase = _phase({signal: values[n] for signal, n in timing.times.items()}, value)
        if value > self.latest:
            self.rose_at, self.requests_since_rise = own.end, 0
        if value < self.lowest:
            self.lowest = value
        self.latest = value
        self.requests_since_rise += RESERVOIR if count is None else count

        # With no requests a percentile freezes. With few, one stall stays in the tail for long.
        median = own.most_of(timing.medians)
        remembered = own.end - self.rose_at > policy.pause and self.requests_since_rise < RESERVOIR
        remembered = remembered and median < SLOW_MS.harmless <= value
        # A tail that was high from the first and has not grown is what a start-up left in it.
        warming_up = 0 < median < SLOW_MS.suspect <= value < 2 * self.lowest
        if count == 0 or remembered or warming_up:
            self.high.mark(False, own)
            self.miss(own)
        else:
            self.read(value, SLOW_MS, own)
            self._follow_easing(value, own.end)

    def _follow_easing(self, value: float, now: float) -> None:
        """Far below its peak and still falling, a tail is the end of a warm-up or of a stall."""
        if self.high.since in (None, now):
            self.to_beat = value / HIGH
        elif value <= self.to_beat:
            self.to_beat, self.eased_at = PROGRESS * value, now
        else:
            self.to_beat = max(self.to_beat, value / HIGH)


def _phase(times: dict[str, float], whole: float) -> str:
    longest = max(PHASES, key=lambda signal: times.get(signal, 0))
    if times.get(longest, 0) >= whole / 3:
        return PHASES[longest]
    # MSK reports every phase but this one.
    return "remote" if PHASES.keys() - times.keys() == {Broker.REMOTE_MS} else ""


class Failures(Gauge):
    """The share of one kind of request that fails or, if that is unknown, their rate."""

    is_share: bool = True
    topic: str = ""  # the one that has most of them

    def absorb(self, own: Slice, failing: Failing, kind: str) -> None:
        failed, attempts = own.sum_of(failing.failed) or 0, own.sum_of(failing.attempts)
        if attempts is not None and kind == "bytes":
            attempts += failed  # rejected bytes are not counted as taken in
        if self.is_share != (attempts is not None):
            self.is_share, self.baseline = attempts is not None, RunningMean()
        if attempts is None:
            self.read(failed / own.seconds, FAILING_RATE, own)
        else:
            stray = failed < STRAY_FAILURES * own.seconds
            self.read(0 if stray else failed / max(attempts, failed), FAILING_SHARE, own)
        if failed:
            self.topic = next((t for t, n in failing.by_topic if own.values[n] > failed / 2), "")
