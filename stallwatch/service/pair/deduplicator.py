"""Two dataflows' messages as one line of incidents.

Copies that scrape for themselves decide at different ticks, and so under different ids. They
agree by subject. A message is kept as a draft until what is published covers it.
"""

import secrets
import time
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec.structs import replace

from stallwatch.destinations.reconciler import Draft, Reconciler, View, time_to_find
from stallwatch.schemas.incident import ACKNOWLEDGED_BY, MUTED_BY, SEVERITIES, Incident
from stallwatch.schemas.records import Subject
from stallwatch.service.pair.journal import SharedJournal

# How long the primary has to say a thing itself. Like the time that it takes to find a partner
# lost, it must leave a page less than 30 s late.
PRIMARY_FIRST = 20.0
SAME_NEWS = timedelta(minutes=2)  # two scrapes of the slowest common interval
BLOCK, BLOCK_SECONDS = 100, 10


class Deduplicator(Reconciler):
    def __init__(self, journal: SharedJournal) -> None:
        self._ours: dict[str, int] = {}  # by id, the last seq that this process gave
        self._proposed: dict[str, int] = {}  # and the last that it gave on the standby's word
        super().__init__(journal)
        self.is_alone = False
        self.shared: Collection[str] = ()  # the destinations that the partner has too
        self._shared_journal = journal
        self._drafts = journal.drafts()
        self._unsaved: set[Subject] = set()
        self._unsaid_since: dict[tuple[Subject, datetime], float] = {}
        self._unresolved_since: dict[Subject, float] = {}

    def offer(self, offered: list[Draft]) -> None:
        for draft in offered:
            self._drafts.setdefault(draft.message.subject, []).append(draft)
            self._unsaved.add(draft.message.subject)

    def unsaid(self, view: View | None) -> list[Draft]:
        """Drops the drafts that are covered, but for the last of an incident that is open here."""
        unsaid, held = [], {*view.held.values()} if view else None
        for subject, queue in self._drafts.items():
            while queue and (self.is_repeat(queue[0].message) or self._is_seen_late(queue)):
                is_open = queue[0].message.status != "resolved"
                if len(queue) == 1 and is_open and (held is None or subject in held):
                    break
                del queue[0]
                self._unsaved.add(subject)
            else:
                unsaid += queue
        return sorted(unsaid, key=lambda draft: draft.message.at)

    def _is_seen_late(self, queue: list[Draft]) -> bool:
        """It began before the last published resolve, and is over here too."""
        first, last = queue[0].message, queue[-1].message
        ended = None if first.subject in self._open else self._ended.get(first.subject)
        return ended is not None and first.started_at < ended.at and last.status == "resolved"

    def save(self) -> None:
        """The dataflow will not say them again after its next checkpoint."""
        changed = {subject: self._drafts[subject] for subject in self._unsaved}
        self._shared_journal.save_drafts(changed)
        self._unsaved.clear()
        for subject in (subject for subject, queue in changed.items() if not queue):
            del self._drafts[subject]

    def overdue(self, unsaid: list[Draft], now: float) -> list[Draft]:
        """What the standby proposes. What has long been declined gives way to later news."""
        keys = [(draft.message.subject, draft.message.at) for draft in unsaid]
        self._unsaid_since = {key: self._unsaid_since.get(key, now) for key in keys}
        overdue = []
        for draft, key in zip(unsaid, keys, strict=True):
            waited, queue = now - self._unsaid_since[key], self._drafts[key[0]]
            # Nobody is woken for what the primary never saw, and is over here too.
            is_over = key[0] not in self._open and queue[-1].message.status == "resolved"
            is_declined = waited >= 2 * PRIMARY_FIRST and draft is not queue[-1]
            if is_declined or (is_over and waited >= PRIMARY_FIRST):
                queue.remove(draft)
                self._unsaved.add(key[0])
            elif waited >= PRIMARY_FIRST:
                overdue.append(draft)
        return overdue

    def accept(self, proposals: list[Draft], seen: Collection[Subject]) -> list[Incident]:
        """Where the primary has an incident it keeps to its view, unless the other is graver."""

        def is_accepted(message: Incident) -> bool:
            last = self.open_on(message.subject)
            if last is None or message.subject not in seen:
                return True
            return _is_graver(message, last) and "caused_by" not in last.facts

        published = self.publish([draft for draft in proposals if is_accepted(draft.message)])
        self._proposed |= {each.id: each.seq for each in published if each.id in self._ours}
        return published

    def outlasting(self, view: View) -> list[Draft]:
        """Incidents that were resolved on the partner's word, and have long gone on here."""
        going_on = [each for each in self._drafts if view.sees_all and each not in self._open]
        since = {each: self._unresolved_since.get(each, view.clock) for each in going_on}
        self._unresolved_since, now = since, datetime.fromtimestamp(view.clock, UTC)
        return [
            replace(last, message=replace(last.message, status="opened", at=now))
            for subject in going_on
            for last in self._drafts[subject][-1:]
            if view.clock >= since[subject] + time_to_find(last.message, view.settings)
        ]

    def is_repeat(self, message: Incident) -> bool:
        ended, last = self._ended.get(message.subject), self.open_on(message.subject)
        if message.status == "resolved":
            if last is None or super().is_repeat(message):
                return True
            if ended is None or message.at - ended.at >= SAME_NEWS:
                return False
            return message.cause == ended.cause != last.cause  # it ends the one before, but later
        if last is None:  # an update may be that of a copy which is slower to see the recovery
            is_late = ended and message.status == "updated" and not _is_graver(message, ended)
            return bool(is_late) or super().is_repeat(message)
        if _is_graver(message, last):
            return ended is not None and message.at <= ended.at
        if _is_graver(last, message) or super().is_repeat(message):
            return True
        is_own = self._ours.get(last.id) == last.seq != self._proposed.get(last.id)
        is_echo = message.status == "opened" or (not is_own and message.at - last.at < SAME_NEWS)
        return is_echo and _gist(message) == _gist(last)

    def _precedence(self, message: Incident) -> tuple[Any, ...]:
        """Of duplicates, keep one that people know of."""
        severity, *rest = super()._precedence(message)
        return severity, not self._shared_journal.is_pending(message.id, self.shared), *rest

    def _first(self, message: Incident) -> Incident:
        """Across a cut, both dataflows may give one id to messages that differ."""
        is_free = not self.is_alone and not self._journal.latest(message.id)
        own_id = message.id if is_free and message.status == "opened" else secrets.token_hex(8)
        self._ours[own_id] = 0
        return replace(message, id=own_id, seq=0, status="opened")

    def _next_seq(self, last: Incident, offered: int = 0) -> int:
        """Both copies may continue an incident unknown to each other, so each has a lane of seqs.

        The lanes take turns in blocks. A copy that may not be the only writer jumps to its block
        for the present time, so that the later message wins, even after a loss of state.
        """
        seq = last.seq + 1
        if self.is_alone or self._ours.get(last.id) != last.seq or seq % BLOCK == 0:
            age = time.time() - last.started_at.timestamp()
            block = max(2 * int(age // BLOCK_SECONDS), last.seq // BLOCK + 1)
            seq = (block + (block + self._shared_journal.lane) % 2) * BLOCK
        self._ours[last.id] = seq
        return seq

    def _track(self, message: Incident) -> None:
        super()._track(message)
        if message.status == "resolved":
            self._ours.pop(message.id, None)
            self._proposed.pop(message.id, None)


def _is_graver(message: Incident, other: Incident) -> bool:
    is_open = message.status != "resolved"
    return is_open and SEVERITIES.index(message.severity) > SEVERITIES.index(other.severity)


def _gist(message: Incident) -> tuple[object, ...]:
    facts = ("culprit", "affected_count", "deploy", ACKNOWLEDGED_BY, MUTED_BY)
    return message.cause, *map(message.facts.get, facts)
