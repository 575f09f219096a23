"""Requests to the partner."""

import ssl
from http import HTTPStatus
from urllib.parse import urlsplit

from stallwatch.flows.handshake import token_from_environment
from stallwatch.io.http import Client, UntrustedError
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings
from stallwatch.service.pair.signing import HEADER, REFUSALS, Signer

GOSSIP, TERMS, CHECKPOINT = "/pair/gossip", "/pair/terms", "/pair/checkpoint"


class PartnerClient:
    def __init__(self, settings: Settings) -> None:
        self.signer = Signer(token_from_environment())
        try:
            tls = ssl.create_default_context(cafile=settings.tls.ca_file)
        except OSError as error:
            raise UserError(f"tls: cannot load {settings.tls.ca_file}: {error.strerror}") from None
        try:
            url = urlsplit(settings.partner or "")
            if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
                raise ValueError
            self._client = Client(f"{url.scheme}://{url.netloc}", tls)
        except ValueError:
            raise UserError("partner: write it as http://HOST:PORT or https://HOST:PORT") from None
        self._prefix = url.path.rstrip("/")

    def ask(self, path: str, body: bytes, seconds: float) -> bytes:
        """Raises OSError."""
        signature = self.signer.sign(path, body)
        headers = {HEADER: signature}
        try:
            with self._client.request(self._prefix + path, body, headers, seconds) as answer:
                if answer.status == HTTPStatus.NOT_FOUND:
                    raise ConnectionError("what answers there was not started with --partner")
                if answer.status != HTTPStatus.OK:
                    raise ConnectionError(_refusal(answer.status, answer.read(200)))
                promise = self.signer.verify(signature, answer.headers.get(HEADER, ""))
                return promise.checked(answer.read(promise.length))
        except UntrustedError as error:
            raise ConnectionError(f"{error}; name its CA with --tls-ca") from None


def _refusal(status: int, body: bytes) -> str:
    """Nothing proves who sent it, so only words of our own are repeated."""
    return next((why for why in REFUSALS if why.encode() == body), f"HTTP {status}")
