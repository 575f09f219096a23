"""An incident message in words, for the terminal, receivers and pages."""

from collections.abc import Iterator
from datetime import datetime

from stallwatch.schemas.findings import Facts
from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import duration, number, percent, size
from stallwatch.schemas.records import DEFAULT_CLUSTER, Subject

_FACT_NAMES = {"drain": "drains in", "breach_in": "breaches in", "expires_in": "expires in"}


def subject_words(subject: Subject) -> str:
    cluster = "" if subject.cluster in (DEFAULT_CLUSTER, subject.name) else f", {subject.cluster}"
    return f"{subject.name} ({subject.system}{cluster})"


def moment_words(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def paragraphs(message: Incident, before: Incident | None) -> Iterator[tuple[str, str]]:
    yield "", message.summary
    if message.status == "resolved":
        return
    is_news = before is None or before.cause != message.cause
    if is_news:
        lasted = (message.at - message.started_at).total_seconds()
        yield "Began", f"{moment_words(message.started_at)}, {duration(lasted)} earlier"
        evidence = [found.text for found in message.findings if found.text not in message.summary]
        yield from _listed("Evidence", evidence)
    if message.facts:
        yield "Facts", facts_words(message.facts)
    if is_news:
        yield from _listed("Do", message.advice.do)
        yield from _listed("Avoid", message.advice.avoid)
        if message.labels:
            yield "Labels", ", ".join(f"{name}={value}" for name, value in message.labels.items())
        if message.runbook:
            yield "Runbook", message.runbook
        yield "Incident", message.url or message.id


def _listed(label: str, items: list[str]) -> Iterator[tuple[str, str]]:
    return ((label if n == 0 else " ", item) for n, item in enumerate(items))


def facts_words(facts: Facts) -> str:
    words = []
    for name, value in facts.items():
        stem = name.removesuffix("_seconds")
        if isinstance(value, list):
            shown = ", ".join(value)
        elif isinstance(value, str):
            shown = value
        elif stem != name:
            shown = duration(value)
        elif name.endswith("_bytes"):
            stem, shown = name.removesuffix("_bytes"), size(value)
        elif name == "utilization" or name.endswith("_share"):
            shown = percent(value)
        else:
            shown = f"{value:.0f}" if name == "offset" else number(value)
        words.append(f"{_FACT_NAMES.get(stem, stem.replace('_', ' '))} {shown}")
    return "; ".join(words)


def lasted(message: Incident) -> float:
    """The seconds of the fault itself, without the proof of health that resolving waits for."""
    stated = message.facts.get("lasted_seconds")
    if isinstance(stated, int | float):
        return float(stated)
    return max(0, (message.at - message.started_at).total_seconds())
