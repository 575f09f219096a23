"""One copy's part in a pair. The dataflow, the link and the server all call it."""

import logging
import threading
import time
from datetime import UTC, datetime

from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.outbox import Outbox
from stallwatch.destinations.read_back import ReadBack
from stallwatch.destinations.reconciler import Draft, View, drafts
from stallwatch.detectors import partner_lost
from stallwatch.intake.actions import ActionLog
from stallwatch.io.urls import public_name
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.settings import Settings
from stallwatch.service.pair.deduplicator import PRIMARY_FIRST, Deduplicator
from stallwatch.service.pair.gossip import Gossip, Position
from stallwatch.service.pair.journal import SharedJournal
from stallwatch.service.pair.partner import Partner, Role
from stallwatch.shards.policies import policy_for

log = logging.getLogger(__name__)

TELL_AFTER = 20.0  # seconds of silence: longer than a restart takes


class Pair:
    def __init__(
        self,
        settings: Settings,
        partner: Partner,
        journal: SharedJournal,
        outbox: Outbox,
        mutes: Mutes,
        read_back: ReadBack,
        actions: ActionLog,
    ) -> None:
        self.name, self.partner = public_name(settings.partner or ""), partner
        self.has_news = threading.Event()  # for the partner
        self._settings, self._journal, self._outbox, self._mutes = settings, journal, outbox, mutes
        journal.on_change = self.has_news.set
        self._deduplicator = Deduplicator(journal)
        self._read_back, self._actions = read_back, actions
        self._actions_heard = 0
        self._is_new = not journal.position()
        self._lock = threading.Lock()
        self.role = Role.UNSURE  # the last that was sure
        self._view: View | None = None
        self._viewed = partner.now()
        self._proposals: list[Draft] = []
        self._published: list[Incident] = []

    def problem(self) -> str | None:
        is_lost = self.role is Role.ALONE
        return f"the partner {self.name} is lost: {self.partner.problem}" if is_lost else None

    def take(self, messages: list[Incident], view: View) -> list[Incident]:
        """Returns all that has entered the journal since the last call, from either copy."""
        with self._lock:
            self._view, self._viewed = view, self.partner.now()
            self._deduplicator.offer(drafts(messages, view.held))
            self._act()
            published, self._published = self._published, []
            return published

    def compose(self, is_greeting: bool = False) -> Gossip:
        with self._lock:
            partner, journal = self.partner, self._journal
            # Before the entries, so that a turn is never handed over ahead of what was done in it.
            failures = dict(partner.failures)
            position = Position(journal.next_serial(), journal.position(), partner.now())
            gossip = Gossip(partner.session, partner.started, journal.lane, position, failures)
            if partner.last and not is_greeting:
                gossip.to, gossip.acknowledged = partner.last.session, partner.heard
                gossip.entries, gossip.silences = (
                    journal.changes(self.partner.keys),
                    self._mutes.all(),
                )
                gossip.proposals = self._proposals
                # What it has heard counts only if that was from this session.
                known = partner.last.actions_heard if partner.last.to == partner.session else 0
                gossip.actions = self._actions.after(known)
                gossip.actions_end = known + len(gossip.actions)
                gossip.actions_heard = self._actions_heard
                gossip.lost = self._lost() if partner.role is Role.STANDBY else []
            return gossip

    def receive(self, gossip: Gossip) -> None:
        with self._lock:
            partner = self.partner
            if partner.meet(gossip):
                self._journal.share_all()
                self._actions_heard = 0
                self._resync()
            if gossip.to != partner.session or gossip.position <= partner.heard:
                return
            self._merge(gossip)
            self._journal.acknowledge(gossip.acknowledged.serial)
            partner.take(gossip)
            if partner.role is Role.STANDBY and gossip.lane == self._journal.lane:
                self._journal.change_lane()
            self._act()
        self._outbox.wake()

    def miss(self, problem: str) -> None:
        with self._lock:
            self.partner.miss(problem)
            self._act()
        self._outbox.wake()

    def _merge(self, gossip: Gossip) -> None:
        deduplicator = self._deduplicator
        shared = {name: key for name, key in self.partner.keys.items() if key in gossip.failures}
        deduplicator.shared = shared.keys()
        # To a copy without state, what has been published so far is history.
        local = [] if self._is_new else [name for name in self.partner.keys if name not in shared]
        self._is_new = False
        self._actions.add(gossip.actions)
        self._actions_heard = gossip.actions_end
        self._mutes.merge(gossip.silences, time.time())
        entered, undone = self._journal.merge(gossip.entries, shared, local)
        for message in entered:  # what was over before we knew of it is no news for the log
            if message.status != "resolved" or deduplicator.is_open(message):
                self._published.append(message)
            deduplicator.track([message])
        for ending in undone:
            at = ending.at.timestamp()
            self._published += deduplicator.end(ending, at, ending.summary, ending.facts)

    def _act(self) -> None:
        role, deduplicator, view = self.partner.role, self._deduplicator, self._view
        if role not in (Role.UNSURE, self.role):
            self._take_role(role)
        deduplicator.is_alone, self._proposals = role is Role.ALONE, []
        unsaid = deduplicator.unsaid(view)
        if role in (Role.PRIMARY, Role.ALONE):
            self._published += deduplicator.publish(unsaid)
            self._published += self._accept_proposals() if role is Role.PRIMARY else []
            self._published += self._tell_of_partner(role)
            self._published += deduplicator.end_duplicates(time.time())
            self._published += self._settle_leftovers(role, view) if view else []
        elif role is Role.STANDBY and view and view.is_caught_up:
            self._proposals = deduplicator.overdue(unsaid, self.partner.now())
        deduplicator.save()

    def _take_role(self, role: Role) -> None:
        self.role = role
        if role is Role.ALONE:
            log.warning("%s; going on alone", self.problem())
        else:
            log.info("Paired with %s, as the %s", self.name, role.name.lower())
            self._outbox.begin(is_live=True)  # the partner knows what has resolved meanwhile
        # Only now: the partner knows more of these than a destination does.
        self._published += self._deduplicator.inherit(self._read_back)
        self._read_back = ReadBack()
        self._resync()

    def _resync(self) -> None:
        for notifier in self._outbox.notifiers:
            notifier.resync()

    def _accept_proposals(self) -> list[Incident]:
        view, last = self._view, self.partner.last
        if not (last and last.proposals):
            return []
        is_current = self.partner.now() - self._viewed < PRIMARY_FIRST
        seen = {*view.held.values()} if view and view.sees_all and is_current else ()
        return self._deduplicator.accept(last.proposals, seen)

    def _tell_of_partner(self, role: Role) -> list[Incident]:
        deduplicator, now, told = self._deduplicator, time.time(), []
        while role is Role.PRIMARY and (last := deduplicator.open_on(partner_lost.SUBJECT)):
            told += deduplicator.end(last, now, partner_lost.RECOVERED, {"resolution": "recovered"})
        if self.partner.silence >= TELL_AFTER and not deduplicator.open_on(partner_lost.SUBJECT):
            settings = self._view.settings if self._view else self._settings
            message = partner_lost.message(
                self.name,
                self.partner.problem,
                datetime.fromtimestamp(int(now - self.partner.silence), UTC),
                datetime.fromtimestamp(int(now), UTC),
                policy_for(partner_lost.SUBJECT, settings),
            )
            told += deduplicator.publish([Draft(message, None)])
        return told

    def _settle_leftovers(self, role: Role, view: View) -> list[Incident]:
        """What is open though neither copy finds it, and what is resolved though it goes on."""
        lost = self._lost() if view.sees_all else []
        if role is Role.PRIMARY and self.partner.last:
            lost = sorted({*lost} & {*self.partner.last.lost})
        ended = self._deduplicator.end_lost(lost, view)
        return ended + self._deduplicator.publish(self._deduplicator.outlasting(view))

    def _lost(self) -> list[str]:
        held = self._view.held if self._view else {}
        return self._deduplicator.lost({**held, "": partner_lost.SUBJECT})
