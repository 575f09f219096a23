"""Requests to a receiver: their pace, what each answer means, and no secret in any error."""

import re
import ssl
import time
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import quote, unquote, urlsplit

from urllib3 import HTTPHeaderDict

from stallwatch.destinations.destination import Clock, MisdirectedError, NotNowError, RefusedError
from stallwatch.destinations.receivers.kind import Request
from stallwatch.io.http import Client
from stallwatch.schemas.policy import DAY, HOUR, MINUTE

TIMEOUT = 15.0
MOST_BYTES = 64 * 2**20
_ABOUT_THE_MESSAGE = (400, 409, 413, 422)
_PASSING = (408, 425, 429)


class Sender:
    def __init__(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        ca_file: str | None = None,
        per_minute: float | None = None,
        secrets: Iterable[str] = (),
        clock: Clock = time,
    ) -> None:
        """Raises ValueError, which quotes nothing that it was given."""
        try:
            parts = urlsplit(url.strip())
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            server = parts.netloc.rpartition("@")[2].encode("idna").decode()
        except ValueError:
            is_sound = False
        if not is_sound or re.search(r"[\x00-\x20\x7f]", server):
            raise ValueError("write the URL as http://HOST:PORT/PATH or https://HOST/PATH")
        self.origin = f"{parts.scheme}://{server}"
        target = parts.path + (f"?{parts.query}" if parts.query else "")
        self._target = quote(target, safe="%/:=&?~+!$,;'@()*[]")
        self.url = self.origin + self._target
        self._headers = HTTPHeaderDict({"User-Agent": "stallwatch"})
        self._headers["Content-Type"] = "application/json"
        self._headers["Connection"] = "close"  # one that idled for hours may be dead unnoticed
        own = {name: value.strip() for name, value in (headers or {}).items()}
        if not all(re.fullmatch(r"[\w-]+:[ -~]*", f"{k}:{v}", re.ASCII) for k, v in own.items()):
            raise ValueError("a header must be one line of ASCII")
        login = unquote(f"{parts.username or ''}:{parts.password or ''}")
        if login != ":":
            own["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        self._headers.update(own)
        private = " ".join([target, unquote(target), login, *own.values(), *secrets])
        self._secrets = sorted(re.findall(r"[^\s/?&=:]{4,}", private), key=len, reverse=True)
        tls = _trusting(ca_file)
        try:
            self._client = Client(self.origin, tls, use_proxy=True)
        except ValueError:
            raise ValueError("its host, or that of the proxy, is not valid") from None
        self._gap, self._due, self._clock = MINUTE / per_minute if per_minute else 0, 0.0, clock

    def wait_for_turn(self) -> None:
        self._clock.sleep(max(self._due - self._clock.monotonic(), 0))

    def send(self, request: Request | None) -> None:
        """POST, or GET if there is no request. Raises RefusedError, or OSError if it may pass."""
        self.ask(request, most_bytes=0)

    def ask(self, request: Request | None, most_bytes: int = MOST_BYTES) -> bytes:
        """The same, for the body of its answer."""
        headers = self._headers.copy()
        headers.update(request.headers if request else ())
        body = request.body if request else None
        try:
            with self._client.request(self._target, body, headers, TIMEOUT) as answer:
                if 200 <= (status := answer.status) < 300:
                    return answer.read(most_bytes) if most_bytes else b""
                why = f"HTTP {status} {self._safe(answer.read(4096))}".strip()
                wait = self._asked_wait(answer.headers.get("Retry-After", ""))
        finally:
            self._due = self._clock.monotonic() + self._gap
        if status in _ABOUT_THE_MESSAGE:
            raise RefusedError(why)
        if status in _PASSING or status >= 500:
            raise NotNowError(why, wait)
        raise MisdirectedError(why, DAY if status == 410 else MINUTE)

    def get(self) -> bytes:
        """Raises OSError."""
        with self._client.request(self._target, None, self._headers, TIMEOUT) as answer:
            if answer.status != 200:
                raise ConnectionError(f"HTTP {answer.status}")
            return answer.read(MOST_BYTES)

    def _safe(self, body: bytes) -> str:
        """Servers echo what they were sent. A whole page is no explanation."""
        text = "" if body.lstrip().startswith(b"<") else body.decode(errors="replace")
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text[:300].split())

    def _asked_wait(self, header: str) -> float:
        if re.fullmatch(r"\d+(\.\d+)?", header.strip()):
            return min(float(header), HOUR)
        with suppress(ValueError, OverflowError):
            return min(parsedate_to_datetime(header).timestamp() - self._clock.time(), HOUR)
        return 0


def _trusting(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ValueError(f"ca_file cannot be loaded: {error.strerror}") from None
