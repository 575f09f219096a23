"""From a receiver's URL, the settings and the environment to a way of reaching it."""

import logging
import os
import time

from msgspec.structs import asdict, replace

from stallwatch.destinations.destination import Clock
from stallwatch.destinations.marks import source_marks
from stallwatch.destinations.notifier import Route
from stallwatch.destinations.receivers import KINDS, slack
from stallwatch.destinations.receivers.kind import Kind
from stallwatch.destinations.sender import Sender
from stallwatch.folders import digest
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.receivers import Filter, Receiver
from stallwatch.schemas.settings import Settings

log = logging.getLogger(__name__)

_SECRETS = {
    "pagerduty": "STALLWATCH_PAGERDUTY_KEY",
    "webhook": "STALLWATCH_WEBHOOK_SECRET",
    "slack": "STALLWATCH_SLACK_TOKEN",
}


def route_for(place: str, settings: Settings, clock: Clock = time) -> Route | None:
    """None if the place is no receiver."""
    named = settings.receivers.get(place)
    receiver = named or Receiver(url=place)
    scheme, colon, rest = receiver.url.strip().partition(":")
    word, _, protocol = scheme.lower().partition("+")
    if not colon or word not in KINDS:
        if named:
            raise UserError(f"receivers.{place}.url: start it with one of {', '.join(KINDS)}")
        return None
    label, kind = f"receivers.{place}" if named else word, KINDS[word]
    variable = f"STALLWATCH_{word.upper()}_URL"
    url = f"{protocol}:{rest}" if protocol else os.environ.get(variable)
    channel = _channel(word, label, receiver, url)
    kind = slack.BOT if channel else kind
    url = url or kind.url
    if not url or (rest and not protocol):
        raise UserError(f"{label}: write {word}+https://HOST/PATH, or {word}: with {variable} set")
    address, mark, query = url.strip().partition("?")
    if kind.path:
        address = address.rstrip("/").removesuffix(kind.path) + kind.path
    url = address + mark + query
    secret = _secret(word, kind, label, receiver)
    try:
        pace = receiver.per_minute or kind.per_minute
        sender = Sender(url, receiver.headers, receiver.ca_file, pace, [secret], clock)
    except ValueError as error:
        raise UserError(f"{label}: {error}") from None
    # Two channels differ only in their secret parts, which a short digest does not give away.
    identity = [sender.url, secret if word == "pagerduty" else channel]
    name = place if named else f"{word}+{sender.origin}#{digest(identity)[:6]}"
    if word == "webhook" and not secret:
        log.warning("%s: messages are not signed; set %s", name, _SECRETS[word])
    own = {key: value for key in Filter.__struct_fields__ if (value := asdict(receiver)[key])}
    chosen = replace(settings.filter, **own)
    chosen = replace(chosen, severity=chosen.severity or kind.least)
    marks = source_marks(settings.sources)
    return Route(name, kind, sender, secret, chosen, marks, settings.public_url or "", channel)


def _channel(word: str, label: str, receiver: Receiver, url: str | None) -> str:
    """Of a Slack bot. A webhook's URL stays a webhook, whatever the environment holds."""
    if word != "slack":
        if receiver.channel:
            raise UserError(f"{label}: only Slack takes a channel")
        return ""
    is_api = url is not None and url.partition("?")[0].endswith(slack.BOT.path)
    if url and not is_api:
        if receiver.channel:
            raise UserError(f"{label}: a channel goes with a bot token and `slack:`, not a webhook")
        return ""
    channel = receiver.channel or os.environ.get("STALLWATCH_SLACK_CHANNEL", "").strip()
    if not channel and (is_api or receiver.secret or os.environ.get(_SECRETS[word])):
        raise UserError(f"{label}: a bot needs `channel`, or STALLWATCH_SLACK_CHANNEL")
    return channel


def _secret(word: str, kind: Kind, label: str, receiver: Receiver) -> str:
    check = kind.check_secret
    if check is None:
        if receiver.secret:
            raise UserError(f"{label}: {word} takes no secret; put a login in `url` or `headers`")
        return ""
    variable = _SECRETS.get(word, f"STALLWATCH_{word.upper()}_SECRET")
    secret = (receiver.secret or os.environ.get(variable, "")).strip()
    try:
        check(secret)
    except ValueError as error:
        where = f"{label}.secret" if receiver.secret else variable
        raise UserError(f"{label}: {error}; set it in {where}") from None
    return secret
