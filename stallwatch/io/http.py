"""The one HTTP client. It never retries, and follows no redirect, which could leak a login."""

import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import urllib3
from urllib3 import BaseHTTPResponse, exceptions

CONNECT_SECONDS = 5.0
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class UntrustedError(ConnectionError):
    """The server's certificate is not signed by a CA that we know, or is for another name."""


class Client:
    """For one server, and one request at a time."""

    def __init__(self, origin: str, tls: ssl.SSLContext | None, use_proxy: bool = False) -> None:
        """Raises ValueError for an origin that is no URL."""
        self._origin, self._manager = origin, _manager(origin, tls, use_proxy)
        self._connections = WeakSet[Any]()
        pool: Any = self._manager.connection_from_url(origin)
        connection_class = pool.ConnectionCls

        def connection(**options: Any) -> Any:
            self._connections.add(made := connection_class(**options))
            return made

        pool.ConnectionCls = connection

    @contextmanager
    def request(
        self,
        target: str,
        body: bytes | None,
        headers: Mapping[str, str],
        seconds: float,
        method: str = "",
    ) -> Iterator[BaseHTTPResponse]:
        """By default POST, or GET without a body. Raises TimeoutError or ConnectionError.

        `seconds` is for all of it, reading the body included. urllib3's own timeout is for each
        read, so a server that sends a byte now and then would be waited on for ever.
        """
        response: BaseHTTPResponse | None = None
        expired = threading.Event()

        def interrupt() -> None:
            expired.set()
            for connection in list(self._connections):
                with suppress(OSError, AttributeError):  # it has closed meanwhile
                    connection.sock.shutdown(socket.SHUT_RDWR)
            if response is not None:
                with suppress(OSError, ValueError, RuntimeError):
                    response.shutdown()

        timer = threading.Timer(seconds, interrupt)
        timer.daemon = True
        timer.start()
        try:
            response = self._manager.request(
                method or ("GET" if body is None else "POST"),
                self._origin + target,
                body=body,
                headers=headers,
                preload_content=False,
                retries=False,
                redirect=False,
                timeout=urllib3.Timeout(connect=min(CONNECT_SECONDS, seconds), read=seconds),
            )
            if not expired.is_set():  # headers that were cut short look complete
                yield response
        except exceptions.ReadTimeoutError:
            expired.set()
        except exceptions.HTTPError as error:
            if not expired.is_set():
                raise _explained(error) from None
        finally:
            timer.cancel()
            if response is not None:
                response.close()  # a connection that was read to its end is already in the pool
                response.release_conn()
        if expired.is_set():
            raise TimeoutError(f"no answer within {seconds:g} s")

    def close(self) -> None:
        self._manager.clear()


def _manager(origin: str, tls: ssl.SSLContext | None, use_proxy: bool) -> urllib3.PoolManager:
    server = urllib3.util.parse_url(origin)
    proxy = use_proxy and getproxies().get(server.scheme or "")
    if not proxy or server.host in _LOOPBACK or proxy_bypass(server.netloc or ""):
        return urllib3.PoolManager(ssl_context=tls)
    parts = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=parts.auth and unquote(parts.auth))
    return urllib3.ProxyManager(parts.url, proxy_headers=login, ssl_context=tls)


def _explained(error: exceptions.HTTPError) -> ConnectionError:
    """In our own words, since urllib3's quote the URL, which may be a secret."""
    cause: Any = error.__cause__ or error.args[-1]
    if isinstance(cause, ssl.SSLCertVerificationError):
        return UntrustedError(f"its certificate is not trusted: {cause.verify_message}")
    if isinstance(error, exceptions.ProxyError):
        return ConnectionError("the proxy cannot be reached, or does not connect to it")
    if isinstance(error, exceptions.ConnectTimeoutError):
        return ConnectionError(f"cannot connect: {cause.strerror or cause}")
    return ConnectionError(getattr(cause, "strerror", None) or "no proper HTTP answer")
