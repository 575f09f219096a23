"""Why a subject did not page, within a stretch of time."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct

from stallwatch.destinations.text import moment_words
from stallwatch.schemas.phrases import duration, percent
from stallwatch.schemas.records import System
from stallwatch.web.catalogue import charts
from stallwatch.web.close_calls import CloseCall
from stallwatch.web.summary import SubjectSummary, silenced
from stallwatch.web.traces import Trace

CAVEAT = "caveat"  # stands for the detector of an episode in which data was doubted
ALSO_NEEDED = {
    "wait": "a backlog must also be no habit of this queue, and not about to drain",
    "stall": "a pause must also outlast the jobs that are held, and be no habit of this queue",
    "failing": "there must also be more failures than chance and this queue's past explain",
    "behind": "replicas must also have stopped catching up",
    "memory": "it must also be growing, or have been killed",
}
"""By chart, what a symptom takes besides crossing the limit."""


class Episode(Struct, gc=False):
    """Steps in a row in which one detector found its symptom."""

    detector: str
    start: float
    end: float
    text: str  # at its start


def reasons(
    summary: SubjectSummary, trace: Trace, calls: Sequence[CloseCall], episodes: Sequence[Episode]
) -> Iterator[str]:
    """The trace, its close calls and the episodes are all of the one stretch."""
    yield from silenced(summary.policy)
    if summary.dead_letter_of is not None:
        yield "It is a dead-letter queue: its growth pages under the queue that feeds it."
    if not len(trace.times):
        yield "It had no data then."
        return
    for episode in sorted({e.detector: e for e in episodes}.values(), key=lambda e: e.start):
        lasted = episode.end - episode.start
        length = f", and for {duration(lasted)}" if lasted else ""
        verb = "Noted" if episode.detector == CAVEAT else "Found"
        yield f"{verb} at {_moment(episode.start)}{length}: {episode.text}"
    episodes = [each for each in episodes if each.detector != CAVEAT]
    if summary.subject.system == System.METRIC:
        if not any(call.chart == "novelty" for call in calls):
            yield "It was too short to judge, or never changed: the first day only teaches."
        if summary.policy.severity is None:
            yield "An unusual series is only noted, unless the settings give it a severity."
        return
    for call in calls:
        over = call.over
        if over and not any(each.start <= over[1] and each.end >= over[0] for each in episodes):
            yield _held_back(call, trace.within(*over), summary.policy.pause)
    if not episodes and not any(call.over for call in calls):
        nearest = f" It reached {percent(calls[0].share)} of its nearest limit." if calls else ""
        yield f"No detector found a symptom.{nearest}"


def _held_back(call: CloseCall, over: Trace, pause: float) -> str:
    chart, lasted = charts().drawings[call.chart], over.times[-1] - over.times[0]
    (limit,) = chart.limit.values()
    said = (
        f'From {_moment(over.times[0])}, "{chart.lines[call.line]}" was past "{limit}" for'
        f" {duration(lasted) if lasted else 'one step'}"
    )
    if call.chart == "wait" and call.line == "age":
        if _typical(over, "waiting") == 0:
            return (
                f"{said}, but nothing was waiting to be picked up. Age alone does not page: it"
                " can count a message that is in flight, delayed or being retried."
            )
        if (wait := _typical(over, "wait")) is not None and wait < call.limit:
            return (
                f"{said}, but new work waited only about {duration(wait)}. One old message is no"
                " backlog."
            )
    if lasted < pause:
        return f"{said}. A symptom must last {duration(pause)}."
    return f"{said}. That is not enough: {ALSO_NEEDED.get(call.chart, 'its detector asks more')}."


def _typical(trace: Trace, reading: str) -> float | None:
    values = trace.columns[reading]
    return None if np.isnan(values).all() else float(np.nanmedian(values))


def _moment(at: float) -> str:
    return moment_words(datetime.fromtimestamp(at, UTC))
