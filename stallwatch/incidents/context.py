"""Unusual series as context for the incidents that began with them."""

from msgspec.structs import replace

from stallwatch.detectors.unusual_metric import Unusual
from stallwatch.incidents.state import IncidentState
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import System

NEAR = 15 * MINUTE  # a step of the series, and the time that a backlog takes to show
MOST_CONTEXT = 3


def add_context(incident: IncidentState, unusual: list[IncidentState]) -> bool:
    """Give an incident the series that turned unusual near its onset. True for its first ones."""
    if incident.subject.system in (System.METRIC, System.MONITOR):
        return False
    had_none = not incident.context
    for other in sorted(
        unusual, key=lambda other: (abs(other.since - incident.since), other.subject)
    ):
        name, finding = other.subject.name, other.findings[0]
        if finding.detector != Unusual.detector:
            continue
        if abs(finding.since - incident.since) <= NEAR and len(incident.context) < MOST_CONTEXT:
            text = f"{name} turned unusual at about the same time. {finding.text}"
            incident.context.setdefault(name, replace(finding, text=text))
    return had_none and bool(incident.context)
