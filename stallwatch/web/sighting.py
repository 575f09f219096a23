"""What has been seen of one subject, in constant memory: enough to say why it did not page."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from math import inf

from msgspec import Struct

from stallwatch.destinations.text import moment_words
from stallwatch.detectors.evaluate import blind_spots
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import ALL_QUEUES, Subject
from stallwatch.schemas.vocabulary import Queue
from stallwatch.series.queue.past import QueuePast
from stallwatch.shards.subject_state import SubjectState
from stallwatch.web.charts import CHARTS
from stallwatch.web.readings import Readings, readings

LIMITS = [(key, tuple(c.lines), limit) for key, c in CHARTS.items() for limit in c.limit]


@lru_cache(maxsize=1024)
def _shared(signals: frozenset[str]) -> frozenset[str]:
    """A fleet's subjects mostly report the same, and a set is large."""
    return signals


class Call(Struct, gc=False):
    """The nearest that one chart's lines came to its limit."""

    chart: str
    line: str = ""
    at: float = 0
    value: float = 0
    limit: float = 0
    share: float = -inf
    over_since: float | None = None
    longest_over: float = 0


class Sighting(Struct):
    subject: Subject
    policy: Policy
    first: float
    at: float = -inf
    noted: float = 0  # the time on the wall, if that matters
    latest: Readings = {}
    symptoms: list[str] = []  # now
    found: dict[str, tuple[float, str]] = {}  # when each detector last found what
    calls: dict[str, Call] = {}
    signals: frozenset[str] = frozenset()
    job_events: bool = False
    dead_letter_of: str | None = None

    def note(self, watch: SubjectState, policy: Policy) -> None:
        assert watch.at is not None
        self.at, self.policy = watch.at, policy
        self.symptoms = [finding.text for finding in watch.findings]
        for finding in watch.findings:
            self.found[finding.detector] = (self.at, finding.text)
        if not (signals := watch.aligner.signals()) <= self.signals:
            self.signals = _shared(self.signals | signals)
        if isinstance(history := watch.history, QueuePast):
            self.job_events, self.dead_letter_of = history.jobs is not None, history.dead_letter_of
            if history.partitions and Queue.COMMITTED_OFFSET not in self.signals:
                self.signals |= {Queue.COMMITTED_OFFSET}  # worked out from the topics' offsets
        self.latest = readings(history, policy, self.signals)
        for key, lines, name in LIMITS:
            if limit := self.latest.get(name):
                self._compare(key, lines, limit)

    def _compare(self, key: str, lines: tuple[str, ...], limit: float) -> None:
        known = [(value, line) for line in lines if (value := self.latest[line]) is not None]
        if not known:
            return
        value, line = max(known)
        call = self.calls.get(key) or self.calls.setdefault(key, Call(key))
        if value / limit > call.share:
            call.line, call.at, call.value, call.limit = line, self.at, value, limit
            call.share = value / limit
        call.over_since = (call.over_since or self.at) if value >= limit else None
        call.longest_over = max(call.longest_over, self.at - (call.over_since or self.at))

    def closest(self) -> list[Call]:
        return sorted(self.calls.values(), key=lambda call: -call.share)

    def cannot_find(self, sightings: dict[Subject, "Sighting"]) -> dict[str, str]:
        """The data that is lacking, by the causes that it hides."""
        subject, hidden = self.subject, dict[str, list[str]]()
        if self.dead_letter_of is not None:
            return {}
        whole = sightings.get(Subject(subject.system, subject.cluster, ALL_QUEUES))
        shared = set(whole.signals) if whole else set()
        for cause, need in blind_spots(subject, set(self.signals), self.job_events, shared).items():
            hidden.setdefault(need, []).append(cause)
        return {", ".join(causes): need for need, causes in hidden.items()}

    def silenced(self) -> Iterator[str]:
        """The settings that keep it from paging."""
        policy = self.policy
        if policy.ignore:
            yield "The settings ignore it."
        if policy.severity == "info":
            yield "The settings make all its incidents info, which pages nobody."
        for mute in policy.mute:
            days = f" on {', '.join(mute.days)}" if mute.days else ""
            yield f"It is muted from {mute.start:%H:%M} to {mute.end:%H:%M} {mute.timezone}{days}."

    def reasons(self) -> Iterator[str]:
        """For a subject that did not page."""
        yield from self.silenced()
        if self.dead_letter_of is not None:
            yield "It is a dead-letter queue: its growth pages under the queue that feeds it."
        for at, text in sorted(self.found.values()):
            yield f"Found at {moment_words(datetime.fromtimestamp(at, UTC))}: {text}"
        if "novelty" in self.latest:
            if "novelty" not in self.calls:
                yield "It was too short to judge, or never changed: the first day only teaches."
            if self.policy.severity is None:
                yield "An unusual series is only noted, unless the settings give it a severity."
        elif not self.found:
            pause = duration(self.policy.pause)
            yield f"No detector found a symptom. Most must last {pause} before they count."


def sight(sightings: dict[Subject, Sighting], watch: SubjectState, policy: Policy) -> Sighting:
    assert watch.at is not None
    seen = sightings.get(watch.subject)
    if seen is None:
        seen = Sighting(watch.subject, policy, watch.at)
    seen.note(watch, policy)
    sightings[watch.subject] = seen
    return seen
