"""PagerDuty's Events API v2."""

from typing import Any

from msgspec import json

from stallwatch.destinations.receivers.kind import Kind, Notice, Request, cut
from stallwatch.destinations.wire import as_json
from stallwatch.schemas.incident import SEVERITIES, Incident

KEY_LENGTH, MOST_NAME, MOST_SUMMARY = 32, 255, 1024
MOST_DETAILS = 400_000  # bytes, of the 512 KB that an event may have


def request(notice: Notice) -> Request:
    message = notice.message
    event = {"routing_key": notice.secret, "dedup_key": cut(message.id, MOST_NAME)}
    rest = {"event_action": "resolve"} if message.status == "resolved" else _trigger(message)
    return Request(json.encode(event | rest))


def _trigger(message: Incident) -> dict[str, Any]:
    subject, details = message.subject, as_json(message)
    payload = {
        "summary": cut(f"{message.cause}: {message.summary}", MOST_SUMMARY),
        "severity": message.severity,
        "timestamp": message.at,
        "source": cut(f"{subject.system}/{subject.cluster}/{subject.name}", MOST_NAME),
        "component": cut(subject.name, MOST_NAME),
        "group": cut(subject.cluster, MOST_NAME),
        "class": message.cause,
        "custom_details": json.decode(details) if len(details) <= MOST_DETAILS else {},
    }
    named = {"Incident": message.url, "Runbook": message.runbook}
    links = [{"href": url, "text": text} for text, url in named.items() if url]
    return {"event_action": "trigger", "client": "stallwatch", "payload": payload, "links": links}


def is_worse(update: Incident, shown: Incident) -> bool:
    """A trigger pages anew if someone has resolved the alert, which the API gives no way to ask."""
    return any(now > then for now, then in zip(_extent(update), _extent(shown), strict=True))


def _extent(message: Incident) -> tuple[float, float]:
    affected = message.facts.get("affected_count")
    return SEVERITIES.index(message.severity), affected if isinstance(affected, int | float) else 0


def check_secret(key: str) -> None:
    if len(key) != KEY_LENGTH:
        found = f"this has {len(key)}" if key else "there is none"
        raise ValueError(f"it needs a routing key of {KEY_LENGTH} characters, and {found}")


KIND = Kind(
    request,
    least="critical",
    per_minute=110,  # the limit is "about 120"
    url="https://events.pagerduty.com",
    path="/v2/enqueue",
    check_secret=check_secret,
    shows_state=True,
    wants=is_worse,
)
