"""The running service's page: open incidents, each subject's state, and the sources."""

import time
from collections.abc import Callable, Iterable, Mapping

from msgspec import msgpack

from stallwatch.schemas.incident import Incident
from stallwatch.schemas.policy import HOUR, MINUTE, Policy
from stallwatch.schemas.records import Subject
from stallwatch.series.aligner import FURTHEST_BEHIND
from stallwatch.shards.subject_state import GONE, SubjectState
from stallwatch.web.document import Plain, document, page_of
from stallwatch.web.page import page
from stallwatch.web.readings import Readings
from stallwatch.web.remote import Sightings
from stallwatch.web.sighting import Sighting, sight

STALE = FURTHEST_BEHIND + 10 * MINUTE
CALM_SIGHTINGS_A_SECOND = 50  # a sighting costs much of what judging the step did
OLDEST_NUMBERS = 10 * MINUTE  # of a calm subject in a large fleet
MOST_UPDATES = 50  # kept of one incident, besides its first message and its page


class Status:
    """The dataflow's threads feed it, and any other may render it."""

    kind = "status"

    def __init__(
        self, still_open: Iterable[Incident] = (), now: Callable[[], float] = time.time
    ) -> None:
        self._now = now
        self._sightings: dict[Subject, Sighting] = {}
        self._open = {message.id: [message] for message in still_open}
        self._swept = 0.0

    def tap(self, watch: SubjectState, policy: Policy) -> None:
        """While the service catches up, only a few of the old steps are worth the time."""
        at, seen, now = watch.at or 0, self._sightings.get(watch.subject), self._now()
        if seen is not None:
            if at < now - STALE and at < seen.at + HOUR:
                return
            if not (watch.findings or seen.symptoms) and at < seen.at + OLDEST_NUMBERS:
                pause = len(self._sightings) // CALM_SIGHTINGS_A_SECOND
                if at < seen.at + pause or (pause and now < seen.noted + pause):
                    return
        seen = sight(self._sightings, watch, policy)
        seen.latest, seen.noted = _known(seen.latest), now

    def merge(self, notes: bytes) -> None:
        self._sightings |= {s.subject: s for s in msgpack.decode(notes, type=list[Sighting])}

    def take(self, messages: Iterable[Incident], clock: float) -> None:
        """What was published, and how far detection has come."""
        for message in messages:
            if message.status == "resolved":
                self._open.pop(message.id, None)
                continue
            story = [*self._open.get(message.id, ()), message]
            kept = (story[0], page_of(story), *story[-MOST_UPDATES:])
            self._open[message.id] = list({each.seq: each for each in kept if each}.values())
        if clock > self._swept + HOUR:  # pods come and go, and must not pile up
            self._swept = clock
            for subject, seen in self._sightings.copy().items():
                if seen.at < clock - GONE:
                    del self._sightings[subject]

    def render(self, sources: Mapping[str, str | None], warning: str | None) -> bytes:
        """`sources` holds what is wrong with each, if anything; `warning`, with the service."""
        now, sightings = self._now(), self._sightings.copy()
        stories = sorted(self._open.copy().values(), key=lambda s: (not page_of(s), s[0].at))
        latest = {story[0].subject: story[-1] for story in stories}
        subjects = sorted(sightings.keys() | latest.keys())
        data = document(stories, subjects, sightings)
        for subject, plain in zip(subjects, data["subjects"], strict=True):
            plain |= _standing(sightings.get(subject), latest.get(subject), now)
        health = [{"name": name, "problem": problem} for name, problem in sources.items()]
        data |= {"first": now, "last": now, "live": {"sources": health, "warning": warning}}
        return page("stallwatch status", data, [story[-1] for story in stories])


class RemoteStatus(Status):
    def __init__(self) -> None:
        super().__init__()
        self._sightings = self._outgoing = Sightings()

    def notes(self, clock: float) -> bytes:
        self.take((), clock)
        return msgpack.encode(self._outgoing.changes(), enc_hook=float)


def _known(latest: Readings) -> Readings:
    return {name: value for name, value in latest.items() if value is not None}


def _standing(seen: Sighting | None, incident: Incident | None, now: float) -> Plain:
    if incident:
        state: str = incident.severity
    elif seen is None or seen.at < now - STALE:
        state = "stale"
    else:
        state = "symptom" if seen.symptoms else "quiet"
    if seen is None:
        return {"state": state}
    return {
        "state": state,
        "now": _known(seen.latest),
        "reasons": [*seen.silenced(), *seen.symptoms],
    }
