"""Finds the smallest change of policy that removes one kind of mistake from a few subjects."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from math import inf
from typing import NamedTuple

from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import Subject
from stallwatch.tuning.knobs import Knob, Mistake
from stallwatch.tuning.score import Score

Values = Mapping[str, float]

# Catching a fault is worth one needless page, but not two.
WEIGHTS: dict[Mistake, int] = {"missed fault": 2, "false page": 1, "repeated page": 1}


class Aim(NamedTuple):
    """The mistakes that one search is to fix."""

    mistake: Mistake = "false page"
    subjects: Collection[Subject] = ()
    cause: str | None = None


NO_AIM = Aim()


class Errors(NamedTuple):
    """A score's mistakes within a stretch of time."""

    missed: frozenset[int]  # places in the score's list of faults
    cost: int
    aimed: int  # how many the search is aimed at
    alike: int  # those, and the same subjects' with other causes
    other_cost: int

    def fixed_by(self, after: "Errors") -> int:
        """A page that only changes its cause is not fixed."""
        return min(self.aimed - after.aimed, self.alike - after.alike)

    def beats(self, other: "Errors") -> bool:
        """No number of false pages is worth losing a fault that was caught."""
        return self.cost < other.cost and self.missed <= other.missed


def errors(score: Score, aim: Aim = NO_AIM, since: float = -inf, until: float = inf) -> Errors:
    mistake, subjects, cause = aim
    faults = {n: f for n, f in enumerate(score.faults) if since <= f.label.start < until}
    found: list[tuple[Mistake, bool, str | None]] = [
        ("false page", page.subject in subjects, page.cause)
        for page in score.false_pages
        if since <= page.at < until
    ]
    for fault in faults.values():
        own = any(map(fault.label.names, subjects))
        found += [("repeated page", own, fault.label.cause) for _ in fault.pages[1:]]
        found += [] if fault.pages else [("missed fault", own, fault.label.cause)]
    causes = [why for kind, own, why in found if own and kind == mistake]
    cost = sum(WEIGHTS[kind] for kind, _, _ in found)
    missed = frozenset(n for n, fault in faults.items() if not fault.pages)
    alike = len(causes)
    return Errors(missed, cost, causes.count(cause), alike, cost - alike * WEIGHTS[mistake])


def search(
    judge: Callable[[Values], Errors], knobs: list[Knob], policy: Policy, mistake: Mistake
) -> Values:
    """One setting if that will do, and else two."""
    chosen: Values = {}
    before = judge(chosen)
    for _ in range(2):
        best = chosen
        for knob in knobs:
            now = judge(best)
            if before.fixed_by(now) == before.aimed and now.other_cost <= before.other_cost:
                return best
            if knob.name not in chosen:
                candidates = [{**chosen, knob.name: step} for step in knob.ladder(policy, mistake)]
                found = _best_of(judge, chosen, candidates, mistake)
                best = found if judge(found).beats(judge(best)) else best
        if best is chosen:
            break
        chosen = best
    return chosen


def _best_of(
    judge: Callable[[Values], Errors], start: Values, candidates: Sequence[Values], mistake: Mistake
) -> Values:
    """Each step fixes more and harms more than the one before, so a few trials find the best."""
    before = judge(start)

    def fixed(values: Values) -> int:
        return before.fixed_by(judge(values))

    def harms(values: Values) -> bool:
        after = judge(values)
        return after.other_cost > before.other_cost or not after.missed <= before.missed

    # So low a value that it pages all day hides the fault among its own noise.
    while (
        mistake == "missed fault"
        and candidates
        and fixed(candidates[-1]) <= 0
        and harms(candidates[-1])
    ):
        candidates = candidates[: len(candidates) // 2]
    if not candidates or (most := fixed(candidates[-1])) <= 0:
        return start
    step = bisect_left(
        candidates, True, hi=len(candidates) - 1, key=lambda values: fixed(values) >= most
    )
    if harms(candidates[step]):
        safe = bisect_left(candidates, True, hi=step, key=harms) - 1
        if safe >= 0 and not judge(candidates[step]).beats(judge(candidates[safe])):
            return candidates[safe]
    # A value that only just works would fail next week, so go one further if that costs nothing.
    further = candidates[min(step + 1, len(candidates) - 1)]
    return further if judge(further) == judge(candidates[step]) else candidates[step]
