"""HTTP for the sources that need it: logins, certificates, and a bound on what comes back."""

import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import urllib3

from stallwatch.io.http import Client, UntrustedError
from stallwatch.sources.poller import READ_TIMEOUT, ReadRequest

MOST_BYTES = 64 * 2**20


class Response(NamedTuple):
    status: int
    body: bytes


class TooLargeError(Exception):
    """The answer is too long or too slow."""


class HttpClient:
    def __init__(self, request: ReadRequest) -> None:
        address = self._address = request.address
        self._origin = f"{address.scheme.rpartition('+')[2]}://{address.server}"
        if not address.host:
            raise address.mistake("the URL names no host")
        address.port(0)
        self._token_file = address.take("token_file")
        self._headers = urllib3.HTTPHeaderDict({"Accept-Encoding": "gzip"})
        if address.user or address.password:
            login = f"{address.user}:{address.password}"
            self._headers.update(urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf8"))
        if tenant := address.take("tenant"):
            self._headers["X-Scope-OrgID"] = tenant
        by_host = request.settings.connect.headers
        own = by_host.get(address.host, {}) | by_host.get(address.server, {})
        self._headers.update({name: value.strip() for name, value in own.items()})
        address.secrets += [word for value in own.values() for word in value.split()]
        try:
            self._client = Client(self._origin, self._tls())
        except ValueError:
            raise address.mistake("this is not a URL") from None

    def send(self, path: str, fields: list[tuple[str, str]], post: bool = False) -> Response:
        query, headers = urlencode(fields), self._headers | self._token()
        target = path + (f"?{query}" if query and not post else "")
        if post:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        try:
            form = query.encode() if post else None
            with self._client.request(target, form, headers, READ_TIMEOUT) as response:
                body = _read(response)
        except TimeoutError as error:
            raise TooLargeError(str(error)) from None
        except UntrustedError as error:
            raise self._address.mistake(f"{error}; name your CA with ca_file=") from None
        if response.status in (401, 403):
            raise self._address.mistake(
                f"the server refused the login (HTTP {response.status}); "
                "give USER:PASSWORD@, token_file= or [connect.headers]"
            )
        if 300 <= response.status < 400 or response.status in (404, 405):
            raise self._address.mistake(
                f"HTTP {response.status} from {path or '/'}; check the path"
            )
        return Response(response.status, body)

    def close(self) -> None:
        self._client.close()

    def _token(self) -> dict[str, str]:
        """Read for each request, because mounted tokens are rotated."""
        if not self._token_file:
            return {}
        try:
            words = Path(self._token_file).expanduser().read_text("ascii").split()
        except (OSError, ValueError) as error:
            raise self._address.mistake(f"token_file cannot be read: {error}") from None
        if len(words) != 1:
            raise self._address.mistake("token_file must hold the token and nothing else")
        if words[0] not in self._address.secrets:
            self._address.secrets.append(words[0])
        return {"Authorization": f"Bearer {words[0]}"}

    def _tls(self) -> ssl.SSLContext | None:
        ca, cert, key = (self._address.take(f"{name}_file") for name in ("ca", "cert", "key"))
        if not self._origin.startswith("https"):
            return None
        try:
            context = ssl.create_default_context(cafile=ca or None)
            if cert:
                context.load_cert_chain(cert, key or None)
        except OSError as error:
            files = ", ".join(filter(None, (ca, cert, key)))
            raise self._address.mistake(f"{files} cannot be loaded: {error}") from None
        return context


def _read(response: urllib3.BaseHTTPResponse) -> bytes:
    body = bytearray()
    for chunk in response.stream(2**20, decode_content=True):
        body += chunk
        if len(body) > MOST_BYTES:
            raise TooLargeError(f"the answer is over {MOST_BYTES >> 20} MiB")
    return bytes(body)
