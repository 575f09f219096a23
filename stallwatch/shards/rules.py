"""How one subject stands with the rules of its policy."""

from collections.abc import Callable

from msgspec import Struct

from stallwatch.detectors.threshold import RuleState, Threshold, gravest_first
from stallwatch.schemas.findings import Finding
from stallwatch.schemas.policy import Policy, Rule
from stallwatch.series.measures import Measure


class Rules(Struct, gc=False):
    states: dict[str, RuleState] = {}  # by what a rule says, so that a reload keeps its clock

    def check(
        self, at: float, policy: Policy, measure: Callable[[Rule], Measure | None]
    ) -> list[Finding]:
        before, found = self.states, list[Threshold]()
        self.states = {}
        for rule in policy.rules:
            state = before.get(key := key_of(rule))
            if key not in self.states and (now := measure(rule)):
                state = state or RuleState(at)
                state.take(now, at, rule, policy)
            if state := self.states.get(key, state):
                self.states[key] = state
                found += filter(None, [state.symptom(rule, policy)])
        return [each.finding() for each in sorted(found, key=gravest_first)]

    @property
    def are_kept(self) -> bool:
        return all(state.since is None for state in self.states.values())


def key_of(rule: Rule) -> str:
    numbers = (rule.above, rule.below, rule.lasting)
    return " ".join([rule.metric, *("" if each is None else str(float(each)) for each in numbers)])
