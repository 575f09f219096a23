"""From what a person typed to a destination."""

import re
from collections.abc import Iterable
from pathlib import Path

from stallwatch.destinations.destination import Destination
from stallwatch.destinations.lines import Lines
from stallwatch.destinations.notifier import Route
from stallwatch.destinations.receivers import KINDS
from stallwatch.destinations.routes import route_for
from stallwatch.io.urls import public_name
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings


def printer(as_json: bool) -> Destination:
    if as_json:
        return Lines("-")
    from stallwatch.destinations.terminal import Terminal

    return Terminal()


def refuse_loops(sources: Iterable[str], places: Iterable[str]) -> None:
    def identity(place: str) -> str:
        return (
            public_name(place).partition("?")[0] if "://" in place else str(Path(place).resolve())
        )

    read = {identity(source) for source in sources if source != "-"}
    for place in places:
        if identity(place) in read:
            raise UserError(f"{public_name(place)} is both a source and a destination")


def open_destinations(places: Iterable[str], settings: Settings) -> list[Destination | Route]:
    opened = [route_for(place, settings) or _open(place, settings) for place in places]
    return list({destination.name: destination for destination in opened}.values())


def _open(place: str, settings: Settings) -> Destination:
    scheme, colon, _ = place.partition(":")
    if place.startswith("kafka://"):
        from stallwatch.destinations.kafka import AlertsTopic

        return AlertsTopic(place, settings)
    # Only the scheme is repeated: the rest of a URL that we do not know may be a secret.
    if "://" in place or (colon and scheme.isalpha()):
        raise UserError(
            f"cannot publish to {scheme}: use kafka://HOST:PORT/TOPIC, alertmanager+http://, "
            "pagerduty:, slack+https://, webhook+https://, a file or -"
        )
    # Or a misspelt receiver would be a file that takes its pages without a word.
    if re.fullmatch(r"\w[\w-]*", place) and (settings.receivers or place.lower() in KINDS):
        known = ", ".join([*settings.receivers, *(f"{kind}:" for kind in KINDS)])
        raise UserError(f"{place} is none of the receivers ({known}); for a file, write ./{place}")
    return Lines(place)
