"""The service's HTTP server. It only shows things, and asks for no login."""

import logging
import re
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

from stallwatch.schemas.errors import UserError

log = logging.getLogger(__name__)

LOOPBACK, USUAL_PORT = "127.0.0.1", 9479
OFF = "off"
_ADDRESS = re.compile(r"(?:(?:\[(?P<v6>[\w:.%]+)]|(?P<host>[\w.-]*)):)?(?P<port>[0-9]{1,5})")


class Answer(NamedTuple):
    body: bytes
    kind: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


Pages = Mapping[str, Callable[[], Answer]]  # by path


def verdict(problem: str | None) -> Answer:
    status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
    return Answer(f"{problem or 'ok'}\n".encode(), status=status)


@contextmanager
def serving(listen: str | None, pages: Pages) -> Iterator[None]:
    if listen == OFF or not (server := _bind(listen, pages)):
        yield
        return
    threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
    host, port = map(str, server.server_address[:2])
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    log.info("Status, /healthz, /readyz and /metrics are at %s", url, extra={"url": url})
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


def _bind(listen: str | None, pages: Pages) -> "_Server | None":
    if listen is None:  # nobody asked for this port, so it must not stop a second service
        for port in (USUAL_PORT, 0):
            with suppress(OSError):
                return _Server(LOOPBACK, port, pages)
        log.warning("cannot listen on %s, so there is no status page", LOOPBACK)
        return None
    found = _ADDRESS.fullmatch(listen)
    if not found or int(found["port"]) > 65535:
        raise UserError(f"listen: {listen!r} is none of PORT, HOST:PORT and {OFF}")
    try:
        return _Server(found["v6"] or found["host"] or LOOPBACK, int(found["port"]), pages)
    except OSError as error:
        raise UserError(f"cannot listen on {listen}: {(error.strerror or '').lower()}") from None


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, pages: Pages) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.pages = pages
        super().__init__((host, port), _Handler)

    def handle_error(self, *_: Any) -> None:
        """A client that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        answer = self._answer(self.path.partition("?")[0])
        self.send_response_only(answer.status)
        self.send_header("Content-Type", answer.kind)
        self.send_header("Content-Length", str(len(answer.body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(answer.body)

    do_HEAD = do_GET

    def _answer(self, path: str) -> Answer:
        pages = self.server.pages
        if path not in pages:
            return Answer(f"try {', '.join(pages)}\n".encode(), status=HTTPStatus.NOT_FOUND)
        if path == "/" and self._is_rebound():
            return Answer(b"ask for localhost or an IP address\n", status=HTTPStatus.FORBIDDEN)
        try:
            return pages[path]()
        except Exception:
            log.exception("cannot show %s", path)
            return Answer(b"see the log\n", status=HTTPStatus.INTERNAL_SERVER_ERROR)

    def _is_rebound(self) -> bool:
        """A web site can point its own name at loopback, and then read what we show there."""
        host = self.headers.get("Host", "localhost").lower()
        is_own = re.fullmatch(r"(localhost|[0-9.]+|\[.*])(:[0-9]+)?", host)
        return ip_address(str(self.server.server_address[0])).is_loopback and not is_own

    def log_message(self, *_: Any) -> None:
        """Probes come every few seconds."""
