"""The tables at the end of docs/metrics.md."""

from pathlib import Path

from stallwatch.formats.names import TABLES
from stallwatch.formats.names.beans import BEANS
from stallwatch.formats.names.vocabulary import EVENTS
from stallwatch.schemas.vocabulary import Broker, Queue, Resource, signals_of

PAGE = Path(__file__).parents[2] / "docs" / "metrics.md"
MARK = "<!-- The rest is generated: make docs -->"
# The page states the rule behind these, in place of hundreds of rows.
BY_RULE = ("CloudWatch exporters", "Kafka MBeans")
VARIANTS = ("ruby_", "rabbitmq_detailed_")


def code(*words):
    return ", ".join(f"`{word}`" for word in words if word).replace("|", "\\|")


def table(title, heads, rows):
    body = [heads, ["---"] * len(heads), *rows]
    return f"\n### {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in body)


def described(row):
    parts = (name if "{" in value else f"{name}={value}" for name, value in row.labels.items())
    signal = code(row.signal) + (f" ({row.form})" if row.form else "")
    return [
        code(row.name),
        code(*(f"{label}={pattern}" for label, pattern in row.when.items())),
        signal + (f" times {row.scale:g}" if row.scale != 1 else ""),
        code(row.subject) or "all queues",
        code(*parts),
    ]


def page():
    vocabulary = [
        [
            title,
            code(*(s for s in signals_of(kind) if s in EVENTS)),
            code(*(s for s in signals_of(kind) if s not in EVENTS)),
        ]
        for title, kind in (("Queues", Queue), ("Kafka", Broker), ("Resources", Resource))
    ]
    beans = [
        [code(b.home.jmx), code(b.name), b.kind, code(*b.home.jolokia), code(b.signal, b.counted)]
        for b in BEANS
    ]
    text = PAGE.read_text().partition(MARK)[0] + MARK + "\n"
    text += table("The vocabulary", ["Of", "Events", "Levels"], vocabulary)
    text += table("Kafka MBeans", ["Family", "Name", "Kind", "Measurement", "Signal"], beans)
    for title, rows in TABLES.items():
        if title not in BY_RULE:
            shown = [
                r for r in rows if not r.name.startswith(VARIANTS) and not r.name.endswith("_ratio")
            ]
            text += table(
                title, ["Name", "When", "Signal", "Subject", "Parts"], map(described, shown)
            )
    return text
