"""The settings that are searched, which way for which mistake, and how a change is written."""

import glob
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from math import inf
from typing import Literal, NamedTuple

from stallwatch.schemas.incident import Cause
from stallwatch.schemas.policy import DEFAULT_OBJECTIVE, HOUR, MINUTE, Policy
from stallwatch.schemas.records import ALL_QUEUES, NOT_QUEUES, Subject, System
from stallwatch.schemas.settings import GLOBS, Override

Mistake = Literal["missed fault", "false page", "repeated page"]
Changes = Mapping[Subject, Mapping[str, float]]

# Round figures, each a quarter to a half above the last: finer steps would only fit noise.
_TIMES = (
    *(15, 20, 30, 45, 60, 90),
    *(minutes * MINUTE for minutes in (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 45, 60, 90)),
    *(hours * HOUR for hours in (2, 3, 4, 6, 8, 12)),
)


class Knob(NamedTuple):
    name: str
    rungs: tuple[float, ...]
    unset: float = 0  # about what holds when the policy names no value
    is_learned: bool = False  # so that, unset, it may be higher
    lower_pages_sooner: bool = True

    def value(self, policy: Policy) -> float:
        return getattr(policy, self.name) or self.unset

    def ladder(self, policy: Policy, mistake: Mistake) -> list[float]:
        """The values that may help, nearest first."""
        value, is_missed = self.value(policy), mistake == "missed fault"
        is_stated = policy.stated_pause if self is PAUSE else getattr(policy, self.name)
        if is_missed and self.is_learned and not is_stated:
            value = inf
        if is_missed == self.lower_pages_sooner:
            return [rung for rung in reversed(self.rungs) if rung < value]
        return [rung for rung in self.rungs if rung > value]

    def bears_on(self, subject: Subject) -> bool:
        if self is RESTART:
            return subject.system == System.KAFKA
        return self in (PAUSE, RESOLVE_AFTER) or subject.system not in NOT_QUEUES


def _between(least: float, most: float) -> tuple[float, ...]:
    return tuple(seconds for seconds in _TIMES if least <= seconds <= most)


OBJECTIVE = Knob("objective", _TIMES, DEFAULT_OBJECTIVE, is_learned=True)
# Less would page for one slow scrape, and more would hide most outages until they are over.
PAUSE = Knob("pause", _between(30, 30 * MINUTE), is_learned=True)
RESTART = Knob("restart", _between(MINUTE, HOUR))
RESOLVE_AFTER = Knob("resolve_after", _between(MINUTE, 2 * HOUR))
FAILURE_SHARE = Knob("failure_share", (0.01, 0.02, 0.03, 0.05, 0.15, 0.2, 0.3, 0.5, 0.7, 0.9), 0.1)
FALSE_PAGES = Knob("false_pages", (0.0001, 0.001, 0.01, 0.1, 1, 10), lower_pages_sooner=False)

_AIMED = {
    Cause.DEAD_LETTERS: FALSE_PAGES,
    Cause.PRODUCERS_STOPPED: FALSE_PAGES,
    Cause.UNDER_CAPACITY: OBJECTIVE,
    Cause.SLOW_JOBS: OBJECTIVE,
    Cause.PROCESSING_FAILURES: FAILURE_SHARE,
    Cause.BROKER_DOWN: RESTART,
    Cause.REPLICA_LAGGING: RESTART,
}


def knobs_for(mistake: Mistake, cause: str | None) -> list[Knob]:
    """In order of preference: one that touches only this cause comes before the rest."""
    if mistake == "repeated page":
        return [RESOLVE_AFTER]
    aimed = [knob for each, knob in _AIMED.items() if cause in (each, None)]
    return list(dict.fromkeys([*aimed, PAUSE, OBJECTIVE, RESTART]))


def overrides(changes: Changes, subjects: Collection[Subject]) -> tuple[Override, ...]:
    """The fewest [[subjects]] tables that make these changes and touch no other queue."""
    namesakes = Counter(subject.name for subject in subjects)
    families = defaultdict[tuple[str, str], list[Subject]](list)
    for subject in sorted(subjects):
        families[subject.system, subject.cluster].append(subject)
    tables = []
    for (system, cluster), family in families.items():
        home = {"system": glob.escape(system), "cluster": glob.escape(cluster)}
        named = [changes.get(subject, {}) for subject in family if subject.name != ALL_QUEUES]
        common = {
            name: value
            for name, value in (named[0] if len(named) > 2 else {}).items()
            if all(own.get(name) == value for own in named)
        }
        if common:
            tables.append(Override(values=common, match_labels={}, **home))
        for subject in family:
            if own := {k: v for k, v in changes.get(subject, {}).items() if common.get(k) != v}:
                where = home if namesakes[subject.name] > 1 else {}
                tables.append(
                    Override(glob.escape(subject.name), values=own, match_labels={}, **where)
                )
    return tuple(tables)


def toml_lines(table: Override) -> Iterator[str]:
    yield "[[subjects]]"
    for part in GLOBS:
        if (pattern := getattr(table, part)) != "*":
            yield f"{part} = {_quoted(pattern)}"
    yield from (f"{name} = {spelled(name, value)}" for name, value in table.values.items())


def spelled(name: str, value: float) -> str:
    if name in (FAILURE_SHARE.name, FALSE_PAGES.name):
        return f"{value:g}"
    unit, size = next(
        (unit, size) for unit, size in (("h", HOUR), ("m", MINUTE), ("s", 1)) if not value % size
    )
    return f'"{value / size:g}{unit}"'


def _quoted(pattern: str) -> str:
    """`[$]` matches a dollar sign, and cannot be taken for an environment variable."""
    safe = (
        c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}"
        for c in pattern.replace("$", "[$]")
    )
    return f'"{"".join(safe)}"'
