"""The service's HTTP server."""

import logging
import re
import socket
import ssl
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from ipaddress import ip_address

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from stallwatch.schemas.connections import Tls
from stallwatch.schemas.errors import UserError

log = logging.getLogger(__name__)
logging.getLogger("uvicorn").addHandler(logging.NullHandler())  # a bad request is no news

LOOPBACK, USUAL_PORT = "127.0.0.1", 9479
OFF = "off"
_ADDRESS = re.compile(r"(?:(?:\[(?P<v6>[\w:.%]+)]|(?P<host>[\w.-]*)):)?(?P<port>[0-9]{1,5})")
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "SAMEORIGIN"),
]


def probe(path: str, problem: Callable[[], str | None], remark: Callable[[], str | None]) -> Route:
    """A remark is said, and fails no probe."""

    def answer(_: Request) -> Response:
        why = problem()
        text = "".join(f"{line}\n" for line in (why or "ok", remark()) if line)
        return PlainTextResponse(text, HTTPStatus.SERVICE_UNAVAILABLE if why else HTTPStatus.OK)

    return Route(path, answer)


@contextmanager
def serving(listen: str | None, routes: Sequence[Route], tls: Tls) -> Iterator[str | None]:
    """Gives the URL at which this machine reaches it."""
    context = _tls_context(tls)
    if listen == OFF or not (listener := _bind(listen)):
        yield None
        return
    host, port = listener.getsockname()[:2]
    config = uvicorn.Config(
        _application(routes, ip_address(host).is_loopback),
        ssl_context_factory=(lambda *_: context) if context else None,
        headers=_HEADERS,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        log_config=None,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    url = f"{'https' if context else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"
    log.info("Status, /healthz, /readyz and /metrics are at %s", url, extra={"url": url})
    try:
        yield url.replace("//0.0.0.0:", f"//{LOOPBACK}:").replace("//[::]:", "//[::1]:")
    finally:
        server.should_exit = True
        thread.join(2)
        listener.close()


def _application(routes: Sequence[Route], is_on_loopback: bool) -> Starlette:
    def not_found(_: Request, __: Exception) -> Response:
        paths = (route.path for route in routes if route.include_in_schema)
        return PlainTextResponse(f"try {', '.join(paths)}\n", HTTPStatus.NOT_FOUND)

    def broken(request: Request, error: Exception) -> Response:
        log.error("cannot show %s", request.url.path, exc_info=error)
        return PlainTextResponse("see the log\n", HTTPStatus.INTERNAL_SERVER_ERROR)

    application = Starlette(routes=routes, exception_handlers={404: not_found, 500: broken})
    application.state.is_on_loopback = is_on_loopback
    return application


def _tls_context(tls: Tls) -> ssl.SSLContext | None:
    if not tls.cert_file:
        if tls.key_file:
            raise UserError("tls: a key needs its certificate, in --tls-cert or tls.cert_file")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")  # or it would prompt
    except OSError as error:
        files = " and ".join(filter(None, (tls.cert_file, tls.key_file)))
        why = "need a PEM certificate and its key" if isinstance(error, ssl.SSLError) else None
        raise UserError(f"tls: cannot load {files}: {why or error.strerror}") from None
    return context


def _bind(listen: str | None) -> socket.socket | None:
    if listen is None:  # nobody asked for this port, so it must not stop a second service
        for port in (USUAL_PORT, 0):
            with suppress(OSError):
                return socket.create_server((LOOPBACK, port))
        log.warning("cannot listen on %s, so there is no status page", LOOPBACK)
        return None
    found = _ADDRESS.fullmatch(listen)
    if not found or int(found["port"]) > 65535:
        raise UserError(f"listen: {listen!r} is none of PORT, HOST:PORT and {OFF}")
    host, is_v6 = found["v6"] or found["host"] or LOOPBACK, bool(found["v6"])
    family = socket.AF_INET6 if is_v6 else socket.AF_INET
    try:
        return socket.create_server((host, int(found["port"])), family=family, dualstack_ipv6=is_v6)
    except OSError as error:
        why = (error.strerror or "").partition(" (while")[0].lower()
        raise UserError(f"cannot listen on {listen}: {why}") from None
