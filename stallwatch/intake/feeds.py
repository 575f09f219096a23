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
    MOST_SUBJECTS,
    Batch,
    Form,
    Freeze,
    Sample,
    Series,
    Subject,
    System,
)
from stallwatch.schemas.settings import Time
from stallwatch.schemas.vocabulary import Monitor
from stallwatch.shards.subject_state import FORGOTTEN
from stallwatch.sources.feed import Feed

log = logging.getLogger(__name__)

MOST_LEAD = MINUTE  # a feed that is further ahead waits, so that catching up takes little memory
MOST_REMEMBERED = 2 * MOST_SUBJECTS  # of a feed's subjects, some of which nothing watches


class FeedState(Struct):
    """What is remembered of one feed across restarts."""

    position: Any = None
    subjects: dict[Subject, float] = {}  # when each was last heard of
    latest: float = 0  # the arrival of its last records
    blind_since: float | None = None
    reason: str = ""  # of its last failure, until the all-clear
    failed: bool = False  # its subjects were frozen for a failure that is not over
    frozen_at: float = 0
    thaw_at: float = math.inf  # its subjects are frozen until its clock gets here

    def note(self, batch: Batch, arrived: float) -> None:
        if arrived // DAY > self.latest // DAY:
            self.subjects = {s: at for s, at in self.subjects.items() if at > arrived - FORGOTTEN}
        about = [r.series.subject if type(r) is Sample else r.subject for r in batch.records]
        for columns in batch.columns:
            about += columns.about()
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
        states: dict[str, FeedState] | None = None,
        clock: float = -math.inf,
    ) -> None:
        self.clock = clock
        self._feeds = {feed.name: feed for feed in feeds}
        self._time, self._now = time, now
        self._states = {name: FeedState() for name in self._feeds} | (states or {})
        self._failing_since: dict[str, float] = {}
        self._clock_at_failure = {name: feed.clock for name, feed in self._feeds.items()}
        self._last_notice = -math.inf
        # A notice from before a restart may wait in the open tick, and an all-clear must follow it.
        self._earliest_all_clear = clock + time.tick
        self._owed_all_clear = {name for name, state in self._states.items() if state.reason}

    def read(self) -> list[Batch]:
        """Records as their feeds stamped them, and notices of feeds that are lost or back."""
        now = self._now()
        horizon = max(self._slowest(now), self.clock) + MOST_LEAD
        batches: list[Batch] = []
        for name, feed in self._feeds.items():
            state = self._states[name]
            fresh = feed.read() if feed.clock <= horizon or feed.problem else []
            batches += self._bridge_gap(feed, state, now)
            for batch in fresh:
                state.note(batch, batch.arrived or now)
            batches += fresh
            batches += self._check(feed, state, now)
        batches += self._retire(now)
        self.clock = max(self.clock, self._slowest(now))
        return batches + self._still_blind(now)

    def _slowest(self, now: float) -> float:
        """Feeds that are out of reach hold nothing up, but they do keep time moving."""
        return min(
            feed.clock if self._states[name].blind_since is None else now - self._time.grace
            for name, feed in self._feeds.items()
        )

    def _check(self, feed: Feed, state: FeedState, now: float) -> Iterator[Batch]:
        name = feed.name
        has_moved = feed.clock > self._clock_at_failure[name]
        if problem := feed.problem:
            if is_new := name not in self._failing_since:
                log.warning("%s: %s; retrying", name, problem)
            since = self._failing_since.setdefault(name, now)
            self._clock_at_failure[name], state.reason = feed.clock, problem
            turns_blind = state.blind_since is None and now - since >= self._time.blind_after
            if turns_blind:
                state.blind_since = since
                self._owed_all_clear.add(name)
            # Time that passes without the feed's data would look like its subjects' silence.
            if turns_blind or (has_moved and not is_new and not state.failed):
                state.failed, state.thaw_at = True, math.inf
                yield from self._freeze(state)
        elif has_moved:  # only progress shows that it really answers
            if self._failing_since.pop(name, None) is not None:
                log.info("%s answers again", name)
            if state.failed or state.blind_since is not None:
                state.failed, state.blind_since, state.thaw_at = False, None, now
            yield from self._all_clear(name, state, now)

    def _bridge_gap(self, feed: Feed, state: FeedState, now: float) -> Iterator[Batch]:
        """Input that was lost is not silence. Subjects thaw once the feed is past the loss."""
        if feed.missed:
            feed.missed = False
            if state.blind_since is None and not state.failed:
                state.thaw_at = now
                yield from self._freeze(state)
        elif max(state.thaw_at, state.frozen_at) < feed.clock < math.inf:
            state.thaw_at = math.inf
            yield _freezes(state, math.nextafter(feed.clock, math.inf), False)

    def _retire(self, now: float) -> Iterator[Batch]:
        """A feed that was taken off the list, or has ended before the others, is not silent."""
        for name, state in list(self._states.items()):
            feed = self._feeds.get(name)
            if feed is None or feed.clock == math.inf > self._slowest(now):
                yield from self._freeze(state)
                state.subjects.clear()
            if feed is None:
                del self._states[name]
                yield from self._all_clear(name, state, now)

    def _freeze(self, state: FeedState) -> Iterator[Batch]:
        """In the tick after the feed's last record, which would otherwise lift it at once."""
        if state.subjects:
            tick = self._time.tick
            state.frozen_at = tick_of(max(self.clock, state.latest), tick) + tick / 2
            yield _freezes(state, state.frozen_at, True)

    def _still_blind(self, now: float) -> list[Batch]:
        if not self._last_notice + self._time.tick / 2 < self.clock < math.inf:
            return []
        self._last_notice = self.clock
        return [
            _notice(name, state.reason, now - state.blind_since, self.clock)
            for name, state in self._states.items()
            if state.blind_since is not None
        ]

    def _all_clear(self, name: str, state: FeedState, now: float) -> Iterator[Batch]:
        reason, state.reason = state.reason, ""
        if name in self._owed_all_clear:
            self._owed_all_clear.remove(name)
            after = max(self.clock, self._earliest_all_clear) if self.clock > -math.inf else now
            yield _notice(name, reason, 0, math.nextafter(after, math.inf))

    def problems(self) -> dict[str, str | None]:
        return {name: feed.problem for name, feed in self._feeds.items()}

    def cut_off(self) -> set[Subject]:
        """The subjects that only feeds with a problem report. Any thread may ask."""
        lost = [name for name, feed in self._feeds.items() if feed.problem]
        subjects = set[Subject]().union(*(self._states[name].subjects for name in lost))
        for name in self._feeds.keys() - lost if subjects else ():
            subjects.difference_update(self._states[name].subjects)
        return subjects

    def out_of_reach(self) -> list[str]:
        return [name for name, each in self._states.items() if each.blind_since is not None]

    def states(self) -> dict[str, FeedState]:
        for name, feed in self._feeds.items():
            self._states[name].position = feed.position()
        return self._states

    def close(self) -> None:
        for feed in self._feeds.values():
            feed.close()


def _notice(name: str, reason: str, seconds: float, at: float) -> Batch:
    """That the feed has been out of reach for so long, or with 0 that it is back."""
    subject = Subject(System.MONITOR, DEFAULT_CLUSTER, name)
    series = Series(subject, Monitor.UNREACHABLE, Form.LEVEL, labels=(("reason", reason),))
    return Batch([Sample(at, series, seconds)], at)


def _freezes(state: FeedState, at: float, frozen: bool) -> Batch:
    watched = (each for each in state.subjects if each.system != System.OTHER)
    return Batch([Freeze(at, subject, frozen) for subject in sorted(watched)], at)
