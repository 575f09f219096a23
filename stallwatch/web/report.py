"""A replay's report, with as much detail as fits. What pages is the last to be left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf

from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import listing
from stallwatch.schemas.policy import MINUTE
from stallwatch.schemas.records import ALL_QUEUES, Action, Subject
from stallwatch.tuning.score import Fault, Score
from stallwatch.web.close_calls import CloseCall, close_calls
from stallwatch.web.document import Messages, Plain, by_incident, document, page_of
from stallwatch.web.episodes import NEAR
from stallwatch.web.page import page
from stallwatch.web.reasons import reasons
from stallwatch.web.recorder import Recorder
from stallwatch.web.scorecard import scorecard
from stallwatch.web.summary import dead_letter_queues
from stallwatch.web.thinning import Detail, thin
from stallwatch.web.traces import Trace

MOST_BYTES = 4_900_000
MOST_INCIDENTS, MOST_SUBJECTS = 3_000, 20_000
# Points, over all subjects, that usually fit; and the most that one chart can show.
OVERALL_POINTS, MOST_OVERALL = 90_000, 1_500
DETAIL_POINTS, MOST_DETAIL = 45_000, 360
FEWEST_POINTS = 12
AROUND = 20 * MINUTE

Windows = defaultdict[Subject, list[tuple[float, float]]]


def render(
    recorder: Recorder,
    messages: Sequence[Incident],
    score: Score | None = None,
    markers: Sequence[Action] = (),
) -> bytes:
    report, scale = _Report(recorder, by_incident(messages), score, markers), 1.0
    headlines = [paged for incident in report.incidents if (paged := page_of(incident))]
    while len(html := page("stallwatch report", report.data(scale), headlines)) > MOST_BYTES:
        scale *= 0.85 * MOST_BYTES / len(html)
    return html


class _Report:
    def __init__(
        self,
        recorder: Recorder,
        incidents: list[Messages],
        score: Score | None,
        markers: Sequence[Action],
    ) -> None:
        self.incidents, self._score, self._markers = incidents, score, markers
        self._recorder, self._summaries = recorder, recorder.summaries
        self._paged = {page.subject for each in incidents if (page := page_of(each))}
        self._why = {subject: self._explain(subject, -inf, inf) for subject in self._summaries}
        self._culprits = defaultdict[Subject, set[str]](set)  # that are kinds of job
        for message in (message for incident in incidents for message in incident):
            if recorder.kinds.has(message.subject, culprit := message.facts.get("culprit")):
                self._culprits[message.subject].add(str(culprit))

    def data(self, scale: float) -> Plain:
        room = min(1, 5 * scale)
        most = int(MOST_INCIDENTS * room)
        shown = sorted(self.incidents, key=lambda incident: not page_of(incident))[:most]
        shown.sort(key=lambda incident: incident[0].at)
        windows = self._windows(shown, self._score.missed[:most] if self._score else [])
        for pile, source in dead_letter_queues(self._summaries).items():
            if source in windows:
                windows[pile] += windows[source]
        quiet = sorted(self._summaries.keys() - windows, key=lambda s: (-self._nearness(s), s))
        subjects = [*sorted(windows), *quiet[: int(MOST_SUBJECTS * room)]]
        data = document(shown, subjects, self._summaries, self._markers)
        drawn = self._drawn(subjects, windows, scale)
        for subject, plain, traces in zip(subjects, data["subjects"], drawn, strict=True):
            plain |= traces | self._why.get(subject, {})
        times = [at for each in self._summaries.values() for at in (each.first, each.at)]
        times += [incident[-1].at.timestamp() for incident in self.incidents]
        return data | {
            "first": min(times, default=0),
            "last": max(times, default=0),
            "pages": sum(bool(page_of(incident)) for incident in self.incidents),
            "incidentCount": len(self.incidents),
            "subjectCount": len(windows) + len(quiet),
            "score": self._score and scorecard(self._score, subjects, most, self._explain),
        }

    def _explain(self, subject: Subject, start: float, end: float) -> Plain:
        """Why it did not page for what it did in that time."""
        if (summary := self._summaries.get(subject)) is None:
            return {}
        if paged := self._paged_within(subject):
            total = "This is the total of its queues, which page for themselves"
            return {"reasons": [f"{total}, as {listing(paged)} did."], "calls": []}
        end += summary.policy.pause  # a symptom is found that much later
        trace = self._recorder.traces.read(subject).within(start, end)
        calls = close_calls(trace)
        episodes = list(self._recorder.episodes[subject].telling(start, end))
        why = reasons(summary, episodes, calls[0].share if calls else None)
        return {
            "reasons": [
                *summary.silenced(),
                *(why if len(trace.times) else ["It had no data then."]),
            ],
            "calls": list(map(_call, calls)),
        }

    def _paged_within(self, total: Subject) -> list[str]:
        if total.name != ALL_QUEUES or total in self._paged:
            return []
        place = total.system, total.cluster
        return sorted(each.name for each in self._paged if (each.system, each.cluster) == place)

    def _windows(self, shown: list[Messages], missed: list[Fault]) -> Windows:
        """The stretches that a reader will look at closely."""
        windows: Windows = defaultdict(list)
        for incident in shown:
            main, last = page_of(incident) or incident[0], incident[-1]
            subject, onset = main.subject, main.started_at.timestamp()
            summary = self._summaries.get(subject)
            end = summary.at if summary and last.status != "resolved" else last.at.timestamp()
            stretches = [_around(onset, end)]
            if end - main.at.timestamp() > 6 * AROUND:
                stretches.append(_around(onset, main.at.timestamp()))
            total = Subject(subject.system, subject.cluster, ALL_QUEUES)  # it may hold the proof
            for each in {subject, *(self._summaries.keys() & {total})}:
                windows[each] += stretches
        for fault in missed:
            for subject in filter(fault.label.names, self._summaries):
                windows[subject].append(_around(fault.label.start, fault.label.end))
        return windows

    def _drawn(self, subjects: list[Subject], windows: Windows, scale: float) -> Iterator[Plain]:
        """The first subjects, which matter most, are the last to lose their charts."""
        calls = [s for s in subjects if s not in windows and self._nearness(s) >= NEAR]
        overall, detail = scale * OVERALL_POINTS, scale * DETAIL_POINTS
        points = min(MOST_OVERALL, max(FEWEST_POINTS, overall / max(1, len(subjects))))
        # A close call gets a third of what an incident does.
        fine = detail / max(1, sum(map(len, windows.values())) + len(calls) / 3)
        for place, subject in enumerate(subjects):
            if subject not in self._summaries or place * FEWEST_POINTS > overall:
                yield {}
                continue
            details: list[Detail] = [(*w, min(MOST_DETAIL, fine)) for w in windows.get(subject, ())]
            if self._nearness(subject) >= NEAR:
                at = self._why[subject]["calls"][0]["at"]
                details.append((*_around(at, at), min(MOST_DETAIL, fine / 3)))
            trace = self._recorder.traces.read(subject)
            parts = [
                p | {"trace": thin(t, points, details)} for p, t in self._parts(subject, trace)
            ]
            episodes = self._recorder.episodes[subject].greatest(int(points / FEWEST_POINTS))
            yield {"trace": thin(trace, points, details), "parts": parts, "episodes": episodes}

    def _parts(self, subject: Subject, whole: Trace) -> Iterator[tuple[Plain, Trace]]:
        """The traces that it has besides its own: of the kinds to blame, and of its rules."""
        recorder, window = self._recorder, self._summaries[subject].policy.pause
        for kind in sorted(self._culprits.get(subject, ())):
            yield {"name": kind, "kind": True}, recorder.kinds.read(subject, kind, whole, window)
        for rule in recorder.rules.get(subject, ()):
            yield {"name": rule.metric}, recorder.rule_traces.read((subject, rule))

    def _nearness(self, subject: Subject) -> float:
        return next((call["share"] for call in self._why[subject]["calls"]), -inf)


def _around(start: float, end: float) -> tuple[float, float]:
    """The page's script opens an incident's charts on the same stretch."""
    margin = max(AROUND, (end - start) / 3)
    return start - margin, end + margin


def _call(call: CloseCall) -> Plain:
    over = round(call.over[1] - call.over[0]) if call.over else 0
    numbers = {name: float(f"{getattr(call, name):.5g}") for name in ("value", "limit", "share")}
    return {"chart": call.chart, "line": call.line, "at": call.at, "over": over} | numbers
