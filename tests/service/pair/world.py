"""Both copies in one thread, on a clock for which minutes cost nothing. Dataflows are scripted."""

from datetime import UTC, datetime

from msgspec import json, msgpack
from msgspec.structs import replace

from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.notifier import Notifier, Route
from stallwatch.destinations.outbox import Outbox
from stallwatch.destinations.read_back import ReadBack
from stallwatch.destinations.receivers import KINDS
from stallwatch.destinations.reconciler import View
from stallwatch.intake.actions import ActionLog
from stallwatch.schemas.receivers import Filter
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from stallwatch.service.pair.gossip import Gossip
from stallwatch.service.pair.journal import SharedJournal
from stallwatch.service.pair.pair import Pair
from stallwatch.service.pair.partner import Partner
from tests.destinations.incidents import message

SETTINGS = Settings(partner="http://partner.test")


class Wire:
    """Stands in for a receiver's sender."""

    def __init__(self, copy, kind):
        self.url, self._copy = kind, copy

    def wait_for_turn(self):
        pass

    def send(self, request):
        if not self._copy.reaches_receivers:
            raise ConnectionError("no route")
        world = self._copy.world
        world.taken[self.url].append((world.now, json.decode(request.body)))


class Copy:
    def __init__(self, world, folder):
        self.world, self.folder, self.pair = world, folder, None
        self.held, self.messages = {}, []  # the dataflow's
        self.sees_all = self.reaches_receivers = True

    def start(self):
        self.folder.mkdir(exist_ok=True)
        self.world.now += 0.001
        self.is_answered = False
        filter_ = Filter(severity="warning")
        routes = [Route(k, KINDS[k], Wire(self, k), "", filter_, "") for k in self.world.taken]
        self.journal = SharedJournal(self.folder / "journal", [*self.world.taken])
        self.journal._database.execute("PRAGMA synchronous = OFF")
        self.mutes, outbox = Mutes(self.folder), Outbox(self.journal, [], None)
        self.mutes.folders = [self.folder / "mutes"]  # as on a machine of its own
        outbox.notifiers = [Notifier(r, self.journal, self.mutes, self.world) for r in routes]
        outbox.begin(is_live=True)
        self._notifiers, partner = outbox.notifiers, Partner(routes, self.world.monotonic)
        self.actions = ActionLog(None, self.world.now)
        self.pair = Pair(
            SETTINGS, partner, self.journal, outbox, self.mutes, ReadBack(), self.actions
        )

    def kill(self):
        self.pair = None

    def says(self, name, status, **changes):
        subject, at = Subject("jobs", "prod", name), datetime.fromtimestamp(self.world.now, UTC)
        first = message(f"{name}-{int(self.world.now)}", subject=subject, started_at=at)
        last = self.held.get(name)
        said = replace(last or first, seq=last.seq + 1 if last else 0, status=status, at=at)
        # The numbers in two copies' messages differ.
        self.held[name] = said = replace(said, summary=self.folder.name, **changes)
        self.messages.append(said)
        if status == "resolved":
            del self.held[name]

    def tick(self):
        held = {each.id: each.subject for each in self.held.values()}
        messages, self.messages = self.messages, []
        self.pair.take(messages, View(held, self.world.now, True, self.sees_all, SETTINGS))

    def gossip(self):
        other = self.world.other(self)
        was_answered, self.is_answered = self.is_answered, other.pair and not self.world.is_cut
        if not self.is_answered:
            return self.pair.miss("no answer")
        for source, sink in ((self, other), (other, self)):
            gossip = source.pair.compose(is_greeting=source is self and not was_answered)
            sink.pair.receive(msgpack.decode(msgpack.encode(gossip), type=Gossip))
        return None

    def deliver(self):
        partner = self.pair.partner
        for notifier in self._notifiers:
            if (limit := partner.deliverable(notifier.name)) is None:
                continue
            messages, position = self.journal.pending(notifier.name, 100, limit)
            try:
                notifier.send(messages)
                self.journal.delivered(notifier.name, position)
                notifier.send_due()
            except ConnectionError:
                partner.failed(notifier.name)


class World:
    """It is also the `time` module of the code under test."""

    def __init__(self, folder):
        self.now, self.is_cut = 1_800_000_000.0, False
        self.taken = {"webhook": [], "pagerduty": []}
        self.both = self.a, self.b = Copy(self, folder / "a"), Copy(self, folder / "b")

    def time(self):
        return self.now

    monotonic = time

    def other(self, copy):
        return self.b if copy is self.a else self.a

    def steps(self):
        """One second's, between any two of which a copy may die or the link be cut."""
        self.now = int(self.now) + 1
        for step in ("tick", "gossip", "gossip", "deliver", "gossip"):
            for copy in self.both:
                if copy.pair:
                    getattr(copy, step)()
                yield

    def wait(self, seconds):
        for _ in range(seconds):
            list(self.steps())

    def told(self, name):
        return [each for _, each in self.taken["webhook"] if each["subject"]["name"] == name]

    def outline(self, name):
        """With each id as a number, in the order of their first use."""
        ids = [*dict.fromkeys(each["id"] for each in self.told(name))]
        return [(ids.index(each["id"]), each["status"]) for each in self.told(name)]

    def open_in_pagerduty(self):
        last = {event["dedup_key"]: event["event_action"] for _, event in self.taken["pagerduty"]}
        return [key for key, action in last.items() if action == "trigger"]
