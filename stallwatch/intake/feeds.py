"""Many feeds as one, whose clock is that of the slowest which can be reached."""

import logging
import math
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from stallwatch.intake.ticks import tick_of
from stallwatch.schemas.policy import DAY, MINUTE
from stallwatch.schemas.records import (
    DEFAULT_CLUSTER,
    Batch,
    Form,
    Freeze,
    Record,
    Sample,
    Series,
    Subject,
    System,
)
from stallwatch.schemas.settings import Time
from stallwatch.schemas.vocabulary import Monitor
from stallwatch.shards.shard import MOST_SUBJECTS
from stallwatch.shards.subject_state import FORGOTTEN
from stallwatch.sources.feed import Feed

log = logging.getLogger(__name__)

MOST_LEAD = MINUTE  # a feed that is further ahead waits, so that catching up takes little memory
MOST_REMEMBERED = 2 * MOST_SUBJECTS  # of a feed's subjects, some of which nothing watches


class Standing(Struct):
    """What is remembered of one feed across restarts."""

    position: Any = None
    subjects: dict[Subject, float] = {}  # when each was last heard of
    latest: float = 0  # the arrival of its last records
    blind_since: float | None = None
    reason: str = ""
    frozen_at: float = 0
    thaw_at: float = math.inf  # its subjects are frozen until its clock gets here

    def note(self, records: list[Record], arrived: float) -> None:
        if arrived // DAY > self.latest // DAY:
            self.subjects = {s: at for s, at in self.subjects.items() if at > arrived - FORGOTTEN}
        about = [r.series.subject if type(r) is Sample else r.subject for r in records]  # quicker
        if len(self.subjects) >= MOST_REMEMBERED:
            about = [subject for subject in about if subject in self.subjects]
        self.subjects |= dict.fromkeys(about, arrived)
        self.latest = max(self.latest, arrived)


class Feeds:
    def __init__(
        self,
        feeds: list[Feed],
        time: Time,
        now: Callable[[], float],
        standings: dict[str, Standing] | None = None,
        clock: float = -math.inf,
    ) -> None:
        self.clock = clock
        self._feeds = {feed.name: feed for feed in feeds}
        self._time, self._now = time, now
        self._standings = {name: Standing() for name in self._feeds} | (standings or {})
        self._troubled_since: dict[str, float] = {}
        self._stalled_at = {name: feed.clock for name, feed in self._feeds.items()}
        self._last_notice = -math.inf

    def read(self) -> list[Batch]:
        """Records as their feeds stamped them, and notices of feeds that are lost or back."""
        now = self._now()
        horizon = max(self._slowest(now), self.clock) + MOST_LEAD
        batches: list[Batch] = []
        for name, feed in self._feeds.items():
            standing = self._standings[name]
            fresh = feed.read() if feed.clock <= horizon or feed.problem else []
            batches += self._bridge_gap(feed, standing, now)
            for batch in fresh:
                standing.note(batch.records, batch.arrived or now)
            batches += fresh
            batches += self._check(feed, standing, now)
        batches += self._retire(now)
        self.clock = max(self.clock, self._slowest(now))
        return batches + self._still_blind(now)

    def _slowest(self, now: float) -> float:
        """Feeds that are out of reach hold nothing up, but they do keep time moving."""
        return min(
            feed.clock if self._standings[name].blind_since is None else now - self._time.grace
            for name, feed in self._feeds.items()
        )

    def _check(self, feed: Feed, standing: Standing, now: float) -> Iterator[Batch]:
        name = feed.name
        if problem := feed.problem:
            if name not in self._troubled_since:
                log.warning("%s: %s; retrying", name, problem)
            since = self._troubled_since.setdefault(name, now)
            self._stalled_at[name], standing.reason = feed.clock, problem
            if standing.blind_since is None and now - since >= self._time.blind_after:
                standing.blind_since, standing.thaw_at = since, math.inf
                yield from self._freeze(standing)
        elif feed.clock > self._stalled_at[name]:  # only progress shows that it really answers
            if self._troubled_since.pop(name, None) is not None:
                log.info("%s answers again", name)
            if standing.blind_since is not None:
                standing.blind_since, standing.thaw_at = None, now
                yield self._notice(name, standing, 0, now)

    def _bridge_gap(self, feed: Feed, standing: Standing, now: float) -> Iterator[Batch]:
        """Input that was lost is not silence. Subjects thaw once the feed is past the loss."""
        if feed.missed:
            feed.missed = False
            if standing.blind_since is None:
                standing.thaw_at = now
                yield from self._freeze(standing)
        elif max(standing.thaw_at, standing.frozen_at) < feed.clock < math.inf:
            standing.thaw_at = math.inf
            yield _freezes(standing, math.nextafter(feed.clock, math.inf), False)

    def _retire(self, now: float) -> Iterator[Batch]:
        """A feed that was taken off the list, or has ended before the others, is not silent."""
        for name, standing in list(self._standings.items()):
            feed = self._feeds.get(name)
            if feed is None or feed.clock == math.inf > self._slowest(now):
                yield from self._freeze(standing)
                standing.subjects.clear()
            if feed is None:
                del self._standings[name]
                if standing.blind_since is not None:
                    yield self._notice(name, standing, 0, now)

    def _freeze(self, standing: Standing) -> Iterator[Batch]:
        """In the tick after the feed's last record, which would otherwise lift it at once."""
        if standing.subjects:
            tick = self._time.tick
            standing.frozen_at = tick_of(max(self.clock, standing.latest), tick) + tick / 2
            yield _freezes(standing, standing.frozen_at, True)

    def _still_blind(self, now: float) -> list[Batch]:
        if not self._last_notice + self._time.tick / 2 < self.clock < math.inf:
            return []
        self._last_notice = self.clock
        return [
            self._notice(name, standing, now - standing.blind_since, now)
            for name, standing in self._standings.items()
            if standing.blind_since is not None
        ]

    def _notice(self, name: str, standing: Standing, seconds: float, now: float) -> Batch:
        at = self.clock if self.clock > -math.inf else now
        at = at if seconds else math.nextafter(at, math.inf)  # the all-clear comes last
        subject = Subject(System.MONITOR, DEFAULT_CLUSTER, name)
        labels = (("reason", standing.reason),)
        series = Series(subject, Monitor.UNREACHABLE, Form.LEVEL, labels=labels)
        return Batch([Sample(at, series, seconds)], at)

    def problems(self) -> dict[str, str | None]:
        return {name: feed.problem for name, feed in self._feeds.items()}

    def out_of_reach(self) -> list[str]:
        return [name for name, each in self._standings.items() if each.blind_since is not None]

    def standings(self) -> dict[str, Standing]:
        for name, feed in self._feeds.items():
            self._standings[name].position = feed.position()
        return self._standings

    def close(self) -> None:
        for feed in self._feeds.values():
            feed.close()


def _freezes(standing: Standing, at: float, frozen: bool) -> Batch:
    watched = (each for each in standing.subjects if each.system != System.OTHER)
    return Batch([Freeze(at, subject, frozen) for subject in sorted(watched)], at)
