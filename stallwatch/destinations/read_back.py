"""What earlier runs published, from the destinations that can say. It outlasts a lost state."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import DecodeError

from stallwatch.destinations.destination import Archive, Destination
from stallwatch.destinations.journal import Journal, Notified
from stallwatch.destinations.notifier import Route
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.incident import Incident

log = logging.getLogger(__name__)


class ReadBack(NamedTuple):
    messages: Sequence[Incident] = ()
    likenesses: Sequence[Incident] = ()  # rebuilt from what a receiver shows


def from_topics(destinations: Sequence[Destination]) -> list[Incident]:
    found = []
    for topic in (each for each in destinations if isinstance(each, Archive)):
        try:
            found += topic.published()
        except UserError as error:
            log.warning("%s; so an incident that only this topic knows of would stay open", error)
    return found


def from_receivers(routes: Sequence[Route], journal: Journal) -> list[Incident]:
    """Each is noted as shown there, so that it is ended whatever the filter says of it."""
    found = []
    for route in routes:
        if route.kind.read_back is None:
            continue
        try:
            shown = route.kind.read_back(route.sender.get(), route.sources)
        except (OSError, DecodeError, UnicodeDecodeError) as error:
            log.warning("%s: cannot ask what is open, to take it over: %s", route.name, error)
            continue
        for message in shown:
            if not journal.notified(route.name, message.id):
                journal.note(route.name, message.id, Notified(-1, [message]))
        found += shown
    return found
