"""Slack's incoming webhooks. Names and summaries are plain text, so that none becomes a mention."""

import html
import re
from typing import Any

from msgspec import json

from stallwatch.destinations.receivers.kind import Kind, Notice, Request
from stallwatch.destinations.text import moment_words, paragraphs, subject_words

MOST_HEADER, MOST_SECTION = 150, 3000


def request(notice: Notice) -> Request:
    message = notice.message
    before = notice.earlier[0] if notice.earlier else None
    state = "RESOLVED" if message.status == "resolved" else message.severity.upper()
    update = "UPDATE, " if before and message.status != "resolved" else ""
    title = f"{update}{state}: {message.cause} on {subject_words(message.subject)}"
    link = _link(message.runbook or "")
    sections: list[str] = []
    for label, text in paragraphs(message, before):
        if label == " ":  # the list goes on
            sections[-1] += f"\n{text}"
        elif label != "Incident" and not (label == "Runbook" and link):
            sections.append(f"{label}: {text}" if label else text)
    footer = f"stallwatch, incident {message.id}, {moment_words(message.at)}"
    blocks = [
        {"type": "header", "text": _plain(title, MOST_HEADER)},
        *({"type": "section", "text": _plain(text, MOST_SECTION)} for text in sections if text),
        {"type": "context", "elements": [_plain(footer, MOST_HEADER), *link]},
    ]
    preview = _escaped(f"{title}. {message.summary}", MOST_SECTION)
    return Request(json.encode({"text": preview, "mrkdwn": False, "blocks": blocks}))


def _link(url: str) -> list[dict[str, Any]]:
    if not re.fullmatch(r"https?://[^\s<>|]{1,500}", url):
        return []
    return [{"type": "mrkdwn", "text": f"<{url.replace('&', '&amp;')}|Runbook>", "verbatim": True}]


def _plain(text: str, most: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text, most), "emoji": False}


def _escaped(text: str, most: int) -> str:
    """Slack wants only &, < and > escaped. A cut must not fall inside one of them."""
    text = html.escape(text, quote=False)
    return text if len(text) <= most else re.sub(r"&\w*$", "", text[: most - 1]) + "…"


KIND = Kind(request, per_minute=57)  # the limit is one a second
