"""Alertmanager's API v2, in which an alert is its set of labels."""

import re
from datetime import datetime, timedelta
from typing import Any

from msgspec import json

from stallwatch.destinations.receivers.kind import Kind, Notice, Request
from stallwatch.destinations.text import facts_words
from stallwatch.schemas.incident import Incident

# An alert that lapses looks like a recovery, so it must outlast a restart of ours.
LIFETIME = timedelta(minutes=30)
# An end that Alertmanager's clock has not reached loses to the later end that it already holds.
SKEW = timedelta(minutes=2)


def request(notice: Notice) -> Request:
    """A new cause or severity is a new alert, so the same request ends those before it."""
    message, now = notice.message, notice.now
    past = now - SKEW
    alerts = [_alert(message, now, past if message.status == "resolved" else now + LIFETIME)]
    for old in notice.earlier:
        if all(alert["labels"] != _labels(old) for alert in alerts):
            alerts.append(_alert(old, now, past))
    return Request(json.encode(alerts))


def _alert(message: Incident, now: datetime, ends: datetime) -> dict[str, Any]:
    annotations = {
        "summary": message.summary,
        "description": "\n".join(found.text for found in message.findings),
        "facts": facts_words(message.facts),
        "do": "\n".join(message.advice.do),
        "avoid": "\n".join(message.advice.avoid),
        "runbook_url": message.runbook,
    }
    return {
        "labels": _labels(message),
        "annotations": {name: text for name, text in annotations.items() if text},
        # An alert must start before it ends, whatever the clock of the data says.
        "startsAt": min(message.started_at, now, ends - timedelta(seconds=1)),
        "endsAt": ends,
    }


def _labels(message: Incident) -> dict[str, str]:
    labels = {
        "alertname": message.cause,
        "cause": message.cause,
        "severity": message.severity,
        "incident": message.id,  # or an old resolve could end a newer alert
        "system": message.subject.system,
        "cluster": message.subject.cluster,
        "subject": message.subject.name,
    }
    for given, value in sorted(message.labels.items()):
        name = re.sub(r"\W|^(?=\d)|^$", "_", given, flags=re.ASCII)
        while name in labels:
            name = f"exported_{name}"
        labels[name] = value
    return {name: value for name, value in labels.items() if value}


KIND = Kind(request, path="/api/v2/alerts", shows_state=True, repeat_every=60)
