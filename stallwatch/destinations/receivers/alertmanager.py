"""Alertmanager's API v2, in which an alert is its set of labels."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, cast

from msgspec import DecodeError, Struct, json

from stallwatch.destinations.marks import SOURCES, have_a_source_in_common
from stallwatch.destinations.receivers.kind import Kind, Notice, Request
from stallwatch.destinations.text import facts_words
from stallwatch.destinations.wire import as_json, from_json
from stallwatch.schemas.incident import Advice, Evidence, Incident, Severity
from stallwatch.schemas.records import Subject

# An alert that lapses looks like a recovery, so it must outlast a restart of ours.
LIFETIME = timedelta(minutes=30)
# An end that Alertmanager's clock has not reached loses to the later end that it already holds.
SKEW = timedelta(minutes=2)
SEQ = "stallwatch_seq"
# Other destinations may have got messages that Alertmanager did not, as while it was down.
SEQ_MARGIN = 100


class _Alert(Struct, rename="camel"):
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: datetime


def request(notice: Notice) -> Request:
    """A new cause or severity is a new alert, so the same request ends those before it."""
    message, now = notice.message, notice.now
    past = now - SKEW
    alerts = [_alert(message, now, past if message.status == "resolved" else now + LIFETIME)]
    if notice.sources:
        alerts[0]["annotations"] |= {SOURCES: notice.sources, SEQ: str(message.seq)}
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
    } | ({"generatorURL": message.url} if message.url else {})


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


def read_back(answer: bytes, sources: str) -> list[Incident]:
    """Messages that give the same labels again, so that silences go on holding."""
    found = []
    for alert in json.decode(answer, type=list[_Alert]):
        if have_a_source_in_common(sources, alert.annotations.get(SOURCES, "")):
            with suppress(KeyError, ValueError, DecodeError):
                found.append(_message(alert))
    return found


def _message(alert: _Alert) -> Incident:
    labels, notes = dict(alert.labels), alert.annotations
    del labels["alertname"]
    message = Incident(
        schema=1,
        id=labels.pop("incident"),
        seq=int(notes[SEQ]) + SEQ_MARGIN,
        status="updated",
        at=alert.starts_at,
        started_at=alert.starts_at,
        severity=cast(Severity, labels.pop("severity")),
        cause=labels.pop("cause"),
        subject=Subject(*(labels.pop(part, "") for part in ("system", "cluster", "subject"))),
        summary=notes.get("summary", ""),
        findings=[Evidence("alertmanager", t) for t in notes.get("description", "").splitlines()],
        facts={},
        advice=Advice(notes.get("do", "").splitlines(), notes.get("avoid", "").splitlines()),
        labels=labels,
        runbook=notes.get("runbook_url"),
    )
    return from_json(as_json(message))  # which checks it


KIND = Kind(request, path="/api/v2/alerts", shows_state=True, repeat_every=60, read_back=read_back)
