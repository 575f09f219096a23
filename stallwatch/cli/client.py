"""The command line's way to a running service."""

import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import DecodeError, json

from stallwatch.cli.config import load_settings
from stallwatch.io.http import Client
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.phrases import listing, printable
from stallwatch.service.api.local import given_token, running_services, saved_token

SECONDS = 15.0
MOST_BYTES = 256 * 2**20


class Service:
    def __init__(self, server: str | None, state: str | None, config: Path | None = None) -> None:
        settings = load_settings(config)
        local = running_services(state or settings.state)
        if state and not (server or local):
            raise UserError(f"no service runs with the state in {state}")
        if not server and len(local) != 1:
            found = f"services run at {listing(list(local))}" if local else "no service runs here"
            raise UserError(f"{found}: name one with --server URL or --state DIR")
        self.url = (server or next(iter(local))).rstrip("/")
        # A saved token goes only to the service that it is for.
        folder = local.get(self.url.replace("//localhost:", "//127.0.0.1:") + "/")
        self._token = given_token() or (saved_token(folder) if folder else "")
        if not (self._token.isascii() and self._token.isprintable()):
            raise UserError("the token must be one line of ASCII")
        try:
            url = urlsplit(self.url)
            if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
                raise ValueError
            is_secure = url.scheme == "https"
            tls = ssl.create_default_context(cafile=settings.tls.ca_file) if is_secure else None
            self._client = Client(f"{url.scheme}://{url.netloc}", tls, use_proxy=bool(server))
        except ValueError:
            raise UserError("--server: write it as http://HOST:PORT or https://HOST") from None
        self._prefix = f"{url.path}/api/v1"

    def get(self, path: str) -> Any:
        return self.ask("GET", path)

    def ask(self, method: str, path: str, body: object = None) -> Any:
        try:
            return json.decode(self.fetch(method, path, body))
        except DecodeError:
            raise UserError(f"what answers at {self.url} is not stallwatch") from None

    def fetch(self, method: str, path: str, body: object = None) -> bytes:
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        data = None if body is None else json.encode(body)
        try:
            with self._client.request(
                self._prefix + path, data, headers, SECONDS, method
            ) as answer:
                status, data = answer.status, answer.read(MOST_BYTES)
        except OSError as error:
            raise UserError(f"{self.url}: {error}") from None
        if status == 200:
            return data
        if status == 401 and not self._token:
            raise UserError(f"{self.url} needs its token: set STALLWATCH_TOKEN")
        try:
            raise UserError(printable(json.decode(data, type=dict[str, str])["error"]))
        except (DecodeError, KeyError):
            raise UserError(f"{self.url} answers HTTP {status}") from None
