"""An unusual series: an incident for the record."""

from msgspec import Struct, convert

from stallwatch.detectors.cause import Case, CauseSpec, Family
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.phrases import duration, figure
from stallwatch.schemas.policy import Policy
from stallwatch.series.metric import MetricHistory
from stallwatch.signals.metric.memories import ROUND, ROUNDS_KEPT


class Unusual(Symptom):
    """A series with no detector of its own does what it has not done before."""

    detector = "unusual_metric"


def detect_unusual(history: MetricHistory, policy: Policy) -> Unusual | None:
    surprise = history.baseline.explain_one(history.point)
    if surprise is None:
        return None
    known, unit = history.learned, " a second" if history.is_counter else ""
    low, high = known.states.low, known.states.high
    value, expected = figure(surprise.value) + unit, figure(surprise.expected)
    past = duration(min(history.end - known.first, ROUNDS_KEPT * ROUND * history.interval))
    if surprise.aspect == "jitter":
        manner = "more erratic" if surprise.value > surprise.expected else "steadier"
        text = f"It is {manner} than usual: readings differ by {value}, against {expected}."
    elif surprise.aspect != "state":
        text = f"It is at {value}, against the usual {expected} at this time of {surprise.aspect}."
    elif low <= surprise.value <= high:
        text = f"It is at {value} after averaging {expected}, a pattern not seen in {past}."
    else:
        side, extent = "above" if surprise.value > high else "below", _extent(low, high)
        text = f"It is at {value}, {side} the range learned in {past} ({extent})."
    since = history.end if history.unusual_since is None else history.unusual_since
    return Unusual(text=text, since=since, value=surprise.value, expected=surprise.expected)


def _extent(low: float, high: float) -> str:
    return f"always {figure(low)}" if low == high else f"{figure(low)} to {figure(high)}"


class Vitals(Struct):
    settling: float  # the seconds until a new level is the usual one


def diagnose(case: Case) -> Verdict | None:
    found = case.symptom(Unusual)
    if found is None:
        return None
    return Verdict(
        severity=case.policy.severity or "info",
        since=found.since,
        summary=f"{case.name} is unusual. {found.text}",
        do=["See what changed at that time: a deploy, a setting, the traffic."],
        avoid=["Taking it for a fault on its own: it is only unlike this series' past."],
        proof=convert(case.report.vitals, Vitals).settling,
    )


CAUSE = CauseSpec(
    name="unusual_metric",
    family=Family.METRIC,
    detectors=(detect_unusual,),
    diagnose=diagnose,
    charts=("value", "novelty"),
    runbook="""
A series that has no detector of its own is compared with its own past. When it does something new,
this opens. It is `info`, and it is listed among the findings of incidents that began with it.

1. See what changed at that time: a deploy, a setting, the traffic.

Do not take it for a fault on its own.
""",
)
