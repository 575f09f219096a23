"""Incidents and subjects as the plain data that the page's script lays out."""

from collections.abc import Iterable, Sequence
from typing import Any

from stallwatch.destinations.text import facts_words
from stallwatch.detectors.registry import CAUSES
from stallwatch.schemas.incident import SEVERITIES, Incident
from stallwatch.schemas.records import Subject
from stallwatch.web.charts import CHARTS, DIALECTS
from stallwatch.web.sighting import Sighting

Plain = dict[str, Any]
MOST_MESSAGES = 12  # of one incident


def stories(messages: Iterable[Incident]) -> list[list[Incident]]:
    """Each incident's messages, in the order in which the incidents opened."""
    by_id: dict[str, list[Incident]] = {}
    for message in messages:
        by_id.setdefault(message.id, []).append(message)
    return list(by_id.values())


def page_of(story: Sequence[Incident]) -> Incident | None:
    return next((m for m in story if m.severity != "info" and m.status != "resolved"), None)


def document(
    incidents: Sequence[Sequence[Incident]],
    subjects: Sequence[Subject],
    sightings: dict[Subject, Sighting],
) -> Plain:
    """`subjects` must include those of the incidents, which refer to them by place."""
    places = {subject: place for place, subject in enumerate(subjects)}
    return {
        "charts": CHARTS,
        "proofs": {cause.name: cause.charts for cause in CAUSES},
        "dialects": DIALECTS,
        "incidents": [
            _incident(story) | {"subject": places[story[0].subject]} for story in incidents
        ],
        "subjects": [_subject(subject, sightings) for subject in subjects],
    }


def _incident(story: Sequence[Incident]) -> Plain:
    page, last = page_of(story), story[-1]
    main = page or story[0]
    told = [m for m in story if m.status != "resolved"] or [main]
    kept = {story[0].seq, main.seq, *(message.seq for message in story[2 - MOST_MESSAGES :])}
    leaders = [leader for message in story if (leader := message.facts.get("caused_by"))]
    return {
        "id": main.id,
        "severity": max((message.severity for message in story), key=SEVERITIES.index),
        "causes": list(dict.fromkeys(m.cause for m in told if m.seq >= main.seq)),
        "onset": main.started_at.timestamp(),
        "paged": page and page.at.timestamp(),
        "resolved": last.at.timestamp() if last.status == "resolved" else None,
        "gone": last.facts.get("resolution") == "gone",
        "leader": leaders[-1] if leaders and not page else None,
        "main": main.seq,
        "messages": [_message(message) for message in story if message.seq in kept],
        "unlisted": len(story) - len(kept),
    }


def _message(message: Incident) -> Plain:
    return {
        "seq": message.seq,
        "at": message.at.timestamp(),
        "status": message.status,
        "severity": message.severity,
        "cause": message.cause,
        "summary": message.summary,
        "findings": [finding.text for finding in message.findings],
        "facts": facts_words(message.facts),
        "advice": message.advice,
        "labels": [f"{name}={value}" for name, value in message.labels.items()],
        "runbook": message.runbook,
    }


def _subject(subject: Subject, sightings: dict[Subject, Sighting]) -> Plain:
    named: Plain = {"system": subject.system, "cluster": subject.cluster, "name": subject.name}
    seen = sightings.get(subject)
    if seen is None:  # one of our own inputs, or not heard from since a restart
        return named
    return named | {"last": seen.at, "lacks": seen.cannot_find(sightings)}
