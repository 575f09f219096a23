"""One series, cut into steps for its baseline."""

from collections.abc import Iterable
from math import inf
from typing import ClassVar

from msgspec import field

from stallwatch.schemas.findings import Facts, Finding
from stallwatch.schemas.policy import DAY, MINUTE, Policy
from stallwatch.schemas.records import Form, JobEvent, Sample
from stallwatch.series.history import History
from stallwatch.series.queue.shared import SharedSignals
from stallwatch.signals.metric.baseline import UPSET, Baseline, Learned

STEP = 5 * MINUTE  # closer samples are averaged, so that the scrape interval changes nothing


class MetricHistory(History):
    outlives_incident: ClassVar[bool] = True  # its baseline took weeks to learn, gaps and all

    learned: Learned = field(default_factory=Learned)
    newest: float = -inf  # the latest sample's time
    reading: float = 0  # and its value
    level: float | None = None  # that value or, for a counter, its rise a second
    elapsed: float = inf  # since the sample before
    is_counter: bool = False
    doubt: int = 0  # grows when a supposed counter falls
    total: float = 0  # of the unfinished step
    count: int = 0
    end: float = -inf  # of the latest step
    value: float = 0
    interval: float = STEP  # the usual time between steps
    unusual_since: float | None = None

    @property
    def baseline(self) -> Baseline:
        return Baseline.knowing(self.learned)

    @property
    def point(self) -> dict[str, float]:
        return {"ts": self.end, "value": self.value}

    @property
    def settling(self) -> float:
        """How long nothing new must happen before an event is over."""
        return min(UPSET * self.interval, DAY)

    @property
    def longest_gap(self) -> float:
        return 3 * self.interval

    @property
    def read_since_step(self) -> float | None:
        return None if self.level is None or self.newest == self.end else self.newest

    def takes(self, record: Sample | JobEvent) -> bool:
        return True

    def take(
        self, sample: Sample | JobEvent, arrived: float, policy: Policy, shared: SharedSignals
    ) -> Iterable[float] | None:
        if not isinstance(sample, Sample) or sample.ts < self.newest:
            return None
        self.level = None if sample.ts == self.newest else self._level(sample)
        if self.level is None:
            return ()
        self.total, self.count = self.total + self.level, self.count + 1
        if sample.ts // STEP * STEP > self.end:
            if self.learned.steps:
                gap = min(sample.ts - self.end, 4 * self.interval)  # an outage is no new rhythm
                self.interval += (gap - self.interval) / 20
            self.end, self.value = sample.ts, self.total / self.count
            self.total, self.count = 0, 0
            return (self.end,)
        return ()

    def _level(self, sample: Sample) -> float | None:
        """The value or, for a counter, its rise a second. Across a reset that is unknown."""
        rise, seconds = sample.value - self.reading, sample.ts - self.newest
        self.newest, self.reading, self.elapsed = sample.ts, sample.value, seconds
        if seconds == inf:
            self.is_counter = sample.series.form is Form.TOTAL
        if not self.is_counter:
            return sample.value
        # Only its name says that it is a counter. One that keeps falling from the start is not.
        self.doubt = self.doubt + 10 if rise < 0 else max(self.doubt - 1, 0)
        if self.doubt > 30 and self.learned.steps < UPSET:
            self.is_counter, self.learned, self.total, self.count = False, Learned(), 0, 0
            return sample.value
        return None if rise < 0 or seconds == inf else rise / seconds

    def learn(self, findings: list[Finding], policy: Policy) -> None:
        self.learn_nothing(findings, policy)
        self.baseline.learn_judged(self.point, unusual=bool(findings))

    def learn_nothing(self, findings: list[Finding], policy: Policy) -> None:
        self.unusual_since = findings[0].since if findings else None

    def vitals(self) -> Facts:
        return {"settling": self.settling}

    def well(self, policy: Policy) -> bool:
        """An unusual series stays open by its finding, and keeps no other incident open."""
        return True

    def troubled_since(self, policy: Policy) -> float | None:
        return self.unusual_since

    def should_report(self) -> bool:
        """Nothing is known of when such a series is due."""
        return False
