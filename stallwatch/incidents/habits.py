"""How far an episode went, and whether another is like one that a person called normal."""

from collections.abc import Mapping
from math import sqrt

from stallwatch.detectors.queue.zero_throughput import ZeroThroughput
from stallwatch.detectors.threshold import Threshold
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.findings import Report
from stallwatch.schemas.incident import STOPS
from stallwatch.schemas.phrases import duration, number
from stallwatch.schemas.records import Peak

MARGIN = 1.5  # as for learned pauses: half as much again is not yet another thing
# A subject has one cause at a time, so these could hide behind one that was taught.
NEVER_IMPLIED = frozenset({ZeroThroughput.detector, Threshold.detector})
Peaks = dict[str, Peak]


def peak_of(report: Report, verdict: Verdict, onsets: Mapping[str, float]) -> Peak:
    """Of one moment. What piles up in a stop depends on the traffic, so only its time counts."""
    culprit = verdict.facts.get("culprit")
    return Peak(
        report.subject,
        verdict.cause,
        seconds=max(0.0, report.at - onsets.get(verdict.cause, verdict.since)),
        size=0.0 if verdict.cause in STOPS else float(verdict.size),
        culprits=(str(culprit),) if culprit else (),
        symptoms=tuple(sorted(NEVER_IMPLIED & {each.detector for each in report.findings})),
    )


def key_of(peak: Peak) -> str:
    return "\0".join((peak.subject.system, peak.subject.cluster, peak.subject.name, peak.cause))


def add_peak(peaks: Peaks, peak: Peak) -> None:
    old = peaks.get(key := key_of(peak), peak)
    peaks[key] = Peak(
        peak.subject,
        peak.cause,
        max(old.seconds, peak.seconds),
        max(old.size, peak.size),
        tuple(dict.fromkeys(old.culprits + peak.culprits))[:10],
        tuple(dict.fromkeys(old.symptoms + peak.symptoms)),
    )


def is_like(seen: Peak, taught: Peak) -> bool:
    return (
        seen.seconds <= MARGIN * taught.seconds
        and seen.size <= _most_size(taught)
        and {*seen.culprits} <= {*taught.culprits}
        and {*seen.symptoms} <= {*taught.symptoms}
    )


def _most_size(taught: Peak) -> float:
    """A small count varies by chance alone, by two standard errors. A share is no count."""
    chance = 2 * sqrt(taught.size) if taught.size >= 1 else 0
    return max(MARGIN * taught.size, taught.size + chance)


def limits_words(taught: Peak) -> str:
    text = (
        f"{taught.cause} on {taught.subject.name} will not page until it has lasted "
        f"{duration(MARGIN * taught.seconds)} (this one: {duration(taught.seconds)})"
    )
    if taught.size:
        text += f", or its size passes {number(_most_size(taught))} ({number(taught.size)})"
    return f"{text}."
