"""Fits the dataflow's messages to what has been published, subject by subject.

What is news was decided in `incidents`. But after a crash the dataflow does its last moments
again, perhaps otherwise, and after a loss of state it knows nothing. What was published stands.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import groupby
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stallwatch.destinations.journal import RESOLVED_KEPT, Journal
from stallwatch.destinations.read_back import ReadBack
from stallwatch.incidents.state import worst
from stallwatch.schemas.findings import Facts
from stallwatch.schemas.incident import SEVERITIES, Advice, Incident
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards.policies import policy_for

PAUSES_TO_RELEARN = 4  # a source without history needs a few before it can show a fault again

Held = Mapping[str, Subject]
"""The incidents that are open in the dataflow, by its own ids."""


class View(NamedTuple):
    """Where the dataflow stands, after a batch."""

    held: Held
    clock: float
    is_caught_up: bool
    sees_all: bool  # it is caught up, and every source answers
    settings: Settings


class Draft(Struct):
    """A message of the dataflow, whose id and seq are not yet those that will be published."""

    message: Incident
    leader: Subject | None  # that of its `caused_by`


def drafts(messages: list[Incident], held: Held) -> list[Draft]:
    subjects = {**held, **{each.id: each.subject for each in messages}} if messages else {}
    # Within a tick, a subject's old incident ends before its next opens.
    ordered = sorted(messages, key=lambda each: (each.at, each.subject, each.status != "resolved"))
    return [Draft(each, subjects.get(str(each.facts.get("caused_by")))) for each in ordered]


class Reconciler:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._open: dict[Subject, dict[str, Incident]] = {}  # by id: one, or else duplicates
        self._ended: dict[Subject, Incident] = {}  # the last resolve
        self._lost_since: dict[str, float] = {}
        self.track(journal.incidents())

    def take(self, messages: list[Incident], view: View) -> list[Incident]:
        """Returns what it has entered in the journal."""
        published = self.publish(drafts(messages, view.held))
        if math.isfinite(view.clock):
            published += self.end_duplicates(view.clock)
            published += self.end_lost(self.lost(view.held) if view.sees_all else [], view)
        return published

    def track(self, published: Iterable[Incident]) -> None:
        """Takes messages that have entered the journal."""
        for message in published:
            self._track(message)

    def _track(self, message: Incident) -> None:
        subject = message.subject
        by_id = self._open.setdefault(subject, {})
        by_id[message.id] = message
        if message.status != "resolved":
            return
        del by_id[message.id]
        if not by_id:
            del self._open[subject]
        if "duplicate_of" not in message.facts:
            before = self._ended.pop(subject, message)
            self._ended[subject] = max(message, before, key=lambda each: each.at)
        if len(self._ended) > RESOLVED_KEPT:
            del self._ended[next(iter(self._ended))]

    def inherit(self, found: ReadBack) -> list[Incident]:
        """Enters what destinations hold, where the journal is too young to know of it."""
        entered = self._journal.append(found.messages, is_pending=False)
        unknown = [each for each in found.likenesses if not self._journal.latest(each.id)]
        entered += self._journal.append(unknown, is_pending=False)
        self.track(entered)
        return entered

    def is_open(self, message: Incident) -> bool:
        return message.id in self._open.get(message.subject, ())

    def open_on(self, subject: Subject) -> Incident | None:
        by_id = self._open.get(subject, {})
        if len(by_id) > 1:
            return max(by_id.values(), key=self._precedence)
        return next(iter(by_id.values()), None)

    def _precedence(self, message: Incident) -> tuple[Any, ...]:
        return SEVERITIES.index(message.severity), -message.started_at.timestamp(), message.id

    def is_repeat(self, message: Incident) -> bool:
        ended, last = self._ended.get(message.subject), self.open_on(message.subject)
        if ended and (message.at, message.status == "opened") <= (ended.at, False):
            return True
        if last is None:
            return ended is not None and message.status == "resolved"
        return (message.at, message.status == "resolved") <= (last.at, False)

    def publish(self, offered: list[Draft]) -> list[Incident]:
        """Enters all but the repeats in the journal, and returns them as published."""
        published = []
        for _, tick in groupby(offered, key=lambda draft: draft.message.at):
            numbered = []
            for draft in tick:
                if not self.is_repeat(draft.message):
                    numbered.append((self._numbered(draft.message), draft.leader))
                    self._track(numbered[-1][0])
            for message, leader in numbered:  # only now are all the ids of the tick known
                if leader and (cause := self.open_on(leader) or self._ended.get(leader)):
                    message.facts = message.facts | {"caused_by": cause.id}
                if "superseded_by" in message.facts and (then := self.open_on(message.subject)):
                    message.facts = message.facts | {"superseded_by": then.id}
                if message.url:  # it ends with the id, which may have changed
                    message.url = f"{message.url.rpartition('/')[0]}/{message.id}"
                published.append(message)
        return self._journal.append(published) if published else []

    def _numbered(self, message: Incident) -> Incident:
        """A subject has one incident at a time, so a message continues the one that is open."""
        if (last := self.open_on(message.subject)) is None:
            return self._first(message)
        began = message.started_at if message.id == last.id else last.started_at
        return replace(
            message,
            id=last.id,
            seq=self._next_seq(last, message.seq if message.id == last.id else 0),
            status="resolved" if message.status == "resolved" else "updated",
            at=max(message.at, last.at),
            started_at=min(began, message.started_at),
            severity=worst(message.severity, last.severity),
        )

    def _first(self, message: Incident) -> Incident:
        if message.status == "opened" or message.subject not in self._ended:
            return replace(message)
        # It goes on here, though it was published as resolved.
        new_id = blake2b(f"{message.id} {message.at}".encode(), digest_size=8).hexdigest()
        return replace(message, id=new_id, seq=0, status="opened")

    def _next_seq(self, last: Incident, offered: int = 0) -> int:
        return max(last.seq + 1, offered)

    def lost(self, held: Held) -> list[str]:
        """The ids that are open in public, on subjects that have no incident in the dataflow."""
        subjects = self._open.keys() - held.values()
        return sorted(each for subject in subjects for each in self._open[subject])

    def end_lost(self, lost: Collection[str], view: View) -> list[Incident]:
        """Resolves those that have been lost, without a break, for long enough to be found."""
        clock = view.clock
        self._lost_since = {each: self._lost_since.get(each, clock) for each in lost}
        ended = []
        for _, last in filter(None, map(self._journal.latest, lost)):
            wait = time_to_find(last, view.settings)
            if clock >= max(self._lost_since[last.id], last.at.timestamp()) + wait:
                summary = (
                    f"stallwatch lost track of {last.subject.name} in a restart, and has not found "
                    f"the fault again in {duration(wait)}: closed as unconfirmed, not as recovered "
                    f"({last.cause.replace('_', ' ')})."
                )
                ended += self.end(last, clock, summary, {"resolution": "unconfirmed"})
        return ended

    def end_duplicates(self, clock: float) -> list[Incident]:
        ended = []
        for by_id in [each for each in self._open.values() if len(each) > 1]:
            *others, kept = sorted(by_id.values(), key=self._precedence)
            summary = (
                f"{kept.subject.name} had two incidents for one fault: closed as a duplicate of "
                f"{kept.id}, which stays open ({kept.cause.replace('_', ' ')})."
            )
            for last in others:
                facts: Facts = {"resolution": "duplicate", "duplicate_of": kept.id}
                ended += self.end(last, clock, summary, facts)
        return ended

    def end(self, last: Incident, clock: float, summary: str, facts: Facts) -> list[Incident]:
        ending = replace(
            last,
            seq=self._next_seq(last),
            status="resolved",
            at=max(datetime.fromtimestamp(clock, UTC), last.at),
            summary=summary,
            findings=[],
            facts=facts,
            advice=Advice([], []),
        )
        self._track(ending)
        return self._journal.append([ending])


def time_to_find(message: Incident, settings: Settings) -> float:
    """In which a dataflow that has just started sees a fault begin, or end."""
    policy = policy_for(message.subject, settings, message.labels)
    return PAUSES_TO_RELEARN * policy.pause + policy.resolve_after
