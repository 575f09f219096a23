"""From the dataflow's messages to the destinations, by way of the journal."""

import logging
from pathlib import Path

from stallwatch.destinations.destination import Destination
from stallwatch.destinations.journal import Journal
from stallwatch.destinations.mutes import Mutes
from stallwatch.destinations.notifier import Route
from stallwatch.destinations.opening import open_destinations, printer
from stallwatch.destinations.outbox import Outbox
from stallwatch.destinations.read_back import ReadBack, from_receivers, from_topics
from stallwatch.destinations.reconciler import Reconciler, View
from stallwatch.flows.control import Control
from stallwatch.intake.actions import ActionLog
from stallwatch.replay.totals import Outcome
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.settings import Settings
from stallwatch.service.pair.journal import SharedJournal
from stallwatch.service.pair.pair import Pair
from stallwatch.service.pair.partner import Partner

log = logging.getLogger(__name__)


class Publisher:
    def __init__(
        self,
        settings: Settings,
        as_json: bool,
        journal: Path | None,
        control: Control,
        actions: ActionLog,
        *,
        is_new: bool,
        is_live: bool,
    ) -> None:
        places = dict.fromkeys([*settings.to, *["-"] * as_json])
        destinations = open_destinations(places, settings) or [printer(as_json)]
        routes = [each for each in destinations if isinstance(each, Route)]
        reached = [d for d in destinations if not isinstance(d, Route) and _is_reached(d, is_new)]
        names, mutes = [each.name for each in destinations], Mutes(settings.state)
        self._is_logging = bool(settings.to) and "stdout" not in names
        self.journal = (SharedJournal if settings.partner else Journal)(journal, names)

        read_back = ReadBack(
            from_topics(reached) if is_live else (),
            from_receivers(routes, self.journal) if is_live and is_new else (),
        )
        partner = Partner(destinations) if settings.partner else None
        self.outbox = Outbox(self.journal, destinations, control.fail, mutes, turns=partner)
        self.pair: Pair | None = None
        if partner and isinstance(self.journal, SharedJournal):
            self.pair = Pair(
                settings, partner, self.journal, self.outbox, mutes, read_back, actions
            )
            self._take = self.pair.take
        else:
            reconciler = Reconciler(self.journal)
            reconciler.inherit(read_back)
            self._take = reconciler.take
        self.outcome = Outcome(self.journal.still_open())

    def publish(self, messages: list[Incident], view: View) -> list[Incident]:
        """Returns all that has entered the journal since the last call."""
        if published := self._take(messages, view):
            self.outbox.wake()
        self.outcome.add(published)
        for each in published if self._is_logging else ():
            fields = {"status": each.status, "cause": each.cause, "subject": each.subject.name}
            fields |= {"severity": each.severity}
            wording = "%(status)s %(cause)s on %(subject)s (%(severity)s)"
            log.info(wording, fields, extra=fields | {"id": each.id, "seq": each.seq})
        return published


def _is_reached(destination: Destination, is_required: bool) -> bool:
    try:
        destination.send([])
    except OSError as error:
        problem = f"{destination.name}: {error.strerror or error}"
        if is_required:  # probably a typo; but a restart must not wait for an outage
            raise UserError(problem) from None
        log.warning("%s; messages will be kept for it", problem)
        return False
    return True
