"""A series with no detector of its own does what it has not done before."""

from stallwatch.schemas.findings import Finding
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.policy import Policy
from stallwatch.series.metric import MetricHistory
from stallwatch.signals.metric.memories import ROUND, ROUNDS_KEPT

NAME = "unusual_metric"


def detect(history: MetricHistory, policy: Policy) -> Finding | None:
    surprise = history.baseline.explain_one(history.point)
    if surprise is None:
        return None
    known, unit = history.learned, " a second" if history.is_counter else ""
    low, high = known.states.low, known.states.high
    value, expected = _figure(surprise.value) + unit, _figure(surprise.expected)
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
    return Finding(NAME, text, since, surprise.value, surprise.expected)


def _extent(low: float, high: float) -> str:
    return f"always {_figure(low)}" if low == high else f"{_figure(low)} to {_figure(high)}"


def _figure(value: float) -> str:
    """The unit is unknown, and 99.2 may be far from 99.9, so more digits than elsewhere."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
