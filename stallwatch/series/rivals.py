"""Finds out that the reporters of one subject are really reporting on several.

One queue often has many reporters, so only live copies that keep contradicting each other count.
"""

from array import array
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct

from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import SCOPES, Pairs
from stallwatch.schemas.vocabulary import Broker, Queue
from stallwatch.series.shape import Shape, shape_named
from stallwatch.series.slices import Slice

CLAIMS = (Broker.ACTIVE_CONTROLLERS, Queue.COMMITTED_OFFSET, Queue.WAITING)
ENDINGS = (Queue.FINISHED, Queue.SUCCEEDED)
KEPT = 16  # slices, from which each of the parts can see the fault and the health before it
LASTING = 2 * MINUTE  # longer than exporters cache a gauge
SAMPLES = 4
CONTROLLER_SAMPLES = 3  # one fewer than rival controllers take to page
MANY = 10  # by which copies that are read a moment apart may differ


class Reporter(NamedTuple):
    instance: str
    origin: Pairs

    def key(self, by: str) -> str:
        return self.instance if by == "instance" else dict(self.origin).get(by, "")


class Sides(NamedTuple):
    by: str  # the label that tells them apart
    keys: list[list[str]]  # its values, of each side


class Claims(NamedTuple):
    """One fact that several state, and each one's places for it."""

    signal: str
    places: dict[Reporter, list[int]]


def claims_in(shape: Shape) -> Claims | None:
    for signal in CLAIMS:
        parts = _parts(shape, signal)
        if signal == Broker.ACTIVE_CONTROLLERS and len({each.origin for each in parts}) < 2:
            continue
        # Reporters that each cover other partitions contradict nothing.
        if len(parts) > 1 and (common := sorted(set.intersection(*map(set, parts.values())))):
            return Claims(signal, {each: [own[k] for k in common] for each, own in parts.items()})
    return None


def _parts(shape: Shape, *signals: str) -> dict[Reporter, dict[Pairs, int]]:
    parts: dict[Reporter, dict[Pairs, int]] = {}
    for place, (signal, _, instance, labels, origin) in enumerate(shape.names):
        if signal in signals:
            parts.setdefault(Reporter(instance, origin), {})[labels] = place
    return parts


def are_apart(low: float, high: float, signal: str = Queue.WAITING) -> bool:
    return high > MANY + (2 * low if signal == Queue.WAITING else low)


class Kept(Struct, array_like=True, gc=False):
    """A slice, in a third of the memory."""

    start: float
    end: float
    interval: float
    shape: Shape
    values: bytes

    def sums(self, places: dict[Reporter, list[int]]) -> dict[Reporter, float]:
        values = array("d", self.values)
        return {each: sum(values[n] for n in own) for each, own in places.items()}

    def totals(self, *signals: str) -> dict[Reporter, float]:
        parts = _parts(self.shape, *signals)
        return self.sums({each: list(own.values()) for each, own in parts.items()})

    def claims(self) -> dict[Reporter, float]:
        claims = self.shape.plan(claims_in)
        return self.sums(claims.places) if claims else {}


