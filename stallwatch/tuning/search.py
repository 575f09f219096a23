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
    """The mistakes that one search is to cure."""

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

    def cured_by(self, after: "Errors") -> int:
        """A page that only changes its cause is not cured."""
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
            if before.cured_by(now) == before.aimed and now.other_cost <= before.other_cost:
                return best
            if knob.name not in chosen:
                ladder = [{**chosen, knob.name: rung} for rung in knob.ladder(policy, mistake)]
                found = _climb(judge, chosen, ladder, mistake)
                best = found if judge(found).beats(judge(best)) else best
        if best is chosen:
            break
        chosen = best
    return chosen


def _climb(
    judge: Callable[[Values], Errors], start: Values, ladder: Sequence[Values], mistake: Mistake
) -> Values:
    """Each rung cures more and harms more than the one before, so a few trials find the best."""
    before = judge(start)

    def cured(values: Values) -> int:
        return before.cured_by(judge(values))

    def harms(values: Values) -> bool:
        after = judge(values)
        return after.other_cost > before.other_cost or not after.missed <= before.missed

    # So low a value that it pages all day hides the fault among its own noise.
    while mistake == "missed fault" and ladder and cured(ladder[-1]) <= 0 and harms(ladder[-1]):
        ladder = ladder[: len(ladder) // 2]
    if not ladder or (most := cured(ladder[-1])) <= 0:
        return start
    rung = bisect_left(ladder, True, hi=len(ladder) - 1, key=lambda values: cured(values) >= most)
    if harms(ladder[rung]):
        safe = bisect_left(ladder, True, hi=rung, key=harms) - 1
        if safe >= 0 and not judge(ladder[rung]).beats(judge(ladder[safe])):
            return ladder[safe]
    # A value that only just works would fail next week, so go one further if that costs nothing.
    further = ladder[min(rung + 1, len(ladder) - 1)]
    return further if judge(further) == judge(ladder[rung]) else ladder[rung]
