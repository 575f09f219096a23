"""The running service's page: its incidents, each subject's state, and the sources."""

import time
from collections import deque
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from msgspec import msgpack
from msgspec.structs import replace

from stallwatch.schemas.incident import Incident
from stallwatch.schemas.packed import Packed
from stallwatch.schemas.policy import DAY, HOUR, MINUTE, Policy
from stallwatch.schemas.records import Action, Subject
from stallwatch.series.aligner import FURTHEST_BEHIND
from stallwatch.series.queue.past import QueuePast
from stallwatch.shards.subject_state import GONE, SubjectState
from stallwatch.web.document import Messages, document, page_of, plain_message
from stallwatch.web.explanation import Explanation, explanation
from stallwatch.web.moments import Moments, Series, most_moments
from stallwatch.web.page import page
from stallwatch.web.readings import of_kind
from stallwatch.web.sizing import sizing
from stallwatch.web.summary import (
    SubjectSummary,
    Summaries,
    reach,
    rule_readings,
    summarise,
)

STALE = FURTHEST_BEHIND + 10 * MINUTE
CALM_UPDATES_A_SECOND = 50  # a summary costs much of what judging the step did
OLDEST_NUMBERS = 10 * MINUTE  # of a calm subject in a large fleet
MOST_UPDATES = 50  # kept of one incident, besides its first message and its page
MOST_RESOLVED = 100
MOST_KINDS = 3  # of one queue, with charts of their own


class Status:
    """The dataflow's threads feed it, and any other may render it."""

    kind = "status"

    def __init__(
        self, published: Iterable[Incident] = (), now: Callable[[], float] = time.time
    ) -> None:
        """`published` is the last message of each incident from before it started."""
        self._now = now
        self._summaries: Summaries = {}
        self._moments: dict[Subject, Moments] = {}
        self._troubled: set[Subject] = set()
        self._open = dict[str, Messages]()
        self._resolved = deque[Messages](maxlen=MOST_RESOLVED)
        self._swept = 0.0
        self.take(published, 0)

    def is_wanted(self, subject: Subject, at: float) -> bool:
        """Such a step follows the one before it without a gap."""
        summary = self._summaries.get(subject)
        if summary is None or self._is_due(summary, False, at, self._now()):
            return True
        summary.stepped = at
        return False

    def tap(self, state: SubjectState, policy: Policy) -> None:
        at, summary, now = state.at or 0, self._summaries.get(state.subject), self._now()
        is_troubled = bool(state.findings) or state.history.troubled_since(policy) is not None
        if summary is not None:
            was_skipped = summary.stepped > summary.at and not summary.is_troubled
            if reach(state, policy) > summary.stepped:
                summary.resumed = at
            summary.stepped = at
            summary.troubled_at = at if is_troubled else summary.troubled_at
            if not self._is_due(summary, bool(state.findings), at, now):
                return
            if is_troubled and was_skipped:  # a line from long before would date the onset early
                summary.resumed = at
        summary, latest = summarise(self._summaries, state, policy)
        summary.latest = Packed.of(latest)
        summary.troubled_at = at if is_troubled else summary.troubled_at
        summary.updated, summary.stepped, summary.parts = now, at, _parts(state, policy)
        if isinstance(queue := state.history, QueuePast) and queue.dead_letter_of is None:
            summary.sizing = Packed.of(sizing(queue, policy, latest["wait"]))
        self._remember(summary)

    def _is_due(self, summary: SubjectSummary, has_findings: bool, at: float, now: float) -> bool:
        """While the service catches up, only a few of the old steps are worth the time."""
        if has_findings != bool(summary.judgement.findings):
            return True
        if at < now - STALE:
            kept = DAY / most_moments(len(self._summaries))  # more a day would soon give way
            return at >= summary.at + max(kept, OLDEST_NUMBERS if at > now - DAY else HOUR)
        if summary.is_troubled or at >= summary.at + OLDEST_NUMBERS:
            return True
        pause = len(self._summaries) // CALM_UPDATES_A_SECOND
        return at >= summary.at + pause and not (pause and now < summary.updated + pause)

    def _remember(self, summary: SubjectSummary) -> None:
        """Those in trouble share as much room again, so a large fleet keeps their onsets."""
        (self._troubled.add if summary.is_troubled else self._troubled.discard)(summary.subject)
        sharers = self._troubled if summary.is_troubled else self._summaries
        self._moments.setdefault(summary.subject, Moments()).add(summary, len(sharers))

    def merge(self, notes: bytes) -> None:
        for summary in msgpack.decode(notes, type=list[SubjectSummary]):
            self._summaries[summary.subject] = summary
            self._remember(summary)

    def take(self, published: Iterable[Incident], clock: float) -> None:
        """`clock` is how far detection has come."""
        for message in published:
            messages = [*self._open.get(message.id, ()), message]
            kept = (messages[0], page_of(messages), *messages[-MOST_UPDATES:])
            self._open[message.id] = list({each.seq: each for each in kept if each}.values())
            if message.status == "resolved":
                self._resolved.append(self._open.pop(message.id))
        if clock > self._swept + HOUR:  # pods come and go, and must not pile up
            self._swept = clock
            for subject, summary in self._summaries.copy().items():
                if summary.at < clock - GONE:
                    del self._summaries[subject]
                    self._moments.pop(subject, None)
                    self._troubled.discard(subject)

    def summaries(self) -> Summaries:
        return self._summaries.copy()

    def current(self, unreachable: Container[Subject]) -> Summaries:
        """Those whose numbers can be taken for the present."""
        oldest, summaries = self._now() - STALE, self.summaries().items()
        return {s: each for s, each in summaries if each.at >= oldest and s not in unreachable}

    def series(self, subject: Subject) -> Series:
        return self._moments.get(subject, Moments()).series()

    def explain(self, subject: Subject, at: float) -> Explanation | None:
        summary, moments = self._summaries.get(subject), self._moments.get(subject)
        if not (summary and moments and (moment := moments.as_of(at))):
            return None
        incidents = [*self._resolved.copy(), *self._open.copy().values()]
        told = [m for messages in incidents for m in messages if m.at.timestamp() <= at]
        return explanation(summary, moment, moments.episodes(), told)

    def render(
        self,
        sources: Mapping[str, str | None],
        warning: str | None,
        unreachable: Container[Subject] = (),
        markers: Sequence[Action] = (),
        as_now: Callable[[list[Incident]], list[Incident]] = list,
        also: Incident | None = None,
    ) -> bytes:
        """`sources` holds what is wrong with each, if anything; `warning`, with the service.

        `as_now` gives open incidents their present numbers, and `also` is one that must be listed.
        """
        now, summaries = self._now(), self._summaries.copy()
        still_open = sorted(self._open.copy().values(), key=lambda m: (not page_of(m), m[0].at))
        incidents = [*still_open, *self._resolved.copy()]
        if also and all(messages[0].id != also.id for messages in incidents):
            incidents.append([also])
        present = as_now([messages[-1] for messages in still_open])
        latest = {message.subject: message for message in present}
        subjects = sorted(summaries.keys() | {messages[0].subject for messages in incidents})
        data = document(incidents, subjects, summaries, markers)
        for plain, message in zip(data["incidents"], present, strict=False):
            plain["now"] = plain_message(message)
        for subject, plain in zip(subjects, data["subjects"], strict=True):
            summary, is_cut_off = summaries.get(subject), subject in unreachable
            plain["state"] = _state(summary, latest.get(subject), is_cut_off, now)
            plain |= {"now": summary.latest.unpacked(), "cutOff": is_cut_off} if summary else {}
        health = [{"name": name, "problem": problem} for name, problem in sources.items()]
        data |= {"first": now, "last": now, "live": {"sources": health, "warning": warning}}
        return page("stallwatch status", data, present)