class Rivals(Struct, gc=False):
    past: list[Kept] = []
    # The values of labels whose nodes have been standbys to another's controller, and how often.
    standbys: dict[tuple[str, str], int] = {}

    def note(self, piece: Slice) -> None:
        if piece.shape.plan(claims_in) is None:
            self.past.clear()
            return
        packed = array("d", piece.values).tobytes()
        self.past.append(Kept(piece.start, piece.end, piece.interval, piece.shape, packed))
        del self.past[:-KEPT]
        if piece.has(Broker.ACTIVE_CONTROLLERS):
            claims = self.past[-1].claims()
            for label in SCOPES if any(claims.values()) else ():
                for key, active in _active(claims, label).items():
                    if not active:
                        self.standbys[label, key] = self.standbys.get((label, key), 0) + 1

    def slices(self, is_own: Callable[[Reporter], bool]) -> Iterator[Slice]:
        """The recent past, as some of the reporters saw it."""
        for kept in self.past:
            names, values = kept.shape.names, array("d", kept.values)
            own = [n for n, name in enumerate(names) if is_own(Reporter(name[2], name[4]))]
            if own:
                shape, seconds = shape_named(tuple(names[n] for n in own)), kept.end - kept.start
                row = [values[n] for n in own]
                yield Slice(kept.start, kept.end, seconds, kept.interval, shape, row)

    def sides(self) -> Sides | None:
        if not self.past or (claims := self.past[-1].shape.plan(claims_in)) is None:
            return None
        now = self.past[-1].claims().values()
        if claims.signal == Broker.ACTIVE_CONTROLLERS:
            return self._clusters() if sum(now) > 1 else None
        if not are_apart(min(now), max(now), claims.signal):
            return None
        sides = self._queues(claims.signal)
        for by in (*SCOPES, "instance") if len(sides) > 1 else ():
            keys = [sorted({each.key(by) for each in side}) for side in sides]
            if sum(map(len, keys)) == len(set[str]().union(*keys)):
                return Sides(by, keys)
        return None

    def _clusters(self) -> Sides | None:
        """Each has one controller, and never followed another's, as in a split brain it would."""
        window = [kept.claims() for kept in self.past[-CONTROLLER_SAMPLES:]]
        for label in SCOPES if len(window) == CONTROLLER_SAMPLES else ():
            scopes = [_active(claims, label) for claims in window]
            keys = sorted(scopes[-1])
            followed = any(self.standbys.get((label, k), 0) >= CONTROLLER_SAMPLES for k in keys)
            # Two jobs that scrape one cluster name the same controller.
            distinct = all(len(set(map(tuple, each.values()))) == len(keys) > 1 for each in scopes)
            one_each = all(len(active) == 1 for each in scopes for active in each.values())
            if distinct and one_each and not followed:
                return Sides(label, [[key] for key in keys])
        return None

    def _queues(self, signal: str) -> list[list[Reporter]]:
        """The live reporters, in groups whose numbers have not come near each other's."""
        end = self.past[-1].end
        length = max(SAMPLES, 1 + sum(kept.end > end - LASTING for kept in self.past))
        if len(self.past) < min(length, KEPT):
            return []
        window = self.past[-length:]
        claims = [kept.claims() for kept in window]
        told = {r: [each[r] for each in claims] for r in claims[-1] if all(r in c for c in claims)}
        sides: list[list[Reporter]] = []
        highest = 0.0
        for reporter in sorted(told, key=lambda each: (min(told[each]), each)):
            low, high = min(told[reporter]), max(told[reporter])
            # A copy of an offset may be as far behind as it moves in the window.
            slack = 0 if signal == Queue.WAITING else high - low
            if not sides or are_apart(highest + slack, low, signal):
                sides.append([])
            sides[-1].append(reporter)
            highest = max(highest, high)
        if len(sides) < 2:
            return []
        ages = [kept.totals(Queue.OLDEST_AGE) for kept in window]
        moving = {r for r in told if len(set(told[r])) > 1 or len({a.get(r) for a in ages}) > 1}
        if _works_beside_a_stall(sides[0], sides[-1], told, window):
            moving.update(sides[0])
        return [side for side in sides if moving.intersection(side)]


def _active(claims: dict[Reporter, float], label: str) -> dict[str, list[str]]:
    active: dict[str, list[str]] = {}
    for reporter, claim in claims.items():
        active.setdefault(reporter.key(label), []).extend([reporter.instance] if claim else [])
    return active


def _works_beside_a_stall(
    low: list[Reporter], high: list[Reporter], told: dict[Reporter, list[float]], window: list[Kept]
) -> bool:
    """A depth that stays at 0 is live if its workers finish jobs while the other's finish none."""
    endings = [kept.totals(*ENDINGS) for kept in window[1:]]
    stalled = all(any(r in each for r in high) for each in endings) and all(
        told[r] == sorted(told[r]) and not any(each.get(r) for each in endings) for r in high
    )
    return stalled and all(any(each.get(r) for r in low) for each in endings)
