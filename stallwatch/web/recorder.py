"""Follows a replay, and makes its report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf

from msgspec import msgpack

from stallwatch.schemas.incident import Incident
from stallwatch.schemas.policy import MINUTE, Policy
from stallwatch.schemas.records import Subject
from stallwatch.series.metric import MetricHistory
from stallwatch.series.queue.names import source_names
from stallwatch.series.queue.past import QueuePast
from stallwatch.shards.subject_state import SubjectState
from stallwatch.tuning.score import Fault, Score
from stallwatch.web.document import Plain, document, page_of, stories
from stallwatch.web.page import page
from stallwatch.web.readings import Readings
from stallwatch.web.remote import Sightings
from stallwatch.web.scorecard import scorecard
from stallwatch.web.sighting import Sighting, sight
from stallwatch.web.thinning import Detail, thin
from stallwatch.web.traces import Traces

MOST_BYTES = 4_900_000
MOST_INCIDENTS, MOST_SUBJECTS = 3_000, 20_000
# Points, over all subjects, that usually fit; and the most that one chart can show.
OVERALL_POINTS, MOST_OVERALL = 90_000, 1_500
DETAIL_POINTS, MOST_DETAIL = 45_000, 360
FEWEST_POINTS = 12
AROUND = 20 * MINUTE
NEAR = 0.25  # of a limit: a call that is worth a closer look
LATE = 2.5  # intervals between two steps, beyond which a sample is missing and not merely late

Story = list[Incident]
Step = tuple[Subject, float, float, Readings]
Windows = defaultdict[Subject, list[tuple[float, float]]]


class Recorder:
    kind = "report"

    def __init__(self) -> None:
        self.sightings: dict[Subject, Sighting] = {}
        self.traces = Traces()

    def tap(self, watch: SubjectState, policy: Policy) -> None:
        self.traces.add(*_step(self.sightings, watch, policy))

    def merge(self, notes: bytes) -> None:
        sightings, steps = msgpack.decode(notes, type=tuple[list[Sighting], list[Step]])
        self.sightings |= {seen.subject: seen for seen in sightings}
        for step in steps:
            self.traces.add(*step)

    def render(self, messages: Sequence[Incident], score: Score | None = None) -> bytes:
        """With as much detail as fits. What pages is the last to be left out."""
        told, scale = stories(messages), 1.0
        headlines = [paged for story in told if (paged := page_of(story))]
        while True:
            html = page("stallwatch report", self._data(told, score, scale), headlines)
            if len(html) <= MOST_BYTES:
                return html
            scale *= 0.85 * MOST_BYTES / len(html)

    def close(self) -> None:
        self.traces.close()

    def _data(self, told: list[Story], score: Score | None, scale: float) -> Plain:
        room = min(1, 5 * scale)
        most = int(MOST_INCIDENTS * room)
        shown = sorted(told, key=lambda story: not page_of(story))[:most]
        shown.sort(key=lambda story: story[0].at)
        missed = score.missed[:most] if score else []
        windows, dead_letters = self._windows(shown, missed), self._dead_letter_queues()
        for pile, source in dead_letters.items():
            if source in windows:
                windows[pile] += windows[source]
        quiet = sorted(self.sightings.keys() - windows, key=lambda s: (-self._nearness(s), s))
        subjects = [*sorted(windows), *quiet[: int(MOST_SUBJECTS * room)]]
        data = document(shown, subjects, self.sightings)
        places = {subject: place for place, subject in enumerate(subjects)}
        for subject, plain, drawn in zip(
            subjects, data["subjects"], self._drawn(subjects, windows, scale), strict=True
        ):
            if seen := self.sightings.get(subject):
                plain |= {"trace": drawn, "reasons": list(seen.reasons()), "calls": _calls(seen)}
            if subject in dead_letters:
                plain["source"] = places.get(dead_letters[subject])
        times = [at for seen in self.sightings.values() for at in (seen.first, seen.at)]
        times += [story[-1].at.timestamp() for story in told]
        return data | {
            "first": min(times, default=0),
            "last": max(times, default=0),
            "pages": sum(bool(page_of(story)) for story in told),
            "incidentCount": len(told),
            "subjectCount": len(windows) + len(quiet),
            "score": score and scorecard(score, subjects, most),
        }

    def _windows(self, shown: list[Story], missed: list[Fault]) -> Windows:
        """The stretches that a reader will look at closely."""
        windows: Windows = defaultdict(list)
        for story in shown:
            main, last = page_of(story) or story[0], story[-1]
            seen, onset = self.sightings.get(main.subject), main.started_at.timestamp()
            end = seen.at if seen and last.status != "resolved" else last.at.timestamp()
            windows[main.subject].append(_around(onset, end))
            if end - main.at.timestamp() > 6 * AROUND:
                windows[main.subject].append(_around(onset, main.at.timestamp()))
        for fault in missed:
            for subject in filter(fault.label.names, self.sightings):
                windows[subject].append(_around(fault.label.start, fault.label.end))
        return windows

    def _drawn(self, subjects: list[Subject], windows: Windows, scale: float) -> Iterator[object]:
        """The first subjects, which matter most, are the last to lose their charts."""
        calls = [s for s in subjects if s not in windows and self._nearness(s) >= NEAR]
        overall, detail = scale * OVERALL_POINTS, scale * DETAIL_POINTS
        points = min(MOST_OVERALL, max(FEWEST_POINTS, overall / max(1, len(subjects))))
        # A close call gets a third of what an incident does.
        fine = detail / max(1, sum(map(len, windows.values())) + len(calls) / 3)
        for place, subject in enumerate(subjects):
            seen = self.sightings.get(subject)
            if seen is None or place * FEWEST_POINTS > overall:
                yield None
                continue
            details: list[Detail] = [(*w, min(MOST_DETAIL, fine)) for w in windows.get(subject, ())]
            if self._nearness(subject) >= NEAR:
                at = seen.closest()[0].at
                details.append((*_around(at, at), min(MOST_DETAIL, fine / 3)))
            yield thin(self.traces.read(subject), points, details)

    def _nearness(self, subject: Subject) -> float:
        return max((call.share for call in self.sightings[subject].calls.values()), default=-inf)

    def _dead_letter_queues(self) -> dict[Subject, Subject]:
        """With the queue that feeds each."""
        feeders: dict[Subject, Subject] = {}
        for subject, seen in self.sightings.items():
            for name in source_names(seen.dead_letter_of) if seen.dead_letter_of else ():
                if (source := Subject(subject.system, subject.cluster, name)) in self.sightings:
                    feeders.setdefault(subject, source)
        return dict(sorted(feeders.items()))


class RemoteRecorder:
    def __init__(self) -> None:
        self._sightings = Sightings()
        self._steps: list[Step] = []

    def tap(self, watch: SubjectState, policy: Policy) -> None:
        self._steps.append(_step(self._sightings, watch, policy))

    def notes(self, clock: float) -> bytes:
        steps, self._steps = self._steps, []
        return msgpack.encode((self._sightings.changes(), steps), enc_hook=float)


def _step(sightings: dict[Subject, Sighting], watch: SubjectState, policy: Policy) -> Step:
    seen, history = sight(sightings, watch, policy), watch.history
    if history.has_own_steps and isinstance(history, QueuePast):
        reach = history.now.start
    elif isinstance(history, MetricHistory):
        reach = seen.at - LATE * history.interval
    else:
        reach = seen.at - LATE * max(watch.aligner.interval, policy.pause / 10)
    return watch.subject, reach, seen.at, seen.latest


def _around(start: float, end: float) -> tuple[float, float]:
    """The page's script opens an incident's charts on the same stretch."""
    margin = max(AROUND, (end - start) / 3)
    return start - margin, end + margin


def _calls(seen: Sighting) -> list[Plain]:
    return [
        {"chart": call.chart, "line": call.line, "at": call.at, "over": round(call.longest_over)}
        | {name: float(f"{getattr(call, name):.5g}") for name in ("value", "limit", "share")}
        for call in seen.closest()
    ]