class RemoteStatus(Status):
    def __init__(self, now: Callable[[], float] = time.time) -> None:
        super().__init__(now=now)
        self._outgoing: list[SubjectSummary] = []

    def _remember(self, summary: SubjectSummary) -> None:
        self._outgoing.append(replace(summary))  # the first process keeps them

    def notes(self, clock: float) -> bytes:
        self.take((), clock)
        outgoing, self._outgoing = self._outgoing, []
        return msgpack.encode(outgoing, enc_hook=float)


def _parts(state: SubjectState, policy: Policy) -> Packed:
    """Named as in `kind/Resize/failing`."""
    parts = {f"rule/{rule.metric}": readings for rule, readings in rule_readings(state, policy)}
    if isinstance(queue := state.history, QueuePast):
        blamed = (f.details.get(key) for f in state.findings for key in ("culprit", "slow_kind"))
        kinds = [kind for kind in blamed if isinstance(kind, str)] + list(queue.failures.kinds)
        parts |= {f"kind/{kind}": of_kind(queue, kind) for kind in kinds[:MOST_KINDS]}
    return Packed.of(
        {f"{part}/{name}": n for part, own in parts.items() for name, n in own.items()}
    )


def _state(
    summary: SubjectSummary | None, incident: Incident | None, is_cut_off: bool, now: float
) -> str:
    if incident and not (is_cut_off and incident.severity == "info"):
        return incident.severity
    if is_cut_off:
        return "unknown"
    if summary is None or summary.at < now - STALE:
        return "stale"
    return "symptom" if summary.symptoms else "quiet"
