"""Incidents and subjects as the plain data that the page's script lays out."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from stallwatch.destinations.text import facts_words, lasted
from stallwatch.detectors.evaluate import causes
from stallwatch.schemas.incident import ACKNOWLEDGED_BY, SEVERITIES, Incident
from stallwatch.schemas.phrases import duration
from stallwatch.schemas.records import Action, Subject
from stallwatch.web.catalogue import charts
from stallwatch.web.charts import DIALECTS
from stallwatch.web.summary import Summaries, dead_letter_queues

Plain = dict[str, Any]
Messages = list[Incident]  # of one incident
MOST_MESSAGES = 12  # of one incident
MOST_MARKERS = 2_000


def by_incident(messages: Iterable[Incident]) -> list[Messages]:
    """Each incident's messages, in the order in which the incidents opened."""
    by_id: dict[str, list[Incident]] = {}
    for message in messages:
        by_id.setdefault(message.id, []).append(message)
    return list(by_id.values())


def page_of(messages: Sequence[Incident]) -> Incident | None:
    return next((m for m in messages if m.severity != "info" and m.status != "resolved"), None)


def document(
    incidents: Sequence[Sequence[Incident]],
    subjects: Sequence[Subject],
    summaries: Summaries,
    markers: Sequence[Action] = (),
) -> Plain:
    """`subjects` must include those of the incidents, which refer to them by place."""
    places = {subject: place for place, subject in enumerate(subjects)}
    feeders = {pile: places.get(source) for pile, source in dead_letter_queues(summaries).items()}
    return {
        "charts": charts().drawings,
        "proofs": charts().proofs,
        "runbooks": _runbooks({m.cause for messages in incidents for m in messages}),
        "dialects": DIALECTS,
        "incidents": [
            _incident(messages) | {"subject": places[messages[0].subject]} for messages in incidents
        ],
        "subjects": [
            _subject(each, summaries) | ({"source": feeders[each]} if each in feeders else {})
            for each in subjects
        ],
        "markers": [
            {"at": m.start, "label": f"{m.service} {m.version}".strip(), "covering": m.target}
            for m in markers[-MOST_MARKERS:]
        ],
    }


def _incident(messages: Sequence[Incident]) -> Plain:
    page, last = page_of(messages), messages[-1]
    main = page or messages[0]
    unresolved = [m for m in messages if m.status != "resolved"] or [main]
    kept = {messages[0].seq, main.seq, *(message.seq for message in messages[2 - MOST_MESSAGES :])}
    leaders = [leader for message in messages if (leader := message.facts.get("caused_by"))]
    return {
        "id": main.id,
        "severity": max((message.severity for message in messages), key=SEVERITIES.index),
        "causes": list(dict.fromkeys(m.cause for m in unresolved if m.seq >= main.seq)),
        "onset": main.started_at.timestamp(),
        "paged": page and page.at.timestamp(),
        "resolved": last.at.timestamp() if last.status == "resolved" else None,
        "lasted": lasted(last) if last.status == "resolved" else None,
        "lastedWords": duration(lasted(last)),
        "resolution": last.facts.get("resolution"),
        "leader": leaders[-1] if leaders and not page else None,
        "main": main.seq,
        "messages": [plain_message(message) for message in messages if message.seq in kept],
        "unlisted": len(messages) - len(kept),
    }


def _runbooks(named: set[str]) -> dict[str, list[str]]:
    """As plain lines, since the page takes no text for markup."""
    runbooks: dict[str, list[str]] = {}
    for cause in causes().specs:
        if cause.name in named:
            text = re.sub(r"\[(.*?)]\(.*?\)", r"\1", cause.runbook).replace("`", "")
            blocks = re.split(r"\n(?=\n|\d+\. |- |\|)", text)
            lines = (" ".join(block.split()).strip("|- ") for block in blocks)
            runbooks.setdefault(cause.name, []).extend(filter(None, lines))
    return runbooks


def plain_message(message: Incident) -> Plain:
    return {
        "seq": message.seq,
        "at": message.at.timestamp(),
        "status": message.status,
        "severity": message.severity,
        "cause": message.cause,
        "summary": message.summary,
        "culprit": message.facts.get("culprit"),
        "acknowledgedBy": message.facts.get(ACKNOWLEDGED_BY),
        "findings": [finding.text for finding in message.findings],
        "facts": facts_words(message.facts),
        "advice": message.advice,
        "labels": [f"{name}={value}" for name, value in message.labels.items()],
        "runbook": message.runbook,
    }


def _subject(subject: Subject, summaries: Summaries) -> Plain:
    named: Plain = {"system": subject.system, "cluster": subject.cluster, "name": subject.name}
    summary = summaries.get(subject)
    if summary is None:  # one of our own inputs, or not heard from since a restart
        return named
    return named | {
        "first": summary.first,
        "last": summary.at,
        "habits": summary.habits,
        "lacks": summary.cannot_find(summaries),
    }
