"""Slack's webhooks and bots. Names and summaries are plain text, so that none becomes a mention."""

import html
import re
from typing import Any

from msgspec import DecodeError, Struct, json

from stallwatch.destinations.destination import MisdirectedError, NotNowError, RefusedError
from stallwatch.destinations.receivers.kind import THREAD, Kind, Notice, Request
from stallwatch.destinations.text import moment_words, paragraphs, subject_words
from stallwatch.schemas.incident import SEVERITIES
from stallwatch.schemas.policy import MINUTE

MOST_HEADER, MOST_SECTION = 150, 3000
_PASSING = {"ratelimited", "rate_limited", "request_timeout", "service_unavailable"}
_PASSING |= {"internal_error", "fatal_error"}
_ABOUT_THE_MESSAGE = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long"}
_ABOUT_THE_MESSAGE |= {"msg_too_long", "no_text", "cannot_reply_to_message"}


class _Answer(Struct):
    ok: bool
    ts: str = ""
    error: str = ""


def request(notice: Notice) -> Request:
    return Request(json.encode(_content(notice)))


def bot_request(notice: Notice) -> Request:
    """A reply reaches only the thread's followers, so a graver one shows in the channel too."""
    body = _content(notice) | {"channel": notice.channel, "unfurl_links": False}
    if thread := _thread(notice):
        now, before = (SEVERITIES.index(m.severity) for m in (notice.message, notice.earlier[0]))
        body |= {"thread_ts": thread, "reply_broadcast": now > before}
    headers = {
        "Authorization": f"Bearer {notice.secret}",
        "Content-Type": "application/json; charset=utf-8",
    }
    return Request(json.encode(body), tuple(headers.items()))


def _thread(notice: Notice) -> str:
    return str(notice.earlier[0].facts.get(THREAD, "")) if notice.earlier else ""


def thread_of(notice: Notice, body: bytes) -> str:
    """chat.postMessage answers 200 even when it refuses."""
    try:
        answer = json.decode(body, type=_Answer)
    except DecodeError:
        raise MisdirectedError("its answer is not that of chat.postMessage", MINUTE) from None
    if answer.ok:
        return _thread(notice) or answer.ts
    why = answer.error if re.fullmatch(r"[a-z_]{1,60}", answer.error) else "refused"
    if why in _ABOUT_THE_MESSAGE:
        raise RefusedError(why)
    raise NotNowError(why, 0) if why in _PASSING else MisdirectedError(why, MINUTE)


def check_token(token: str) -> None:
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError("a channel needs a bot token, with the scope chat:write")


def _content(notice: Notice) -> dict[str, Any]:
    message = notice.message
    before = notice.earlier[0] if notice.earlier else None
    state = "RESOLVED" if message.status == "resolved" else message.severity.upper()
    update = "UPDATE, " if before and message.status != "resolved" else ""
    title = f"{update}{state}: {message.cause} on {subject_words(message.subject)}"
    link = _link(message.runbook or "", "Runbook")
    sections: list[str] = []
    for label, text in paragraphs(message, before):
        if label == " ":  # the list goes on
            sections[-1] += f"\n{text}"
        elif label != "Incident" and not (label == "Runbook" and link):
            sections.append(f"{label}: {text}" if label else text)
    footer = f"stallwatch, incident {message.id}, {moment_words(message.at)}"
    links = [*_link(message.url or "", "Incident"), *link]
    blocks = [
        {"type": "header", "text": _plain(title, MOST_HEADER)},
        *({"type": "section", "text": _plain(text, MOST_SECTION)} for text in sections if text),
        {"type": "context", "elements": [_plain(footer, MOST_HEADER), *links]},
    ]
    preview = _escaped(f"{title}. {message.summary}", MOST_SECTION)
    return {"text": preview, "mrkdwn": False, "blocks": blocks}


def _link(url: str, text: str) -> list[dict[str, Any]]:
    if not re.fullmatch(r"https?://[^\s<>|]{1,500}", url):
        return []
    return [{"type": "mrkdwn", "text": f"<{url.replace('&', '&amp;')}|{text}>", "verbatim": True}]


def _plain(text: str, most: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text, most), "emoji": False}


def _escaped(text: str, most: int) -> str:
    """Slack wants only &, < and > escaped. A cut must not fall inside one of them."""
    text = html.escape(text, quote=False)
    return text if len(text) <= most else re.sub(r"&\w*$", "", text[: most - 1]) + "…"


KIND = Kind(request, per_minute=57)  # the limit is one a second
BOT = KIND._replace(
    request=bot_request,
    url="https://slack.com",
    path="/api/chat.postMessage",
    check_secret=check_token,
    thread_of=thread_of,
)
