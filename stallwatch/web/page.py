"""One HTML file that holds its own data, styles and script, and may load nothing else."""

import gzip
from base64 import b64encode
from functools import cache
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from msgspec import json

from stallwatch.schemas.incident import Incident
from stallwatch.schemas.phrases import printable
from stallwatch.web.document import Plain

SCRIPTS = (
    "words",
    "dom",
    "widgets",
    "zoom",
    "chart",
    "timeline",
    "api",
    "actions",
    "incident",
    "explanation",
    "subject",
    "overview",
    "status",
    "main",
)
MOST_WITHOUT_SCRIPT = 100


def page(title: str, data: Plain, headlines: list[Incident]) -> bytes:
    """Users' text travels only in `data`, which the script never treats as markup.

    The headlines are for a reader without scripts, such as a mail preview or curl.
    """
    style, script = _asset("style.css"), "".join(_asset(f"{name}.js") for name in SCRIPTS)
    lines = (
        f"{m.at:%Y-%m-%d %H:%M} UTC, {m.severity}, {m.cause} on {m.subject.name}: {m.summary}"
        for m in headlines[:MOST_WITHOUT_SCRIPT]
    )
    html = Template(_asset("page.html")).substitute(
        title=title,
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        headlines="\n".join(f"<li>{escape(printable(line)[:600])}</li>" for line in lines),
        data=b64encode(gzip.compress(json.encode(data), 6, mtime=0)).decode(),
    )
    return html.encode()


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _hash(source: str) -> str:
    return b64encode(sha256(source.encode()).digest()).decode()
