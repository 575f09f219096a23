"""What a detector returns when something is amiss, and a rule says that it is no symptom."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from stallwatch.schemas.phrases import duration, number, percent
from stallwatch.series.pending import Pending

Unit = Literal["count", "seconds", "share"]
_WORDS: dict[Unit, Callable[[float], str]] = {
    "count": number,
    "seconds": duration,
    "share": percent,
}


class NearMiss(Struct, frozen=True, gc=False):
    """It is false, so that detection passes over it as it does over None."""

    test: str
    unit: Unit
    value: float
    limit: float
    rule: str  # a whole sentence with no measured number, so that steps can be compared

    def __bool__(self) -> Literal[False]:
        return False

    @property
    def share(self) -> float:
        """Of its limit. Past 1, it was the rule alone that held it back."""
        return self.value / self.limit if self.limit > 0 else 1

    @property
    def text(self) -> str:
        value, limit = map(_WORDS[self.unit], (self.value, self.limit))
        if value == limit and self.value < self.limit:
            value = f"just under {value}"
        return f"{self.test} was {value}, against a limit of {limit}. {self.rule}"


class Measure(NamedTuple):
    """What one test holds against a limit."""

    name: str
    unit: Unit = "seconds"

    def held(self, value: float, limit: float, rule: str) -> NearMiss:
        return NearMiss(self.name, self.unit, float(value), float(limit), rule)


def longest(conditions: Iterable[Pending]) -> Pending:
    return max(conditions, key=lambda each: (each.current, each.seconds), default=Pending())


def too_brief(what: str, pending: Pending, seconds: float, rule: str) -> NearMiss | None:
    """For a condition that has not `lasted`. None if it does not hold at all."""
    if not pending.current:
        return None
    if pending.seconds >= seconds and not pending.unsettled:
        rule = "Too few samples have shown it yet."
    return Measure(what).held(pending.seconds, seconds, rule)
