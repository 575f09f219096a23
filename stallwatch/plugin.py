"""What a plugin is made of. These names are public; docs/extending.md shows their use."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from stallwatch.destinations.receivers.kind import Kind as ReceiverKind
from stallwatch.destinations.receivers.kind import Notice, Request
from stallwatch.detectors.cause import Case, CauseSpec, Chart, Family, Need
from stallwatch.detectors.symptom import Symptom
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.input import MetricRow
from stallwatch.schemas.phrases import count, duration, number, percent, rate
from stallwatch.schemas.policy import Policy

__all__ = [
    "Case",
    "CauseSpec",
    "Chart",
    "Family",
    "MetricRow",
    "Need",
    "Notice",
    "Plugin",
    "Policy",
    "ReceiverKind",
    "Request",
    "Symptom",
    "Verdict",
    "count",
    "duration",
    "number",
    "percent",
    "rate",
]


class Plugin(Struct, frozen=True, kw_only=True):
    """The value of an entry point in the group `stallwatch.plugins`, or of `PLUGIN` in a file."""

    causes: Sequence[CauseSpec] = ()
    receivers: Mapping[str, ReceiverKind] = {}
    """By the word that starts their URLs."""
    metrics: Sequence[MetricRow] = ()
    """They outrank the built-in names, and those of `[[input.metrics]]` outrank them."""
    watch: Sequence[str] = ()
    """As `input.watch`, for the series that its causes of the family METRIC read."""
